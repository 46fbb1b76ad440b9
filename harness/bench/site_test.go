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
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/testsite"
)

// startSite serves the test site, with pages of 100 images at /many/cold and /many/warm, and points Loaner at it.
func startSite(t *testing.T) *testsite.Site { return startSiteWith(t, testsite.Options{}, "") }

// startSiteWith is startSite with more lines for the policy.
func startSiteWith(t *testing.T, options testsite.Options, lines string) *testsite.Site {
	site, err := testsite.Start(options)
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
			w.Header().Set("Cache-Control", "no-store")
			if strings.HasPrefix(name, "warm") {
				w.Header().Set("Cache-Control", "max-age=3600")
			}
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
	require.NoError(t, os.WriteFile(policy, []byte(testsite.Policy+lines), 0o600))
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
