//go:build bench

package bench

import (
	"os"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/testsite"
)

// rivals are the two ways to get a page that is logged in to the site.
type rivals struct {
	site    *testsite.Site
	browser playwright.Browser
	login   *playwright.OptionalStorageState
}

func newRivals(t *testing.T) *rivals {
	pw, err := driver.Start()
	require.NoError(t, err)
	r := &rivals{site: startSite(t), browser: launch(t, pw)}
	page := r.newPage(t, nil)
	logIn(t, page)
	saved, err := page.Context().StorageState()
	require.NoError(t, err)
	require.NoError(t, page.Context().Close())
	r.login = saved.ToOptionalStorageState()
	return r
}

func (r *rivals) newPage(t testing.TB, login *playwright.OptionalStorageState) playwright.Page {
	context, err := r.browser.NewContext(playwright.BrowserNewContextOptions{BaseURL: &r.site.URL, StorageState: login})
	require.NoError(t, err)
	page, err := context.NewPage()
	require.NoError(t, err)
	return page
}

type step func(testing.TB, playwright.Page)

// plain is a whole test in a new context.
func (r *rivals) plain(t *testing.T, login *playwright.OptionalStorageState, steps ...step) side {
	return whole(func() {
		page := r.newPage(t, login)
		for _, step := range steps {
			step(t, page)
		}
		require.NoError(t, page.Context().Close())
	})
}

// guarded is a whole test in a lent browser.
func guarded(t *testing.T, step step, opts ...harness.Option) side {
	return whole(func() { asTest(t, func(t testing.TB) { step(t, harness.New(t, opts...).Page) }) })
}

// inOnePage compares a step in pages that are open already.
func (r *rivals) inOnePage(t *testing.T, work, path string, runs int, step step) {
	lent, plain := harness.New(t).Page, r.newPage(t, r.login)
	defer plain.Context().Close()
	visit(t, lent, path)
	visit(t, plain, path)
	compare(t, work, runs, whole(func() { step(t, lent) }), whole(func() { step(t, plain) }))
}

// inEachBrowser runs body with a managed browser, and then with a person's. Theirs runs once without windows, as the
// plain one does, which shows what the extension costs, and once with windows on a display.
func (r *rivals) inEachBrowser(t *testing.T, body func(t *testing.T, kind string)) {
	t.Run("managed", func(t *testing.T) { body(t, "managed") })
	paired := func(kind string, flags ...string) {
		t.Run(kind, func(t *testing.T) {
			person := harnesstest.NewPerson(t, flags...)
			person.LogIn(r.site.URL, "qa-alice").Close()
			person.Pair(os.Getenv("LOANER_HOME"), "work", r.site.URL)
			t.Setenv("LOANER_PROVIDER", "bridge")
			body(t, kind)
		})
	}
	paired("paired-headless", "--headless")
	paired("paired-windows")
}

func visiting(path string) step {
	return func(t testing.TB, page playwright.Page) { visit(t, page, path) }
}

func TestAgainstPlainPlaywright(t *testing.T) {
	r := newRivals(t)
	r.inEachBrowser(t, func(t *testing.T, kind string) {
		t.Run("read", func(t *testing.T) {
			compare(t, kind+": read-only test", 8, guarded(t, read), r.plain(t, r.login, read))
		})
		t.Run("edit", func(t *testing.T) {
			compare(t, kind+": test with one edit", 5,
				guarded(t, edit, harness.Writes("profile")), r.plain(t, r.login, edit))
		})
		t.Run("login", func(t *testing.T) {
			compare(t, kind+": against a login for each test", 3, guarded(t, read), r.plain(t, nil, logIn, read))
		})
		for _, cache := range []string{"cold", "warm"} {
			t.Run(cache, func(t *testing.T) {
				r.inOnePage(t, kind+": 100 subresources, "+cache+" cache", "/many/warm", 4, visiting("/many/"+cache))
			})
		}
		t.Run("evaluate", func(t *testing.T) {
			r.inOnePage(t, kind+": Evaluate", "/many/warm", 100, func(t testing.TB, page playwright.Page) {
				_, err := page.Evaluate("1 + 1")
				require.NoError(t, err)
			})
		})
		t.Run("click", func(t *testing.T) {
			r.inOnePage(t, kind+": click", "/many/warm", 10, func(t testing.TB, page playwright.Page) {
				require.NoError(t, page.Locator("button").Click())
			})
		})
	})
}

// TestPlainPlaywrightAlone shows what bounds the other ratios: the same work with no Loaner in it.
func TestPlainPlaywrightAlone(t *testing.T) {
	r := newRivals(t)
	direct, routed := r.newPage(t, r.login), r.newPage(t, r.login)
	compare(t, "plain Playwright: a reused tab against a new context", 8, whole(func() {
		read(t, direct)
		_, err := direct.Goto("about:blank")
		require.NoError(t, err)
	}), r.plain(t, r.login, read))

	require.NoError(t, routed.Route("**", func(route playwright.Route) { _ = route.Continue() }))
	for _, cache := range []string{"cold", "warm"} {
		compare(t, "plain Playwright: a Route guard against none, "+cache+" cache", 3,
			whole(func() { visit(t, routed, "/many/"+cache) }), whole(func() { visit(t, direct, "/many/"+cache) }))
	}
}
