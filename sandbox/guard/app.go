package guard

import (
	"net/http"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/learn"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/rows"
)

// Origins returns the application's origins, the base URL's first. They may hold a "*".
func (s *Sandbox) Origins() []string {
	origins := make([]string, len(s.Rules.Origins))
	for i, origin := range s.Rules.Origins {
		origins[i] = origin.String()
	}
	return origins
}

// Sockets returns regular expressions over a whole ws:// or wss:// URL, valid
// in Go and in JavaScript: the sockets that may connect, those whose messages
// pass, and those whose messages are dropped.
func (s *Sandbox) Sockets() (connect, pass, drop []string) {
	pass = s.socketExprs(s.Pass.All)
	return append(s.appSockets(), pass...), pass, s.socketExprs(s.Drop.All)
}

func (s *Sandbox) appSockets() (exprs []string) {
	for _, origin := range s.Rules.Origins {
		exprs = append(exprs, "^"+origin.SocketExpr()+"(?:[/?].*)?$")
	}
	return exprs
}

func (s *Sandbox) socketExprs(patterns []*pattern.Pattern) (exprs []string) {
	for _, p := range patterns {
		if p.Verb == policy.VerbSocket || p.Verb == http.MethodGet || p.Verb == "*" {
			exprs = append(exprs, p.SocketExprs(s.Rules.Origins, s.BasePath)...)
		}
	}
	return exprs
}

// Harmless reports whether a read-only test could send the request. It does no I/O.
func (s *Sandbox) Harmless(r *gate.Request) bool { return s.Classify(r, nil).Harmless() }

// WritingSockets returns the sockets whose messages a scope's test may send, and those among them that are risky.
func (s *Sandbox) WritingSockets(scope Scope) (write, risky []string) {
	if !s.HasAnyWrite() || scope.Level < ControlledWrite || !slices.Contains(scope.Records, rows.AnyWrite) {
		return nil, nil
	}
	return s.appSockets(), s.socketExprs(s.Risky.All)
}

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
