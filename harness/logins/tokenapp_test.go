package logins

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

//go:embed testdata/tokens.html
var tokenPage string

// tokenApp is drawn by script, and has one login. A refresh token that is used twice ends that login.
type tokenApp struct {
	browser
	policy *sandbox.Policy
	own    *harnesstest.Tab // the person's, if there is one

	mu              sync.Mutex
	access, refresh string
	text            string
}

func tokenPolicy(url string) *sandbox.Policy {
	return &sandbox.Policy{
		BaseURL: url, Accounts: []sandbox.Account{{Name: "qa-alice"}}, Identity: sandbox.Probe{From: "/me", JSON: "name"},
		Login:   sandbox.Login{Fill: []sandbox.LoginField{{Selector: "#password", Value: "right"}}, Click: "button"},
		Pass:    []string{"POST /exchange", "POST /poll"},
		Records: map[string]sandbox.Record{"note": {Match: []string{"PATCH /note"}}},
	}
}

// newTokenApp starts an app that keeps its tokens in store.
func newTokenApp(t *testing.T, b browser, store string) *tokenApp {
	a := &tokenApp{browser: b, text: "original"}
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Replace(tokenPage, "STORE", store, 1))
	})
	mux.HandleFunc("/poll", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		status, answer := a.answer(r)
		delay, _ := time.ParseDuration(r.URL.Query().Get("takes"))
		time.Sleep(delay)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	a.policy = tokenPolicy(server.URL)
	return a
}

func (a *tokenApp) answer(r *http.Request) (int, map[string]string) {
	var body struct{ R, Password, Text string }
	_ = json.NewDecoder(r.Body).Decode(&body)
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.access != "" && r.Header.Get("Authorization") == "Bearer "+a.access
	switch path := r.URL.Path; {
	case path == "/enter" && body.Password == "right", path == "/exchange" && a.refresh != "" && body.R == a.refresh:
		a.access, a.refresh = rand.Text(), rand.Text()
		return http.StatusOK, map[string]string{"access_token": a.access, "next": a.refresh}
	case path == "/exchange", path == "/end":
		a.access, a.refresh = "", ""
	case known && path == "/me":
		return http.StatusOK, map[string]string{"name": "qa-alice"}
	case known && path == "/document":
		return http.StatusOK, map[string]string{"id": rand.Text()}
	case known && path == "/note":
		if r.Method == http.MethodPatch {
			a.text = body.Text
		}
		return http.StatusOK, map[string]string{"text": a.text}
	}
	return http.StatusUnauthorized, map[string]string{}
}

func (a *tokenApp) state() (refresh, text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.refresh, a.text
}

// loggedIn has the person, if there is one, log in and keep the tab open.
func (a *tokenApp) loggedIn(t *testing.T) *tokenApp {
	if a.person != nil {
		a.own = a.person.Open(a.policy.BaseURL)
		t.Cleanup(a.own.Close)
		a.own.Await(`document.querySelector("button")`)
		a.own.Eval(`password.value = "right", document.querySelector("button").click()`)
		a.own.Await(`window.welcome`)
	}
	return a
}

// test runs script in a passing test, once the page has started, and returns what that printed.
func (a *tokenApp) test(t *testing.T, script string, opts ...harness.Option) string {
	t.Helper()
	return passes(t, func(t testing.TB) { eval(t, a.open(t, a.policy, opts...), "await ready;"+script) })
}

// requireLoginAsItWas checks that the browser has the server's current tokens, and nothing else of a test's.
func (a *tokenApp) requireLoginAsItWas(t *testing.T) {
	t.Helper()
	const state = `const {a, ...rest} = await load(); return JSON.stringify([await who(), rest])`
	var found any
	passes(t, func(t testing.TB) { found = eval(t, a.open(t, a.policy), state) })
	refresh, text := a.state()
	want := `["qa-alice", {"r": "` + refresh + `", "theme": "dark"}]`
	require.JSONEq(t, want, found.(string))
	assert.Equal(t, "original", text)
	if a.own != nil {
		require.JSONEq(t, want, a.own.Eval("(async () => {"+state+"})()").Str, "in the person's tab")
		a.own.Await(`Object.keys(localStorage).every(key => key == "state")`)
	}
}
