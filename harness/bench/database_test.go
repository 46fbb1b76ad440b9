//go:build bench

package bench

import (
	"fmt"
	"html"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/sandbox"
	_ "github.com/loaner/loaner/sandbox/database"
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/testsite"
)

// notebook is a database of many tables, and a form at path that edits one row.
type notebook struct {
	*dbtest.DB
	path   string
	tables int
	rows   int // in each table; a multiple of 100, up to 100,000
}

func newNotebook(t *testing.T, kind, path string, tables, rows int) *notebook {
	n := &notebook{dbtest.New(t, kind), path, tables, rows}
	if kind == dbtest.SQLite {
		n.Run("PRAGMA journal_mode = WAL")
	}
	for i := range tables {
		n.Run(fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, title VARCHAR(40), amount INTEGER)", i))
	}
	return n
}

// reseed empties and fills every table, in one transaction and inside the server, as the quickest seed script would.
func (n *notebook) reseed() {
	empty := "DELETE FROM"
	if n.Kind != dbtest.SQLite && n.rows > 1000 {
		empty = "TRUNCATE"
	}
	var script strings.Builder
	for i := range n.tables {
		fmt.Fprintf(&script, `%s t%d; INSERT INTO t%[2]d
			WITH RECURSIVE a (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM a WHERE i < %d),
				b (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM b WHERE i < 100)
			SELECT a.i * 100 + b.i, 'seeded', b.i FROM a, b ORDER BY 1;`, empty, i, n.rows/100-1)
	}
	n.Run("BEGIN;" + script.String() + "COMMIT")
}

func (n *notebook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var title string
	var err error
	if r.Method == http.MethodPost {
		mark := map[string]string{dbtest.SQLite: "?", dbtest.Postgres: "$1", dbtest.MariaDB: "?"}[n.Kind]
		if _, err = n.Exec("UPDATE t0 SET title = "+mark+" WHERE id = 1", r.FormValue("title")); err == nil {
			http.Redirect(w, r, n.path, http.StatusSeeOther)
		}
	} else if err = n.QueryRow("SELECT title FROM t0 WHERE id = 1").Scan(&title); err == nil {
		_, _ = fmt.Fprintf(w, `<!doctype html><link rel=icon href=data:,><h1 id=%[1]s>%[1]s</h1>
			<form method=post><input name=title value="%[1]s"><button>Save</button></form>`, html.EscapeString(title))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// edit fails unless the last one was undone.
func (n *notebook) edit(t testing.TB, page playwright.Page) {
	require.Equal(t, []string{"seeded"}, n.Column("SELECT title FROM t0 WHERE id = 1"))
	visit(t, page, n.path)
	require.NoError(t, page.Locator("input").Fill("edited"))
	require.NoError(t, page.Locator("button").Click())
	require.NoError(t, page.Locator("#edited").WaitFor())
}

// policyWith returns the site's policy with more lines at its end.
func policyWith(t *testing.T, lines string) *sandbox.Policy {
	path := filepath.Join(t.TempDir(), "loaner.yaml")
	require.NoError(t, os.WriteFile(path, []byte(testsite.Policy+lines), 0o600))
	policy, err := sandbox.LoadPolicy(path)
	require.NoError(t, err)
	return policy
}

// undoneBy is a whole test of one edit.
func (n *notebook) undoneBy(t *testing.T, record, lines string) side {
	return guarded(t, n.edit, harness.Policy(policyWith(t, lines)), harness.As("qa-alice"), harness.Writes(record))
}

func (n *notebook) undoneByDatabase(t *testing.T) side {
	return n.undoneBy(t, "database", fmt.Sprintf("database: {url: %q, private: true}", n.URL))
}

// TestDatabase compares the database's undo with the browser's, and with plain Playwright after a reseed.
func TestDatabase(t *testing.T) {
	t.Cleanup(dbtest.Stop)
	r := newRivals(t)
	for _, kind := range dbtest.Kinds {
		t.Run(kind, func(t *testing.T) {
			small, large := newNotebook(t, kind, "/note", 100, 100), newNotebook(t, kind, "/large-note", 100, 100_000)
			r.serve(small, large)
			small.reseed()
			t.Run("browser", func(t *testing.T) {
				compare(t, kind+": the database's undo against the browser's", 5, small.undoneByDatabase(t),
					small.undoneBy(t, "note", "  note: {match: POST /note}"))
			})
			t.Run("reseed", func(t *testing.T) {
				defer small.reseed()
				plain := r.plain(t, r.login, func(testing.TB, playwright.Page) { small.reseed() }, small.edit)
				compare(t, kind+": against reseeding 10,000 rows", 3, small.undoneByDatabase(t), func() time.Duration {
					defer small.Run("UPDATE t0 SET title = 'seeded' WHERE id = 1") // for the other side
					return plain()
				})
			})
			t.Run("large", func(t *testing.T) {
				fmt.Printf("| %s: seeding 10 million rows, once | | %.1f s | |\n", kind, whole(large.reseed)().Seconds())
				if kind == dbtest.Postgres {
					large.Run("VACUUM ANALYZE") // or autovacuum would do it during the comparison
				}
				compare(t, kind+": 10 million rows against 10,000", 5, large.undoneByDatabase(t), small.undoneByDatabase(t))
			})
		})
	}
}
