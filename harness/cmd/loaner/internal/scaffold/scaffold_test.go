package scaffold

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

func TestIdentityProbes(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want sandbox.Probe
	}{
		"a header, not a mention": {
			`<main><a class=author>qa-alice</a></main><div id=header><div id=user-tools>Welcome, <strong>qa-alice</strong>.</div></div>`,
			sandbox.Probe{CSS: "#user-tools strong"},
		},
		"a meta tag": {`<meta name=user-login content=qa-alice>`, sandbox.Probe{CSS: "meta[name='user-login']", Attr: "content"}},
		"a sentence": {`<p class="css-1x9f2 who">Hello, qa-alice!</p>`, sandbox.Probe{CSS: "p.who", Regex: "^Hello, (.+)!$"}},
		"a script":   {`<script></script><script>boot({"username": "qa-alice"})</script>`, sandbox.Probe{CSS: "script", Regex: `username": "([^"']+)`}},
		"a tooltip": {
			`<button class=logout title="Logged in as qa-alice">Log out</button>`,
			sandbox.Probe{CSS: "button.logout", Attr: "title", Regex: "^Logged in as (.+)$"},
		},
		"an avatar": {`<nav><img alt="qa-alice's avatar"></nav>`, sandbox.Probe{CSS: "nav img", Attr: "alt", Regex: "^(.+)'s avatar$"}},
		"a page's props": {
			`<div id=app data-page='{"auth":{"login":"qa-alice"}}'></div>`,
			sandbox.Probe{CSS: "#app", Attr: "data-page", Regex: `login":"([^"']+)`},
		},
		"not by its name": {`<nav><b id=user-qa-alice>qa-alice</b></nav>`, sandbox.Probe{CSS: "nav b"}},
		"JSON":            {`{"editor":"qa-alice","user":{"user.name":"qa-alice"}}`, sandbox.Probe{JSON: `user.user\.name`}},
	} {
		t.Run(name, func(t *testing.T) {
			probes := IdentityProbes([]Document{{From: "/", Body: []byte(c.body)}}, "qa-alice")
			require.NotEmpty(t, probes)
			c.want.From = "/"
			assert.Equal(t, c.want, probes[0])
		})
	}
	for _, body := range []string{`<table><tr><td id=user>qa-alice</table>`, `{"users":[{"name":"qa-alice"}]}`, `<b id=user>qa-alice2</b>`} {
		assert.Empty(t, IdentityProbes([]Document{{From: "/", Body: []byte(body)}}, "qa-alice"), body)
	}
}

func TestFindLogin(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was visited") }))
	defer elsewhere.Close()
	mux := http.NewServeMux()
	mux.Handle("/private", http.RedirectHandler("/session/new?next=/private", http.StatusFound))
	mux.Handle("/sso", http.RedirectHandler(elsewhere.URL+"/login", http.StatusFound))
	for path, html := range map[string]string{
		"/public":      `<a href="` + elsewhere.URL + `">Log in elsewhere</a><a href=/session/new>Sign in</a>`,
		"/session/new": `<form><input name=q><button>Find</button></form><form id=in><input name="user[email]" type=email><input id=pw type=password><button>Go</button></form>`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) })
	}
	app := httptest.NewServer(mux)
	defer app.Close()

	found := sandbox.Login{Page: "/session/new", Click: "#in button", Fill: []sandbox.LoginField{
		{Selector: "input[name='user[email]']", Value: "{account}"}, {Selector: "#pw", Value: "${QA_PASSWORD}"},
	}}
	for path, want := range map[string]sandbox.Login{"/private": found, "/public": found, "/sso": {}} {
		start, err := url.Parse(app.URL + path)
		require.NoError(t, err)
		login, err := FindLogin(t.Context(), start)
		require.NoError(t, err)
		assert.Equal(t, want, login, path)
	}
}

func TestLoginAddress(t *testing.T) {
	for address, want := range map[string]string{
		"/login?next=/a&x=1":                           "/login",
		"/wp-login.php?redirect_to=%2F&reauth=1":       "/wp-login.php",
		"/index.php?title=Login&returnto=Main":         "/index.php?title=Login",
		"/doku.php?id=start&do=login&sectok=":          "/doku.php?do=login",
		"/?controller=AuthController&action=login&a=1": "/?controller=AuthController&action=login",
		"/index.php?route=account/enter&token=9":       "/index.php?route=account/enter",
		"/#/login?redirect=/home":                      "/#/login",
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		page, _ := loginAddress(u)
		assert.Equal(t, want, page, address)
	}
}

func TestWrittenPolicyMeansWhatWasFound(t *testing.T) {
	for _, login := range []sandbox.Login{{}, {Page: "/login"}} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "shop.go"), []byte("package shop"), 0o600))
		project := Project{
			BaseURL: "http://127.0.0.1:1", Start: "/", Account: `"o'brien": #1`, Login: login, Drop: []string{"POST /ping"},
			Identity: sandbox.Probe{From: "/", CSS: "#me", Regex: `^Hi \((.+)\)$`}, Elsewhere: []string{"http://127.0.0.1:2"},
		}
		require.NoError(t, project.Write(dir))

		policy, err := sandbox.LoadPolicy(filepath.Join(dir, PolicyFile))
		require.NoError(t, err)
		assert.Equal(t, project.Identity, policy.Identity)
		assert.Equal(t, project.Account, policy.Accounts[0].Name)
		assert.Equal(t, login.Page, policy.Login.Page)
		assert.Equal(t, project.Drop, policy.Drop)
		assert.Empty(t, policy.Origins)
		test, err := os.ReadFile(filepath.Join(dir, TestFile))
		require.NoError(t, err)
		assert.Contains(t, string(test), "package shop_test")
		require.ErrorContains(t, project.Write(dir), "exists already")
	}
}

func TestALoginNameAfterAFullNameIsFound(t *testing.T) {
	const page = `<li class=user>Logged in as: <bdi>Alice Example</bdi> (<bdi>qa-alice</bdi>)</li>`
	probes := IdentityProbes([]Document{{From: "/", Body: []byte(page)}}, "qa-alice")
	assert.Equal(t, []sandbox.Probe{{From: "/", CSS: "li.user > bdi:last-child"}}, probes)
}

func TestAGeneratedIDIsNoSelector(t *testing.T) {
	visits := 0
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		visits++
		_, _ = fmt.Fprintf(w, `<form><input id=field_%c name=u><input id=input-2 type=password></form>`, 'a'+visits)
	}))
	defer app.Close()
	start, err := url.Parse(app.URL + "/login")
	require.NoError(t, err)
	login, err := FindLogin(t.Context(), start)
	require.NoError(t, err)
	assert.Equal(t, "input[name='u'] input[type='password']", login.Fill[0].Selector+" "+login.Fill[1].Selector)
}
