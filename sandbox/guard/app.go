package guard

import (
	"net/http"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/learn"
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// Origins returns the application's origins, the base URL's first. They may hold a "*".
func (s *Sandbox) Origins() []string {
	origins := make([]string, len(s.Rules.Origins))
	for i, origin := range s.Rules.Origins {
		origins[i] = origin.String()
	}
	return origins
}

// Sockets returns the WebSockets that may connect, as regular expressions over a whole ws:// or wss:// URL that are
// valid in Go and in JavaScript.
func (s *Sandbox) Sockets() (exprs []string) {
	for _, origin := range s.Rules.Origins {
		exprs = append(exprs, "^"+origin.SocketExpr()+"(?:[/?].*)?$")
	}
	for _, p := range s.Pass.All {
		if p.Verb == policy.VerbSocket || p.Verb == http.MethodGet || p.Verb == "*" {
			exprs = append(exprs, p.SocketExprs(s.Rules.Origins, s.BasePath)...)
		}
	}
	return exprs
}

// Harmless reports whether a read-only test could send the request. It does no I/O.
func (s *Sandbox) Harmless(r *gate.Request) bool { return s.Classify(r, nil).Harmless() }

// DropPatterns returns, for a request that a page sent by itself, patterns that hold back its operations and as little
// else as can be.
func (s *Sandbox) DropPatterns(r *gate.Request) (lines []string) {
	for _, p := range s.Classify(r, nil).Parts {
		if line, named := learn.ByName(p.Request, s.App); named {
			lines = append(lines, line.Name)
		} else {
			lines = append(lines, learn.Narrowest(p.Request, s.App)[0])
		}
	}
	return lines
}
