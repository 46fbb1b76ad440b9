package sandbox

import (
	"regexp"
	"slices"

	"github.com/loaner/loaner/sandbox/backstage"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/rows"
)

// A page's WebSocket message cannot wait for a verdict. So the browser is told beforehand which sockets a test may
// write on, and the guard hears of it afterwards.

func init() {
	backstage.WritingSockets = func(box, scope any) (write, risky []string) {
		return box.(*Sandbox).writingSockets(scope.(Scope))
	}
}

func (s *Sandbox) writingSockets(scope Scope) (write, risky []string) {
	if !s.hasAnyWrite() || scope.Level < ControlledWrite || !slices.Contains(scope.Records, rows.AnyWrite) {
		return nil, nil
	}
	return s.appSockets(), s.socketExprs(s.app.Risky.All)
}

// sentMessage reports whether the finding is a message that the browser has let go, and notes it if so.
func (g *Guard) sentMessage(f classify.Finding) bool {
	if f.Raw.Kind != Socket || !g.terms.AllowsAny() {
		return false
	}
	_, risky := g.sandbox.writingSockets(g.scope)
	matches := func(expr string) bool { return regexp.MustCompile(expr).MatchString(f.Raw.URL.String()) }
	if slices.ContainsFunc(risky, matches) {
		return false
	}
	g.rows.messaged.Store(true)
	g.Note("sent messages: " + f.Request.String())
	return true
}
