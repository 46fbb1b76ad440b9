package guard_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

const basePolicy = `base_url: ${APP_URL}
identity: {from: /me, css: "#whoami"}
accounts: [alice, {name: bob, role: admin}]
login: {page: /login}
`

// site is an application that a test puts together from handlers, which run one at a time.
type site struct {
	*http.ServeMux
	t       testing.TB
	url     string
	home    string
	sandbox *guard.Sandbox
	clock   testClock

	mu  sync.Mutex
	log []string
	// before may answer a request in place of its handler.
	before func(http.ResponseWriter, *http.Request) bool
}

// testClock keeps no test waiting, and lets one act while a rollback waits.
type testClock struct {
	clock.Skipping
	waiting func()
}

func (c *testClock) Sleep(ctx context.Context, d time.Duration) error {
	if c.waiting != nil {
		c.waiting()
	}
	return c.Skipping.Sleep(ctx, d)
}

func newSite(t testing.TB, policy string) *site {
	t.Helper()
	s := &site{ServeMux: http.NewServeMux(), t: t, home: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.log = append(s.log, r.Method+" "+r.URL.Path)
		if r.Header.Get("X-User") == "" {
			http.Redirect(w, r, "/login", http.StatusFound)
		} else if s.before == nil || !s.before(w, r) {
			s.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	s.HandleFunc("GET /me", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `<b id="whoami">%s</b>`, r.Header.Get("X-User"))
	})
	t.Setenv("LOANER_HOME", s.home)
	t.Setenv("LOANER_STORE", "")
	t.Setenv("APP_URL", s.url)
	p, err := load(t, basePolicy+policy)
	require.NoError(t, err)
	s.sandbox, err = guard.New(p)
	require.NoError(t, err)
	s.sandbox.SetClock(&s.clock)
	return s
}

func load(t testing.TB, text string) (*sandbox.Policy, error) {
	path := filepath.Join(t.TempDir(), "loaner.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return sandbox.LoadPolicy(path)
}

// meanwhile changes the application's data as a colleague would.
func (s *site) meanwhile(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *site) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.log...)
}

func (s *site) writes() (writes []string) {
	for _, line := range s.requests() {
		if !strings.HasPrefix(line, "GET ") {
			writes = append(writes, line)
		}
	}
	return writes
}

// stored returns all that Loaner has written under a folder of its home.
func (s *site) stored(folder string) string {
	var all bytes.Buffer
	root := os.DirFS(filepath.Join(s.home, folder))
	require.NoError(s.t, fs.WalkDir(root, ".", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		all.Write(data)
		return err
	}))
	return all.String()
}

func (s *site) pending() []guard.PendingJournal {
	pending, err := s.sandbox.Pending(context.Background())
	require.NoError(s.t, err)
	return pending
}

// browser is logged in as user.
type browser struct {
	user    string
	cookies map[string]string
}

func (b *browser) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-User", b.user)
	return http.DefaultTransport.RoundTrip(r)
}

func (b *browser) ScriptCookies(context.Context, string) (map[string]string, error) {
	return b.cookies, nil
}

// run is one guarded test.
type run struct {
	*guard.Guard
	site    *site
	lease   *guard.Lease
	browser *browser
	page    string
	header  http.Header
}

func writes(records ...string) guard.Scope {
	return guard.Scope{Level: guard.ControlledWrite, Records: records}
}

func (s *site) tryBegin(user string, scope guard.Scope) (*run, error) {
	if scope.Test == "" {
		scope.Test = "TestOf" + user
	}
	r := &run{site: s, browser: &browser{user: user}, header: http.Header{}}
	var err error
	if r.lease, err = s.sandbox.Lease(context.Background(), []string{user}, scope); err != nil {
		return nil, err
	}
	if r.Guard, err = s.sandbox.Begin(context.Background(), r.lease.Mortal(), r.browser, scope); err != nil {
		r.lease.Release()
	}
	return r, err
}

func (s *site) begin(scope guard.Scope) *run {
	s.t.Helper()
	r, err := s.tryBegin("alice", scope)
	require.NoError(s.t, err)
	return r
}

func (r *run) request(method, path, contentType, body string) *gate.Request {
	if strings.HasPrefix(path, "/") {
		path = r.site.url + path
	}
	u, err := url.Parse(path)
	require.NoError(r.site.t, err)
	header := r.header.Clone()
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	return &gate.Request{Method: method, URL: u, Header: header, Body: []byte(body), Kind: gate.Script, Page: r.page}
}

