package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const schemaVersion = 1

// lockTables takes the one advisory lock that orders changes to the schema and to tickets.
const lockTables = "SELECT pg_advisory_xact_lock(1819238766, 1)" // "loan"

const createSchema = `
CREATE TABLE loaner_schema (version integer NOT NULL);
INSERT INTO loaner_schema VALUES (1);
CREATE TABLE loaner_tickets (
	id       text PRIMARY KEY,
	key      bytea NOT NULL,
	session  bigint NOT NULL, -- the advisory lock that its process holds
	orphaned timestamptz,     -- when that lock was first seen to be free
	ticket   json NOT NULL
);
CREATE TABLE loaner_journals (
	id   text PRIMARY KEY,
	meta json NOT NULL
);
CREATE TABLE loaner_entries (
	journal text REFERENCES loaner_journals ON DELETE CASCADE,
	seq     bigint GENERATED ALWAYS AS IDENTITY,
	entry   bytea NOT NULL,
	PRIMARY KEY (journal, seq)
)`

// ensureSchema creates the tables in the first schema of the search path, unless they are there.
func ensureSchema(ctx context.Context, conn *pgx.Conn) error {
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockTables); err != nil {
			return err
		}
		var exists bool
		err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_tables "+
			"WHERE tablename = 'loaner_schema' AND schemaname = ANY (current_schemas(false)))").Scan(&exists)
		if err != nil {
			return err
		}
		if !exists {
			if _, err := tx.Exec(ctx, createSchema); err != nil {
				return fmt.Errorf(
					"cannot create Loaner's tables (the role needs CREATE on a schema in its search_path): %w", err)
			}
		}
		var version int
		if err := tx.QueryRow(ctx, "SELECT version FROM loaner_schema").Scan(&version); err != nil {
			return err
		}
		if version > schemaVersion {
			return fmt.Errorf("its schema has version %d, and this Loaner reads up to %d: upgrade Loaner",
				version, schemaVersion)
		}
		return nil
	})
}
