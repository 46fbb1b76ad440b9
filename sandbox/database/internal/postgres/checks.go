package postgres

import (
	"database/sql"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// unvalidatedQuery takes away the constraints that old rows of some tables may break, and adds them as they were.
// One that is inherited can only be dropped where it comes from, and may have been validated further down.
const unvalidatedQuery = `
WITH RECURSIVE family (id) AS (
	SELECT unnest($1::text[]::regclass[])::oid UNION SELECT inhparent FROM pg_inherits JOIN family ON inhrelid = id),
heirs (root, id) AS (
	SELECT id, id FROM family UNION SELECT root, inhrelid FROM pg_inherits JOIN heirs ON inhparent = id)
SELECT format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname),
	format('ALTER TABLE %1$s ADD CONSTRAINT %2$I %3$s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L;',
		conrelid::regclass, conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint')) || coalesce((
	SELECT string_agg(format('ALTER TABLE %s VALIDATE CONSTRAINT %I;', h.conrelid::regclass, h.conname), '')
	FROM heirs JOIN pg_constraint h ON h.conrelid = id AND h.conname = c.conname AND h.convalidated
	WHERE root = c.conrelid), '')
FROM pg_constraint c WHERE contype IN ('c', 'n') AND NOT convalidated AND coninhcount = 0
	AND conrelid IN (SELECT id FROM family) ORDER BY oid`

// A check that asks the clock, or a function that may have been replaced, can be valid and yet refuse an old row.
const unstableQuery = `
SELECT conrelid, conname, pg_get_expr(conbin, conrelid) FROM pg_constraint
WHERE contype = 'c' AND convalidated AND conrelid = ANY ($1) AND (conbin::text LIKE '%{SQLVALUEFUNCTION%' OR EXISTS (
	SELECT FROM regexp_matches(conbin::text, ':funcid (\d+)', 'g') called JOIN pg_proc p ON p.oid = called[1]::oid
	WHERE provolatile <> 'i' OR p.oid >= 16384))`

func (c *catalog) addUnstable(rows *sql.Rows) error {
	var id uint32
	var name, condition string
	if err := rows.Scan(&id, &name, &condition); err != nil {
		return err
	}
	t := c.byID[id]
	t.Obstacles = append(t.Obstacles, schema.Obstacle{
		Query: "SELECT count(*) FROM (SELECT * FROM ONLY " + t.SQL + " LIMIT 100000) t WHERE NOT (" + condition + ")",
		Refusal: "some of its rows no longer pass the check " + name + ", so they could not be put back; " +
			"correct them, or add the check anew as NOT VALID",
	})
	return nil
}
