package guard_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"net/http"
	"path/filepath"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

func TestSQLRecord(t *testing.T) {
	for _, c := range []struct {
		name, where string
		crash       bool
	}{{"question marks", "= ?", false}, {"dollars, after a crash", "= $1", true}} {
		t.Run(c.name, func(t *testing.T) {
			s := newSite(t, "")
			db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db")+"?_pragma=foreign_keys(1)")
			require.NoError(t, err)
			defer func() { _ = db.Close() }()
			exec := func(statements string) {
				_, err := db.ExecContext(context.Background(), statements)
				require.NoError(t, err)
			}
			dump := func() (all string) {
				require.NoError(t, db.QueryRowContext(t.Context(), `SELECT
					(SELECT group_concat(id || state || quote(note)) FROM "order") ||
					(SELECT group_concat(id || quote(at) || quote(data) || price) FROM (SELECT * FROM line ORDER BY id))`).Scan(&all))
				return all
			}
			exec(`CREATE TABLE "order" (id INTEGER PRIMARY KEY, state TEXT, note TEXT);
				CREATE TABLE line (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES "order", at DATETIME, data BLOB, price REAL);
				INSERT INTO "order" VALUES (1, 'open', 'hers'), (2, 'open', NULL);
				INSERT INTO line VALUES (9007199254740993, 1, '2024-01-02 03:04:05', x'00ff', 1.5)`)
			want := dump()
			exec(`UPDATE "order" SET note = NULL WHERE id = 1`)
			s.HandleFunc("POST /orders/1/cancel", func(http.ResponseWriter, *http.Request) {
				exec(`UPDATE "order" SET state = 'cancelled' WHERE id = 1; DELETE FROM line; INSERT INTO line VALUES (5, 1, NULL, NULL, 0)`)
			})
			scope := guard.Scope{Level: guard.ControlledWrite, Custom: []sandbox.CustomRecord{sandbox.SQLRecord("order", "POST /orders/{id}/cancel", db,
				sandbox.Rows{Table: "order", Where: "id " + c.where, Args: []string{"id"}},
				sandbox.Rows{Table: "line", Where: "order_id " + c.where, Args: []string{"id"}})}}
			r := s.begin(scope)
			r.sent(r.post("/orders/1/cancel", ""))
			exec(`UPDATE "order" SET note = 'hers' WHERE id = 1`)
			if c.crash {
				r.Crash()
				_, err := s.tryBegin("alice", guard.Scope{})
				require.ErrorContains(t, err, "defined in Go")
				s.begin(scope)
			} else {
				r.restored()
			}
			require.Equal(t, want, dump())
		})
	}
}

func TestSQLRecordWithComputedColumnsAndAReferenceToANewRow(t *testing.T) {
	for driver, c := range map[string]struct {
		open   func(t *testing.T) string
		schema string
	}{
		"sqlite": {func(t *testing.T) string { return filepath.Join(t.TempDir(), "db") + "?_pragma=foreign_keys(1)" }, `
			CREATE TABLE line (id INTEGER PRIMARY KEY, price TEXT, data TEXT, tags TEXT, uid TEXT, at TEXT);
			CREATE TABLE cart (id INTEGER, last INTEGER REFERENCES line, twice INTEGER AS (last * 2), updated_at INTEGER);
			CREATE TRIGGER stamp AFTER UPDATE ON cart BEGIN UPDATE cart SET updated_at = old.updated_at + 1; END;`},
		"pgx": {func(t *testing.T) string { return pgtest.Start(t).NewDatabase(t) }, `
			CREATE TABLE line (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, price numeric, data jsonb, tags text[], uid uuid, at timestamptz);
			CREATE TABLE cart (id int, last int REFERENCES line, twice int GENERATED ALWAYS AS (last * 2) STORED, updated_at int);
			CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.updated_at = old.updated_at + 1; RETURN new; END';
			CREATE TRIGGER stamp BEFORE UPDATE ON cart FOR EACH ROW EXECUTE FUNCTION stamp();`},
	} {
		t.Run(driver, func(t *testing.T) {
			s := newSite(t, "")
			db, err := sql.Open(driver, c.open(t))
			require.NoError(t, err)
			defer func() { _ = db.Close() }()
			_, err = db.ExecContext(t.Context(), c.schema+`INSERT INTO line (price, data, tags, uid, at)
				VALUES ('0.12345678901234567890', '{"a": [1]}', '{x,"y z"}', '123e4567-e89b-12d3-a456-426614174000', '2024-01-02 03:04:05.678901+02');
				INSERT INTO cart (id, last, updated_at) VALUES (1, 1, 0)`)
			require.NoError(t, err)
			dump := func() (all string) {
				require.NoError(t, db.QueryRowContext(t.Context(), `SELECT COALESCE((SELECT count(*) FROM line) || ' ' || twice || ' ' || price || ' ' ||
					CAST(data AS text) || CAST(tags AS text) || uid || ' ' || at, 'another line') FROM cart JOIN line ON line.id = last`).Scan(&all))
				return all
			}
			want := dump()
			s.HandleFunc("POST /replace", func(http.ResponseWriter, *http.Request) {
				_, err = db.ExecContext(t.Context(), `INSERT INTO line (price) VALUES (5); UPDATE cart SET last = 2; DELETE FROM line WHERE id = 1`)
			})
			r := s.begin(guard.Scope{Level: guard.ControlledWrite, Custom: []sandbox.CustomRecord{
				sandbox.SQLRecord("cart", "POST /replace", db, sandbox.Rows{Table: "line"}, sandbox.Rows{Table: "cart"}),
			}})
			r.sent(r.post("/replace", ""))
			require.NoError(t, err)
			require.Equal(t, "another line", dump())
			r.restored()
			require.Equal(t, want, dump())
		})
	}
}

func TestGoRecordIsVerifiedAndMayPanic(t *testing.T) {
	for reason, restore := range map[string]func(){"did not come back": func() {}, "panic: oh": func() { panic("oh") }} {
		s, count := newSite(t, ""), 0
		s.HandleFunc("POST /count", func(http.ResponseWriter, *http.Request) { count++ })
		r := s.begin(guard.Scope{Level: guard.ControlledWrite, Custom: []sandbox.CustomRecord{{
			Name: "count", Match: []string{"POST /count"},
			Snapshot: func(context.Context, map[string]string) (any, error) { return count, nil },
			Restore: func(context.Context, map[string]string, json.RawMessage, json.RawMessage) error {
				restore()
				return nil
			},
		}}})
		r.sent(r.post("/count", ""))
		_, err := r.end()
		require.ErrorContains(t, err, reason)
	}
}
