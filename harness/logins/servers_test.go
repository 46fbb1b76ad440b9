package logins

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
)

// These have names that Chrome takes for public ones. hostRules keeps them on this machine.
const publicOrigin, secondOrigin = "http://staging.example.com", "http://files.example.com"

func TestServers(t *testing.T) {
	t.Parallel()
	inBoth(t, map[string]func(*testing.T, browser){
		"basic auth": behindBasicAuth, "a service worker": awaitedServiceWorker, "an upload to a bucket": upload,
	})
}

// guarded serves app behind a server that asks for a password.
func guarded(t *testing.T, app *site, start func(*httptest.Server)) (wrongTries *atomic.Int32) {
	wrongTries = &atomic.Int32{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, tried := r.BasicAuth(); user != "staging" || password != "s3same" {
			if tried {
				wrongTries.Add(1)
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="staging"`)
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		app.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(server)
	t.Cleanup(server.Close)
	app.policy.BaseURL = server.URL
	return wrongTries
}

func behindBasicAuth(t *testing.T, b browser) {
	app := newSite(b).withForm()
	if b.person != nil { // cookies know no port, so the browser has a login and not yet the password
		app.serve(t).loggedIn(t)
	}
	guarded(t, app, (*httptest.Server).Start)
	app.policy.BasicAuth = &sandbox.BasicAuth{Username: "staging", Password: "s3same"}
	app.requireUndone(t, app.edit(t, func() {}))

	wrongTries := guarded(t, app, (*httptest.Server).Start)
	app.policy.BasicAuth.Password = "wrong"
	failsSoon(t, b, app.policy, map[bool]string{true: "basic_auth", false: "401"}[b.person == nil])
	assert.EqualValues(t, 1, wrongTries.Load(), "more could lock the account")
	app.requirePersonLoggedIn(t)
}

func TestASelfSignedCertificate(t *testing.T) {
	t.Parallel()
	b := browser{provider: provider.Managed{}}
	start := func(t *testing.T) *site {
		app := newSite(b).withForm()
		guarded(t, app, (*httptest.Server).StartTLS)
		return app
	}
	t.Run("by ContextOptions", func(t *testing.T) {
		app := start(t)
		failsSoon(t, b, app.policy, "ignore_https_errors")
		app.requireUndone(t, app.edit(t, func() {}, harness.ContextOptions(playwright.BrowserNewContextOptions{
			IgnoreHttpsErrors: new(true), HttpCredentials: &playwright.HttpCredentials{Username: "staging", Password: "s3same"},
		})))
	})
	t.Run("by the policy", func(t *testing.T) {
		app, file := start(t), filepath.Join(t.TempDir(), "loaner.yaml")
		require.NoError(t, os.WriteFile(file, []byte(`base_url: `+app.policy.BaseURL+`
identity: {from: /me, css: "#who"}
accounts: [qa-alice]
login: {page: /login, fill: {"[name=login]": "{account}", "[name=password]": right}}
basic_auth: {username: staging, password: s3same}
ignore_https_errors: true
records: {note: {match: PATCH /note}}`), 0o600))
		var err error
		app.policy, err = sandbox.LoadPolicy(file)
		require.NoError(t, err)
		app.requireUndone(t, app.edit(t, func() {}))
	})
}

func awaitedServiceWorker(t *testing.T, b browser) {
	app := newSite(b).withForm().serve(t).loggedIn(t)
	passes(t, func(t testing.TB) {
		assert.Equal(t, 0, eval(t, app.open(t, app.policy), `const registration = await navigator.serviceWorker.register("/worker.js");
			registration.addEventListener("updatefound", () => {});
			return (await navigator.serviceWorker.getRegistrations()).length`))
	})
	app.requirePersonLoggedIn(t)
}

func upload(t *testing.T, b browser) {
	var puts atomic.Int32
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Methods", "*")
		if r.Method != http.MethodOptions {
			puts.Add(1)
		}
	}))
	defer bucket.Close()
	app := newSite(b).withForm().serve(t).loggedIn(t)
	app.policy.Pass = []string{"PUT " + bucket.URL + "/**"}
	passes(t, func(t testing.TB) {
		assert.Equal(t, "200,blocked", eval(t, app.open(t, app.policy), `const send = method =>
			fetch("`+bucket.URL+`/a.png", {method}).then(r => r.status, () => "blocked");
			return [await send("PUT"), await send("DELETE")].join()`))
	})
	assert.EqualValues(t, 1, puts.Load())
	app.requirePersonLoggedIn(t)
}

// Chrome first tries such a host over HTTPS.
func TestPlainHTTPOnPort80(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"paired", "managed"} {
		t.Run(kind, func(t *testing.T) {
			app := newSite(browser{}).withForm().serve(t)
			flags := hostRules("MAP *.example.com " + strings.TrimPrefix(app.policy.BaseURL, "http://"))
			if app.provider = (provider.Managed{Args: flags}); kind == "paired" {
				app.browser = paired(t, flags...)
			}
			app.policy.BaseURL, app.policy.Origins = publicOrigin, []string{secondOrigin}
			if app.person != nil { // a login from an earlier day, so Chrome has not just learned that HTTPS fails
				header := httptest.NewRecorder()
				app.begin(header, "qa-alice")
				cookie := header.Result().Cookies()[0]
				app.person.Call("Storage.setCookies", map[string]any{"cookies": []any{
					map[string]any{"name": cookie.Name, "value": cookie.Value, "url": publicOrigin},
				}})
			}
			result := app.edit(t, func() {})
			passes(t, func(t testing.TB) {
				s := app.open(t, app.policy)
				_, err := s.Page.Goto(secondOrigin)
				require.NoError(t, err)
				assert.Equal(t, secondOrigin, eval(t, s, "return origin"))
			})
			if app.person != nil {
				app.own = app.person.Open(publicOrigin)
			}
			app.requireUndone(t, result)
		})
	}
}

// The two apps differ in who draws the login, and run in turn, so their ratio holds on a busy machine too.
func TestAManagedLoginIsAsQuickAsItsPage(t *testing.T) {
	if !*timed {
		t.Skip("make logins runs it")
	}
	b := browser{provider: provider.Managed{}}
	took := func(policy *sandbox.Policy) time.Duration {
		start := time.Now()
		passes(t, func(t testing.TB) { b.open(t, policy) })
		return time.Since(start)
	}
	took(newSite(b).withForm().serve(t).policy) // starts the driver
	served, drawn := took(newSite(b).withForm().serve(t).policy), took(newTokenApp(t, b, "localStorage").policy)
	t.Logf("with a form from the server: %s; drawn by script: %s", served, drawn)
	assert.Less(t, drawn, 2*served+4*time.Second)
}
