//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/testsite"
)

// childVariable makes the test binary run one side of the comparison of first tests.
const childVariable = "BENCH_FIRST_TEST"

// startSite serves the test site, with pages of 100 images at /many/cold and /many/warm, and points Loaner at it.
func startSite(t *testing.T) *testsite.Site {
	site, err := testsite.Start(testsite.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = site.Close() })
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	site.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		name, ours := strings.CutPrefix(r.URL.Path, "/many/")
		switch {
		case !ours:
			app.ServeHTTP(w, r)
		case strings.HasSuffix(name, ".png"):
			w.Header().Set("Cache-Control", map[bool]string{true: "max-age=3600", false: "no-store"}[strings.HasPrefix(name, "warm")])
			_, _ = w.Write(picture.Bytes())
		default:
			_, _ = io.WriteString(w, `<!doctype html><link rel=icon href=data:,><button>Press</button>`)
			for i := range 100 {
				_, _ = fmt.Fprintf(w, `<img src="%s/%d.png">`, name, i)
			}
		}
	})
	home := t.TempDir()
	policy := filepath.Join(home, "loaner.yaml")
	require.NoError(t, os.WriteFile(policy, []byte(testsite.Policy), 0o600))
	for _, pair := range append(site.Env(), "LOANER_HOME="+home, "LOANER_CONFIG="+policy, "LOANER_PROVIDER=managed") {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return site
}

func launch(t *testing.T, pw *playwright.Playwright) playwright.Browser {
	executable, err := provider.FindBrowser()
	require.NoError(t, err)
	browser, err := pw.Chromium.Launch(playwright.BrowserTypeLaunchOptions{ExecutablePath: &executable})
	require.NoError(t, err)
	t.Cleanup(func() { _ = browser.Close() })
	return browser
}

func visit(t testing.TB, page playwright.Page, path string) {
	response, err := page.Goto(path)
	require.NoError(t, err)
	require.True(t, response.Ok() && strings.HasSuffix(page.URL(), path), page.URL())
}

func logIn(t testing.TB, page playwright.Page) {
	visit(t, page, "/login")
	code, err := totp.GenerateCode(testsite.TOTPSecret, time.Now())
	require.NoError(t, err)
	require.NoError(t, page.Locator("#user").Fill("qa-bob"))
	require.NoError(t, page.Locator("#password").Fill(testsite.Password))
	require.NoError(t, page.Locator("button[type=submit]").Click())
	require.NoError(t, page.Locator("#code").Fill(code))
	require.NoError(t, page.Locator("button[type=submit]").Click())
	require.NoError(t, page.Locator("#whoami").WaitFor())
}

func read(t testing.TB, page playwright.Page) { visit(t, page, "/settings/profile") }

func edit(t testing.TB, page playwright.Page) {
	read(t, page)
	require.NoError(t, page.GetByLabel("Display name").Fill(fmt.Sprint("Name ", time.Now().UnixMilli())))
	require.NoError(t, page.GetByText("Save").Click())
	require.NoError(t, page.GetByRole("status").WaitFor())
}

