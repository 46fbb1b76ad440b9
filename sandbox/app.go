package sandbox

import (
	"net/http"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// URL resolves a path against the base URL. Where that has a path of its own,
// the given one may include it or not.
func (s *Sandbox) URL(path string) string {
	if path == "" {
		return strings.TrimSpace(s.policy.BaseURL)
	}
	if u, err := s.app.Resolve(path); err == nil {
		return u.String()
	}
	return path
}

// App returns the base URL in the normal form by which journals, leases and evidence name the application.
func (s *Sandbox) App() string { return s.app.Name }

// Origins returns the application's origins, the base URL's first. They may hold a "*".
func (s *Sandbox) Origins() []string {
	origins := make([]string, len(s.app.Origins))
	for i, origin := range s.app.Origins {
		origins[i] = origin.String()
	}
	return origins
}

// Sockets returns regular expressions over a whole ws:// or wss:// URL, valid
// in Go and in JavaScript: the sockets that may connect, those whose messages
// pass, and those whose messages are dropped.
func (s *Sandbox) Sockets() (connect, pass, drop []string) {
	pass = s.socketExprs(s.app.Pass.All)
	return append(s.appSockets(), pass...), pass, s.socketExprs(s.app.Drop.All)
}

func (s *Sandbox) appSockets() (exprs []string) {
	for _, origin := range s.app.Origins {
		exprs = append(exprs, "^"+origin.SocketExpr()+"(?:[/?].*)?$")
	}
	return exprs
}

func (s *Sandbox) socketExprs(patterns []*pattern.Pattern) (exprs []string) {
	for _, p := range patterns {
		if p.Verb == classify.VerbSocket || p.Verb == http.MethodGet || p.Verb == "*" {
			exprs = append(exprs, p.SocketExprs(s.app.Origins, s.app.BasePath)...)
		}
	}
	return exprs
}

// Harmless reports whether a read-only test could send the request. It does no I/O.
func (s *Sandbox) Harmless(r *Request) bool { return s.app.Classify(r, nil).Harmless() }
