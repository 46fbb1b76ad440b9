//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

// TestDatabaseParallel compares four writers with one, all on one account. Each test edits its own row, waits for two
// seconds as it would for a slow application, and finds its edit still there.
func TestDatabaseParallel(t *testing.T) {
	const tests, pause = 12, 2 * time.Second
	t.Cleanup(dbtest.Stop)
	r := newRivals(t)
	for _, kind := range dbtest.Kinds {
		t.Run(kind, func(t *testing.T) {
			n := newNotebook(t, kind, "/row/", 100, 100)
			n.reseed()
			r.site.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
				if id, err := strconv.Atoi(strings.TrimPrefix(r.URL.Path, n.path)); err != nil {
					app.ServeHTTP(w, r)
				} else if r.Method == http.MethodPost {
					n.Run(fmt.Sprint("UPDATE t0 SET title = 'edited' WHERE id = ", id))
					http.Redirect(w, r, r.URL.Path, http.StatusSeeOther)
				} else {
					_, _ = fmt.Fprintf(w, "<!doctype html><link rel=icon href=data:,><h1 id=%[1]s>%[1]s</h1><form method=post><button>Save",
						n.Column(fmt.Sprint("SELECT title FROM t0 WHERE id = ", id))[0])
				}
			})
			before := n.Rows()
			policy := harness.Policy(policyWith(t, fmt.Sprintf("database: {url: %q, private: true, parallel: true}", n.URL)))
			edit := func(id int) {
				t.Run(strconv.Itoa(id), func(t *testing.T) {
					page := harness.New(t, policy, harness.As("qa-alice"), harness.Writes("database")).Page
					visit(t, page, n.path+strconv.Itoa(id))
					require.NoError(t, page.Locator("button").Click())
					require.NoError(t, page.Locator("#edited").WaitFor())
					time.Sleep(pause)
					require.Equal(t, []string{"edited"}, n.Column(fmt.Sprint("SELECT title FROM t0 WHERE id = ", id)))
				})
			}
			run := func(writers int) float64 {
				defer func() { require.Equal(t, before, n.Rows()) }()
				return whole(func() {
					var all sync.WaitGroup
					for first := range writers {
						all.Go(func() {
							for id := first; id < tests; id += writers {
								edit(1 + id)
							}
						})
					}
					all.Wait()
				})().Seconds()
			}
			edit(1) // which makes the triggers, and logs in
			one, four := run(1), run(4)
			fmt.Printf("| %s: %d writing tests, one at a time against four | %.1f s | %.1f s | %.2f |\n", kind, tests, one, four, one/four)
		})
	}
}
