package harness_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
)

const labSecret = "c00k1e-s3cr3t"

// TestMain keeps these tests away from the developer's own pairings and settings.
func TestMain(m *testing.M) {
	if os.Getenv(innerVariable) != "" {
		os.Exit(m.Run())
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LOANER_") && name != "LOANER_BROWSER" && name != "LOANER_SCREENSHOTS" {
			_ = os.Unsetenv(name)
		}
	}
	home, err := os.MkdirTemp("", "loaner-home-")
	if err != nil {
		panic(err)
	}
	_ = os.Setenv("LOANER_HOME", home)
	_ = os.Unsetenv("CI")
	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

// lab is an app that accepts anything and notes what arrives. It answers on two sites: URL and Other.
type lab struct {
	URL, Other string
	mux        *http.ServeMux

	mu      sync.Mutex
	arrived map[string]int
	notes   map[string]map[string]any
	pages   int
}

// sharedLab saves most tests the start of a browser.
var sharedLab = sync.OnceValue(newLab)

func newLab() *lab {
	l := &lab{mux: http.NewServeMux(), arrived: map[string]int{}, notes: map[string]map[string]any{}}
	l.URL = httptest.NewServer(l.mux).URL
	l.Other = strings.Replace(l.URL, "127.0.0.1", "localhost", 1)
	html := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, "<!doctype html><link rel=icon href=data:,><body>"+body)
	}
	l.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { html(w, "lab") })
	l.mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		html(w, `<form method=post><input id=user name=user><button>Log in</button></form>`)
	})
	l.mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: r.FormValue("user") + "." + labSecret, HttpOnly: true, SameSite: http.SameSiteStrictMode})
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
	l.mux.HandleFunc("GET /me", func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("sid"); err == nil {
			html(w, "<b id=who>"+strings.TrimSuffix(cookie.Value, "."+labSecret))
		} else {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		}
	})
	l.mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(r.Header) })
	l.mux.HandleFunc("/hop", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	})
	for _, pattern := range []string{"/write/{name}", "/risky/{name}", "/passed/{name}", "/dropped/{name}"} {
		l.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodOptions {
				l.note(r.PathValue("name"))
			}
			html(w, "arrived")
		})
	}
	l.mux.HandleFunc("/socket/", l.echoSocket)
	l.mux.HandleFunc("/api/notes/{id}", l.serveNote)
	return l
}

func (l *lab) echoSocket(w http.ResponseWriter, r *http.Request) {
	ws, err := (&websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer ws.Close()
	for kind, message, err := ws.ReadMessage(); err == nil; kind, message, err = ws.ReadMessage() {
		l.note(string(message))
		_ = ws.WriteMessage(kind, message)
	}
}

func (l *lab) serveNote(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := r.PathValue("id")
	if l.notes[id] == nil {
		l.notes[id] = map[string]any{"text": "original"}
	}
	if r.Method == http.MethodPatch {
		var change map[string]any
		_ = json.NewDecoder(r.Body).Decode(&change)
		maps.Copy(l.notes[id], change)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(l.notes[id])
}

func (l *lab) noteText(id string) any {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.notes[id]["text"]
}

func (l *lab) note(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrived[name]++
}

func (l *lab) saw(name string) bool { return l.count(name) > 0 }

func (l *lab) count(name string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.arrived[name]
}

// serve publishes content under a new path. headers are names and values in turn.
func (l *lab) serve(content string, headers ...string) string {
	return l.handle(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		_, _ = io.WriteString(w, content)
	})
}

func (l *lab) handle(handler http.HandlerFunc) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pages++
	path := fmt.Sprintf("/page-%d", l.pages)
	l.mux.Handle(path, handler)
	return path
}

func (l *lab) script(source string) string { return l.serve(source, "Content-Type", "text/javascript") }

func (l *lab) policy() *sandbox.Policy {
	return &sandbox.Policy{
		BaseURL: l.URL, Origins: []string{l.Other},
		Identity: sandbox.Probe{From: "/me", CSS: "#who"},
		Accounts: []sandbox.Account{{Name: "qa-alice"}, {Name: "qa-bob"}},
		Login:    sandbox.Login{Page: "/login", Fill: []sandbox.LoginField{{Selector: "#user", Value: "{account}"}}, Click: "button"},
		Pass:     []string{"POST /hop", "POST /passed/{name}", "WS /socket/open"},
		Drop:     []string{"POST /dropped/{name}"},
		Risky:    []string{"GET /risky/{name}", "POST /risky/{name}"},
		Controls: []string{".forbidden"},
		Records:  map[string]sandbox.Record{"note": {Match: []string{"PATCH /api/notes/{id}"}}},
	}
}

func (l *lab) options() []harness.Option {
	return []harness.Option{harness.Policy(l.policy()), harness.Provider(provider.Managed{}), harness.As("qa-alice")}
}

// open borrows a browser for the lab, as qa-alice in a managed one unless opts say otherwise, and loads path.
func (l *lab) open(t testing.TB, path string, opts ...harness.Option) *harness.Session {
	t.Helper()
	s := harness.New(t, append(l.options(), opts...)...)
	_, err := s.Page.Goto(path)
	require.NoError(t, err)
	return s
}

// person returns someone who is logged in to the lab as qa-alice in a paired browser, and the option that borrows it.
func (l *lab) person(t *testing.T) (*harnesstest.Person, harness.Option) {
	t.Helper()
	person, home := harnesstest.NewPerson(t), t.TempDir()
	l.logIn(person, "qa-alice")
	person.Pair(home, "work", l.URL, l.Other)
	return person, harness.Provider(provider.Paired{Home: home})
}

func (l *lab) logIn(person *harnesstest.Person, account string) {
	tab := person.Open(l.URL + "/login")
	tab.Fill("#user", account)
	tab.Click("button")
	tab.Await(`location.pathname == "/"`)
	tab.Close()
}

// eval returns the value of a JavaScript expression in page.
func eval(t testing.TB, page playwright.Page, expression string, args ...any) any {
	t.Helper()
	value, err := page.Evaluate(expression, args...)
	require.NoError(t, err, expression)
	return value
}

// awaitFailure waits until the session has refused or stopped something.
func awaitFailure(t testing.TB, s *harness.Session) {
	t.Helper()
	select {
	case <-s.Loan().Guard.Failed():
	case <-time.After(20 * time.Second):
		t.Log("nothing was refused")
	}
}

// failsWith runs body as a test that must fail with all of words in its output.
func failsWith(t *testing.T, body func(testing.TB), words ...string) string {
	t.Helper()
	result := harnesstest.Run(t, body)
	require.True(t, result.Failed, "the test should have failed:\n%s", result.Output)
	for _, word := range words {
		require.Contains(t, result.Output, word)
	}
	return result.Output
}

func patchNote(id, text string) string {
	return fmt.Sprintf(`fetch("/api/notes/%s", {method: "PATCH", headers: {"Content-Type": "application/json"}, body: '{"text": %q}'}).then(r => r.status, () => "failed")`, id, text)
}

// printedPath returns the file of a kind that a failed test's output names.
func printedPath(t *testing.T, output, kind string) string {
	t.Helper()
	match := regexp.MustCompile("loaner: " + kind + ": (.+)").FindStringSubmatch(output)
	require.NotNil(t, match, "no %s in:\n%s", kind, output)
	return match[1]
}
