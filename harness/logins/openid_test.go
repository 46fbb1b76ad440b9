package logins

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

// openID is a folder that has oidc-provider and oidc-client-ts.
type openID string

func TestARealOpenIDProvider(t *testing.T) {
	if testing.Short() {
		t.Skip("make logins runs it")
	}
	t.Parallel()
	dir := t.TempDir()
	script, err := os.ReadFile("testdata/provider.mjs")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "provider.mjs"), script, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"private": true}`), 0o600))
	harnesstest.NPM(t, dir, "install", "oidc-provider@9.16.1", "oidc-client-ts@3.5.0")
	o := openID(dir)
	inBoth(t, map[string]func(*testing.T, browser){
		"a server's session":       o.serverSession,
		"tokens in sessionStorage": func(t *testing.T, b browser) { o.pageTokens(t, b, "sessionStorage") },
		"tokens in localStorage":   func(t *testing.T, b browser) { o.pageTokens(t, b, "localStorage") },
	})
}

// start runs a provider for app, and returns its URL.
func (o openID) start(t *testing.T, app *site) string {
	command := exec.Command("node", "provider.mjs", app.policy.BaseURL)
	command.Dir = string(o)
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = command.Wait()
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if issuer := lines.Text(); strings.HasPrefix(issuer, "http://") {
			app.policy.Origins = []string{issuer}
			return issuer
		}
	}
	require.FailNow(t, "the provider did not start")
	return ""
}

// ask posts a form to the provider, and returns a field of its answer.
func ask(address string, form url.Values, field string) string {
	response, err := http.PostForm(strings.Replace(address, "localhost", "127.0.0.1", 1), form)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return gjson.GetBytes(body, field).Str
}

func (o openID) serverSession(t *testing.T, b browser) {
	app := newSite(b).serve(t)
	issuer, back := o.start(t, app), app.policy.BaseURL+"/callback"
	app.HandleFunc("/login", redirectTo(issuer+"/auth?"+url.Values{
		"client_id": {"server"}, "response_type": {"code"}, "response_mode": {"form_post"}, "scope": {"openid"},
		"redirect_uri": {back},
	}.Encode()))
	app.HandleFunc("POST /callback", func(w http.ResponseWriter, r *http.Request) {
		token := ask(strings.Replace(issuer, "//", "//server:secret@", 1)+"/token", url.Values{
			"grant_type": {"authorization_code"}, "code": {r.FormValue("code")}, "redirect_uri": {back},
		}, "access_token")
		app.admit(w, r, ask(issuer+"/me", url.Values{"access_token": {token}}, "sub"))
	})
	app.loggedIn(t)
	app.requireUndone(t, app.edit(t, app.lapse))
	app.lapse()
	app.requireUndone(t, app.edit(t, func() {}))
}

func (o openID) pageTokens(t *testing.T, b browser, store string) {
	app := newSite(b).serve(t)
	issuer := o.start(t, app)
	app.policy.Identity = sandbox.Probe{From: issuer + "/me", JSON: "sub"}
	app.policy.Login.Page, app.policy.Pass = "", []string{"POST " + issuer + "/token"}
	app.HandleFunc("/client.js", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(string(o), "node_modules/oidc-client-ts/dist/browser/oidc-client-ts.min.js"))
	})
	app.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<script src=/client.js></script><script>
			const users = new oidc.UserManager({authority: %q, client_id: "page", redirect_uri: origin + "/",
				userStore: new oidc.WebStorageStateStore({store: %s})});
			const subject = async () => (await (await fetch(users.settings.authority + "/me",
				{headers: {Authorization: "Bearer " + (await users.getUser()).access_token}})).json()).sub;
			const ready = (async () => {
				if (location.search) await users.signinCallback(), history.replaceState(null, "", "/");
				if (await users.getUser()) return window.who = await subject();
				await users.signinRedirect();
			})()</script>`, issuer, store)
	})
	if b.person != nil {
		app.logInAt(t, "/")
	}
	const renew = `await ready; await users.signinSilent(); return subject()`
	for range 3 {
		passes(t, func(t testing.TB) {
			s := app.open(t, app.policy)
			if app.own != nil {
				app.own.Eval(`users.signinSilent().then(() => 0)`)
				harnesstest.Await(t, "the person's token to be shared", func() bool {
					const stored = `JSON.stringify(Object.entries(localStorage).filter(([key]) => key.startsWith("oidc.user")))`
					return app.own.Eval(stored).Str == eval(t, s, "return "+stored)
				})
			}
			assert.Equal(t, "qa-alice", eval(t, s, renew))
			assert.Equal(t, "qa-alice", eval(t, s, renew))
			eval(t, s, `await users.removeUser()`)
		})
	}
	if app.own != nil {
		assert.Equal(t, "qa-alice", app.own.Eval("(async () => {"+renew+"})()").Str, "in the person's tab")
	}
}