// forward sends a request to the application, unguarded.
func (r *run) forward(req *gate.Request) *gate.Response {
	out, err := http.NewRequestWithContext(context.Background(), req.Method, req.URL.String(), bytes.NewReader(req.Body))
	require.NoError(r.site.t, err)
	out.Header = req.Header
	resp, err := r.browser.RoundTrip(out)
	if err != nil {
		return nil
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	require.NoError(r.site.t, err)
	return &gate.Response{Status: resp.StatusCode, Header: resp.Header, Body: body}
}

// do plays the bridge's part for one request.
func (r *run) do(req *gate.Request) gate.Verdict {
	v := r.Judge(context.Background(), req)
	if v.Action == gate.Send {
		if resp := r.forward(req); v.Done != nil {
			v.Done(resp)
		}
	}
	return v
}

func (r *run) open(path string) *run {
	req := r.request("GET", path, "", "")
	req.Kind = gate.Navigation
	r.sent(r.do(req))
	r.page = req.URL.String()
	return r
}

func (r *run) post(path, form string) gate.Verdict {
	return r.do(r.request("POST", path, "application/x-www-form-urlencoded", form))
}

func (r *run) json(method, path, body string) gate.Verdict {
	return r.do(r.request(method, path, "application/json", body))
}

func (r *run) sent(v gate.Verdict) {
	r.site.t.Helper()
	require.Equal(r.site.t, gate.Send, v.Action, v.Reason)
}

// refused checks that the request failed the test, and that no write at all arrived.
func (r *run) refused(v gate.Verdict, reason string) {
	r.site.t.Helper()
	require.Equal(r.site.t, gate.Refuse, v.Action)
	require.Contains(r.site.t, v.Reason, reason)
	_, err := r.end()
	require.ErrorContains(r.site.t, err, reason)
	require.Empty(r.site.t, r.site.writes())
}

func (r *run) end() (*sandbox.Evidence, error) {
	defer r.lease.Release()
	return r.End(context.Background(), guard.Outcome{})
}

func (r *run) restored() *sandbox.Evidence {
	r.site.t.Helper()
	e, err := r.end()
	require.NoError(r.site.t, err)
	require.Equal(r.site.t, sandbox.RecoveryRestored, e.Recovery.State)
	require.Empty(r.site.t, r.site.pending())
	return e
}

// reported checks that the test fails with these words, and that its leftovers stay listed. It discards them.
func (r *run) reported(words ...string) *sandbox.Evidence {
	r.site.t.Helper()
	e, err := r.end()
	for _, word := range words {
		require.ErrorContains(r.site.t, err, word)
	}
	require.ErrorContains(r.site.t, err, "not restored")
	require.Equal(r.site.t, sandbox.RecoveryUnrestored, e.Recovery.State)
	require.Len(r.site.t, r.site.pending()[0].Leftovers, len(e.Recovery.Leftovers))
	require.NoError(r.site.t, r.site.sandbox.Discard(context.Background(), e.Recovery.Journal))
	return e
}

type object = map[string]any

func parse(text string) (o object) {
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		panic(err)
	}
	return o
}

func body(r *http.Request) (o object) {
	_ = json.NewDecoder(r.Body).Decode(&o)
	return o
}

func reply(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

func text(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func page(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "text/html")
	_, _ = fmt.Fprintf(w, format, args...)
}

// resource serves a JSON object that PATCH merges into and PUT replaces.
func (s *site) resource(path, initial string) object {
	o := parse(initial)
	s.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			for key := range o {
				if key != "id" {
					delete(o, key)
				}
			}
		}
		for key, value := range body(r) {
			if o[key] = value; value == nil {
				delete(o, key)
			}
		}
		reply(w, http.StatusOK, o)
	})
	return o
}

// collection serves a list that POST adds to, and its members.
func (s *site) collection(path string, initial ...string) map[string]object {
	items, next := map[string]object{}, 0
	add := func(o object) object {
		next++
		o["id"], items[fmt.Sprint(next)] = next, o
		return o
	}
	for _, item := range initial {
		add(parse(item))
	}
	s.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		list := []object{}
		for id := range next + 1 {
			if o := items[fmt.Sprint(id)]; o != nil {
				list = append(list, o)
			}
		}
		reply(w, http.StatusOK, object{"items": list, "total": len(list)})
	})
	s.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { reply(w, http.StatusCreated, add(body(r))) })
	s.HandleFunc(path+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		o := items[r.PathValue("id")]
		switch {
		case o == nil:
			http.NotFound(w, r)
		case r.Method == http.MethodDelete:
			delete(items, r.PathValue("id"))
		default:
			for key, value := range body(r) {
				o[key] = value
			}
			reply(w, http.StatusOK, o)
		}
	})
	return items
}

// endings runs a test twice. Its second argument rolls back: once as a test ends, and once after a crash.
func endings(t *testing.T, test func(t *testing.T, restore func(*run))) {
	t.Run("end", func(t *testing.T) { test(t, func(r *run) { r.restored() }) })
	t.Run("crash", func(t *testing.T) {
		test(t, func(r *run) { require.NoError(t, r.recovered()) })
	})
}

// recovered kills the test, and returns what its recovery says.
func (r *run) recovered() error {
	r.Crash()
	_, err := r.site.sandbox.Recover(context.Background(), r.site.pending()[0].ID, r.browser)
	return err
}

// submit sends a form as the browser itself does.
func (r *run) submit(path, form string) gate.Verdict {
	req := r.request("POST", path, "application/x-www-form-urlencoded", form)
	req.Kind = gate.Navigation
	return r.do(req)
}
