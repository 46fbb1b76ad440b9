// Package testsite is Ledgerly, a small real web application on SQLite for
// tests to run against. It has a password and TOTP login, CSRF protection,
// server-rendered forms, a JSON API, and actions that cannot be undone.
//
// The accounts qa-alice, qa-bob and qa-root (an admin) are for tests.
// The account real-rita stands for a colleague whom tests must leave alone.
package testsite

import (
	"cmp"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Every account has the same credentials. They protect nothing but sample data.
const (
	Password   = "correct-horse-9"
	TOTPSecret = "NRSWIZ3FOJWHSLLUMVZXILLTMVRXEZLU"
)

// Policy is a loaner.yaml for the site. It uses the variables of [Site.Env].
//
//go:embed loaner.yaml
var Policy string

// Options configures [Start]. The zero value is a fresh site in memory on a free port.
type Options struct {
	// Port is the port to listen on, always at 127.0.0.1.
	Port int
	// Database is a SQLite file, which is created and seeded if it is new.
	Database string
}

// Site is a running application.
type Site struct {
	// URL is the site's origin, such as http://127.0.0.1:43121.
	URL string

	db      *sql.DB
	closeDB func() error
	server  *http.Server
	cookie  string // named after the port, since browsers share cookies between ports

	mu          sync.Mutex
	requests    []Request
	interceptor Interceptor
}

// Request is a request that reached the site, whether or not the site accepted it.
type Request struct {
	Method string
	Path   string // with the query
}

func (r Request) String() string { return r.Method + " " + r.Path }

// An Interceptor stands in front of the application. It may watch, hold or
// answer a request, and calls app.ServeHTTP to let it through.
type Interceptor func(w http.ResponseWriter, r *http.Request, app http.Handler)

// Start serves the site until [Site.Close].
func Start(opts Options) (*Site, error) {
	db, closeDB, err := openDatabase(opts.Database)
	if err != nil {
		return nil, fmt.Errorf("testsite: cannot open the database %s: %w", cmp.Or(opts.Database, "in memory"), err)
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", opts.Port))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("testsite: %w (choose another port, or 0 for a free one)", err), closeDB())
	}
	s := &Site{
		URL:     "http://" + listener.Addr().String(),
		db:      db,
		closeDB: closeDB,
		cookie:  fmt.Sprintf("ledgerly_%d", listener.Addr().(*net.TCPAddr).Port),
	}
	s.server = &http.Server{Handler: s.observe(s.routes()), ReadHeaderTimeout: time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // returns when Close is called
	return s, nil
}

// Close stops the site and drops its connections.
func (s *Site) Close() error { return errors.Join(s.server.Close(), s.closeDB()) }

// Env returns the NAME=value pairs that [Policy] refers to.
func (s *Site) Env() []string {
	return []string{"APP_URL=" + s.URL, "QA_PASSWORD=" + Password, "QA_TOTP=" + TOTPSecret}
}

// DB returns the site's database; schema.sql describes it.
// Deleting from its sessions table expires logins.
func (s *Site) DB() *sql.DB { return s.db }

// Requests returns every request so far whose method is not GET or HEAD, except those to /login.
func (s *Site) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Intercept puts i in front of all later requests. Nil removes it.
func (s *Site) Intercept(i Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interceptor = i
}

func (s *Site) observe(app http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		if !reads(r) && r.URL.Path != "/login" && r.URL.Path != "/login/code" {
			s.requests = append(s.requests, Request{Method: r.Method, Path: r.URL.RequestURI()})
		}
		intercept := s.interceptor
		s.mu.Unlock()
		if intercept == nil {
			app.ServeHTTP(w, r)
			return
		}
		intercept(w, r, app)
	})
}

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }
