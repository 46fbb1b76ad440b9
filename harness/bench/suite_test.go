//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

const suiteSize = 40

// suite takes turns between a writing and a reading test.
func suite(writing, reading side) side {
	return whole(func() {
		for range suiteSize / 2 {
			writing()
			reading()
		}
	})
}

// read fails unless the last edit was undone.
func (n *notebook) read(t testing.TB, page playwright.Page) {
	visit(t, page, n.path)
	title, err := page.Locator("h1").TextContent()
	require.NoError(t, err)
	require.Equal(t, "seeded", title)
}

// suite starts on a database without triggers, so each run pays for them. They go after its end, as a user sees it.
func (n *notebook) suite(t *testing.T, settings string) side {
	policy := harness.Policy(policyWith(t, fmt.Sprintf("database: {url: %q, private: true%s}", n.URL, settings)))
	alice := harness.As("qa-alice")
	run := suite(guarded(t, n.edit, policy, alice, harness.Writes("database")), guarded(t, n.read, policy, alice))
	return func() time.Duration {
		before := len(n.Schema())
		took := run()
		require.Eventually(t, func() bool { return len(n.Schema()) == before }, 5*time.Minute, time.Second)
		return took
	}
}

// TestDatabaseSuite times a whole suite against plain Playwright with a reseed after each writing test.
func TestDatabaseSuite(t *testing.T) {
	t.Cleanup(dbtest.Stop)
	r := newRivals(t)
	guarded(t, read)() // both sides have their browser and their login before the clock starts
	for _, kind := range dbtest.Kinds {
		t.Run(kind, func(t *testing.T) {
			usual, wide := newNotebook(t, kind, "/note", 100, 100), newNotebook(t, kind, "/wide-note", 1000, 100)
			r.serve(usual, wide)
			usual.reseed()
			wide.reseed()
			reseed := func(testing.TB, playwright.Page) { usual.reseed() }
			sides := []side{
				suite(r.plain(t, r.login, usual.edit, reseed), r.plain(t, r.login, usual.read)),
				usual.suite(t, ""), usual.suite(t, ", settle: 1ms"), wide.suite(t, ""),
			}
			times := make([][]float64, len(sides))
			for range max(1, *rounds/2) {
				for i, run := range sides {
					times[i] = append(times[i], run().Seconds())
				}
			}
			median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2] }
			line := func(work string, i, j int) {
				fmt.Printf("| %s: %d tests, %s | %.1f s | %.1f s | %.2f |\n",
					kind, suiteSize, work, median(i), median(j), median(i)/median(j))
			}
			line("against reseeding", 1, 0)
			line("without the wait for late writes", 2, 0)
			line("1,000 tables against 100", 3, 1)
		})
	}
}

// serve adds the notebooks' pages to the site.
func (r *rivals) serve(notebooks ...*notebook) {
	r.site.Intercept(func(w http.ResponseWriter, request *http.Request, app http.Handler) {
		for _, n := range notebooks {
			if request.URL.Path == n.path {
				app = n
			}
		}
		app.ServeHTTP(w, request)
	})
}