func TestAgainstPlainPlaywright(t *testing.T) {
	site := startSite(t)
	pw, err := driver.Start()
	require.NoError(t, err)
	browser := launch(t, pw)
	var state *playwright.OptionalStorageState
	newPage := func(state *playwright.OptionalStorageState) playwright.Page {
		context, err := browser.NewContext(playwright.BrowserNewContextOptions{BaseURL: &site.URL, StorageState: state})
		require.NoError(t, err)
		page, err := context.NewPage()
		require.NoError(t, err)
		return page
	}
	plain := func(state *playwright.OptionalStorageState, steps ...func(testing.TB, playwright.Page)) side {
		return whole(func() {
			page := newPage(state)
			for _, step := range steps {
				step(t, page)
			}
			require.NoError(t, page.Context().Close())
		})
	}
	guarded := func(step func(testing.TB, playwright.Page), opts ...harness.Option) side {
		return whole(func() { asTest(t, func(t testing.TB) { step(t, harness.New(t, opts...).Page) }) })
	}
	plain(nil, logIn, func(t testing.TB, page playwright.Page) {
		saved, err := page.Context().StorageState()
		require.NoError(t, err)
		state = saved.ToOptionalStorageState()
	})()

	t.Run("read", func(*testing.T) { compare(t, "read-only test", 0.5, 8, guarded(read), plain(state, read)) })
	t.Run("edit", func(*testing.T) {
		compare(t, "test with one edit", 0.8, 5, guarded(edit, harness.Writes("profile")), plain(state, edit))
	})
	t.Run("login", func(*testing.T) {
		compare(t, "against a login for each test", 0, 3, guarded(read), plain(nil, logIn, read))
	})

	// What bounds the ratios above and below: the same work with no Loaner in it.
	t.Run("floor", func(*testing.T) {
		page := newPage(state)
		defer page.Context().Close()
		compare(t, "plain Playwright: a reused tab against a new context", 0, 8, whole(func() {
			read(t, page)
			_, err := page.Goto("about:blank")
			require.NoError(t, err)
		}), plain(state, read))
	})
	t.Run("route", func(*testing.T) {
		routed, direct := newPage(state), newPage(state)
		defer routed.Context().Close()
		defer direct.Context().Close()
		require.NoError(t, routed.Route("**", func(route playwright.Route) { _ = route.Continue() }))
		for _, cache := range []string{"cold", "warm"} {
			compare(t, "plain Playwright: a Route guard against none, "+cache+" cache", 0, 3,
				whole(func() { visit(t, routed, "/many/"+cache) }), whole(func() { visit(t, direct, "/many/"+cache) }))
		}
	})

	inOnePage := func(name, work string, target float64, runs int, step func(playwright.Page)) {
		t.Run(name, func(t *testing.T) {
			pages := []playwright.Page{harness.New(t).Page, newPage(state)}
			defer pages[1].Context().Close()
			for _, page := range pages {
				visit(t, page, "/many/warm")
			}
			compare(t, work, target, runs, whole(func() { step(pages[0]) }), whole(func() { step(pages[1]) }))
		})
	}
	inOnePage("cold", "page with 100 subresources", 1.15, 4, func(page playwright.Page) { visit(t, page, "/many/cold") })
	inOnePage("warm", "the same with a warm cache", 1.15, 4, func(page playwright.Page) { visit(t, page, "/many/warm") })
	inOnePage("evaluate", "Evaluate", 1.4, 100, func(page playwright.Page) {
		_, err := page.Evaluate("1 + 1")
		require.NoError(t, err)
	})
	inOnePage("click", "click", 1.4, 10, func(page playwright.Page) { require.NoError(t, page.Locator("button").Click()) })
}

// TestFirstTest times a new process up to its first loaded page.
func TestFirstTest(t *testing.T) {
	switch os.Getenv(childVariable) {
	case "loaner":
		visit(t, harness.New(t).Page, "/static/site.css")
		fmt.Println("loaded")
		return
	case "plain":
		pw, err := playwright.Run(&playwright.RunOptions{SkipInstallBrowsers: true})
		require.NoError(t, err)
		page, err := launch(t, pw).NewPage(playwright.BrowserNewPageOptions{BaseURL: new(os.Getenv("APP_URL"))})
		require.NoError(t, err)
		visit(t, page, "/static/site.css")
		fmt.Println("loaded")
		return
	}
	site := startSite(t)
	installed, err := driver.Install()
	require.NoError(t, err)
	person := harnesstest.NewPerson(t)
	person.LogIn(site.URL, "qa-alice")
	person.Pair(os.Getenv("LOANER_HOME"), "work", site.URL)
	child := func(env ...string) side {
		return func() time.Duration {
			cmd := exec.Command(os.Args[0], "-test.run=^TestFirstTest$")
			cmd.Env = append(os.Environ(), env...)
			output, err := cmd.StdoutPipe()
			require.NoError(t, err)
			start := time.Now()
			require.NoError(t, cmd.Start())
			var word string
			_, _ = fmt.Fscan(output, &word)
			took := time.Since(start)
			rest, _ := io.ReadAll(output)
			require.NoError(t, cmd.Wait(), "%s %s", word, rest)
			return took
		}
	}
	compare(t, "first test of a package", 1, 2, child(childVariable+"=loaner", "LOANER_PROVIDER=bridge"),
		child(childVariable+"=plain", "PLAYWRIGHT_DRIVER_PATH="+filepath.Dir(installed.Package)))

	busy, busyHome := harnesstest.NewPerson(t), t.TempDir()
	busy.LogIn(site.URL, "qa-alice")
	busy.Pair(busyHome, "busy", site.URL)
	busy.OpenManyTabs()
	compare(t, "the same with 50 other tabs, against none", 1, 1, child(childVariable+"=loaner", "LOANER_PROVIDER=bridge", "LOANER_HOME="+busyHome),
		child(childVariable+"=loaner", "LOANER_PROVIDER=bridge"))
}
