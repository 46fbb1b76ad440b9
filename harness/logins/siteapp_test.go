package logins

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

const loginForm = `<form method=post><input name=login><input type=password name=password><button type=submit>Log in</button></form>`

// site is an app with a session cookie and one note. A test adds the pages by which it logs in.
type site struct {
	browser
	*http.ServeMux
	policy *sandbox.Policy
	cookie string
	// visitor answers a request that has no session.
	visitor http.HandlerFunc
	own     *harnesstest.Tab

	mu       sync.Mutex
	sessions map[string]string // names by id
	text     string
}

func page(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "text/html")
	_, _ = fmt.Fprintf(w, "<!doctype html><link rel=icon href=data:,><body>"+format, args...)
}

func redirectTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, address, http.StatusSeeOther) }
}

// newSite returns a site that is not served yet.
func newSite(b browser) *site {
	s := &site{
		browser: b, ServeMux: http.NewServeMux(), cookie: rand.Text(), visitor: redirectTo("/login"),
		sessions: map[string]string{}, text: "original",
	}
	s.policy = &sandbox.Policy{
		Accounts: []sandbox.Account{{Name: "qa-alice"}}, Identity: sandbox.Probe{From: "/me", CSS: "#who"},
		Login: sandbox.Login{Page: "/login", Click: "button[type=submit]", Fill: []sandbox.LoginField{
			{Selector: "[name=login]", Value: "{account}"}, {Selector: "[name=password]", Value: "right"},
		}},
		Records: map[string]sandbox.Record{"note": {Match: []string{"PATCH /note"}}},
	}
	s.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { page(w, "home") })
	s.HandleFunc("/me", s.private(func(w http.ResponseWriter, r *http.Request) { page(w, "<b id=who>%s", s.who(r)) }))
	s.HandleFunc("/note", s.private(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPatch {
			_ = json.Unmarshal(body, &struct{ Text *string }{&s.text})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"text": s.text})
	}))
	return s
}

func (s *site) serve(t *testing.T) *site {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.policy.BaseURL = server.URL
	return s
}

// withForm gives the site a login page of its own.
func (s *site) withForm() *site {
	s.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) { page(w, loginForm) })
	s.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") != "right" {
			page(w, loginForm)
			return
		}
		s.admit(w, r, r.FormValue("login"))
	})
	return s
}

func (s *site) who(r *http.Request) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cookie, err := r.Cookie(s.cookie); err == nil {
		return s.sessions[cookie.Value]
	}
	return ""
}

func (s *site) private(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.who(r) == "" {
			s.visitor(w, r)
		} else {
			handler(w, r)
		}
	}
}

func (s *site) admit(w http.ResponseWriter, r *http.Request, name string) {
	s.begin(w, name)
	redirectTo("/me")(w, r)
}

func (s *site) begin(w http.ResponseWriter, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := rand.Text()
	s.sessions[id] = name
	http.SetCookie(w, &http.Cookie{Name: s.cookie, Value: id, Path: "/", HttpOnly: true})
}

// lapse ends every session.
func (s *site) lapse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.sessions)
}

func (s *site) note() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text
}

// loggedIn has the person, if there is one, log in and keep the tab open.
func (s *site) loggedIn(t *testing.T) *site {
	if s.person != nil {
		s.logInAt(t, "/login")
	}
	return s
}

func (s *site) logInAt(t *testing.T, path string) {
	s.own = s.person.Open(s.policy.BaseURL + path)
	t.Cleanup(s.own.Close)
	s.own.Await(`document.querySelector("[name=login]")`)
	s.own.Fill("[name=login]", "qa-alice")
	s.own.Fill("[name=password]", "right")
	s.own.Eval(`document.querySelector("button[type=submit]").click()`)
	s.own.Await(`window.who`)
}

// edit changes the note in a test, and then calls meanwhile.
func (s *site) edit(t *testing.T, meanwhile func(), opts ...harness.Option) harnesstest.Result {
	return harnesstest.Run(t, func(t testing.TB) {
		eval(t, s.open(t, s.policy, append(opts, harness.Writes("note"))...),
			`await fetch("/note", {method: "PATCH", headers: {"Content-Type": "application/json"}, body: '{"text": "edited"}'})`)
		require.Equal(t, "edited", s.note())
		meanwhile()
	})
}

// requireUndone checks that an edit passed and was undone, and that the person is still logged in.
func (s *site) requireUndone(t *testing.T, result harnesstest.Result) {
	t.Helper()
	require.False(t, result.Failed, result.Output)
	assert.Equal(t, "original", s.note())
	s.requirePersonLoggedIn(t)
}

func (s *site) requirePersonLoggedIn(t *testing.T) {
	t.Helper()
	if s.own != nil {
		assert.Contains(t, s.own.Eval(`fetch(location.origin + "/me").then(r => r.text())`).Str, "qa-alice")
	}
}

// elsewhere returns a server's URL under another site's name.
func elsewhere(url string) string { return strings.Replace(url, "127.0.0.1", "localhost", 1) }
