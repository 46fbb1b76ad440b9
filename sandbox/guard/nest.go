package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/rows"
)

// ErrWider means that a test asks for more than the loan around it was prepared for.
var ErrWider = errors.New("it may write what the set-up around it may not")

// Nested guards a test inside a longer loan. It has its own limits and evidence, and begins with the loan's data.
// Until it ends, it must judge all of the loan's requests.
type Nested struct {
	*Guard
	mark   Mark
	stays  bool
	resume func()
}

// Nest starts guarding a test inside g, one at a time. If its data stays, that is undone with g's.
func (s *Sandbox) Nest(ctx context.Context, g *Guard, scope Scope, stays bool) (*Nested, error) {
	scope = scope.withDefaults()
	own, err := s.newLoan(g.loan.State, g.loan.Browser, g.loan.Account, scope)
	if err != nil {
		return nil, err
	}
	if !g.covers(own, scope) {
		return nil, ErrWider
	}
	if state := g.loan.Log.State(); state.Failed || state.Ended {
		return nil, fmt.Errorf("the loan of %s has been stopped", g.scope.Test)
	}
	stays = stays || scope.Teach != "" // a demonstration is put back by hand, as a whole
	n := &Nested{Guard: &Guard{scope: scope, loan: g.loan, observer: g.observer, pipeline: g.pipeline}, stays: stays}
	if !stays {
		if n.mark, err = g.Mark(ctx); err != nil {
			return nil, err
		}
	}
	p := g.pipeline
	defer p.pause(ctx)()
	n.mark.writes = g.loan.Traffic.Count()
	terms, budget, resumeLog := p.terms, p.budget, g.loan.Log.Nest(*own.Log.Evidence())
	n.resume = resumeLog
	if g.loan.Writes { // otherwise every write is refused without the turn, which guards these
		p.terms.ReadOnly, p.terms.Records = !own.Writes, scope.Records
		p.budget = permit.Budget{MaxObjects: scope.Objects, MaxWrites: scope.Writes}
		n.resume = func() {
			p.terms.ReadOnly, p.terms.Records, p.budget = terms.ReadOnly, terms.Records, budget
			resumeLog()
		}
	}
	return n, nil
}

// covers reports whether g's lease and places serve for a scope.
func (g *Guard) covers(own *place.Loan, scope Scope) bool {
	unknown := func(r *record.Record) bool {
		return !slices.ContainsFunc(g.loan.Custom, func(has *record.Record) bool { return has.Name == r.Name })
	}
	anyWrite := func(s Scope) bool { return slices.Contains(s.Records, rows.AnyWrite) }
	return scope.Teach == g.scope.Teach && (!own.Writes || g.loan.Writes &&
		scope.Level <= max(g.scope.Level, ControlledWrite) &&
		(anyWrite(g.observer.scope) || !anyWrite(scope)) && !slices.ContainsFunc(own.Custom, unknown))
}

// End is [Guard.End], but it undoes only the test's own writes, and the loan goes on.
func (n *Nested) End(ctx context.Context, outcome Outcome) (*sandbox.Evidence, error) {
	l, p := n.loan, n.pipeline
	defer p.pause(ctx)()
	found := new(place.Result)
	found.Screenshot, found.Trace, found.Suggestions = outcome.Screenshot, outcome.Trace, n.observer.suggestions(ctx)
	keep := n.keeps(outcome)
	if !n.stays && !keep {
		p.served.Back(n.mark.served)
		p.rollBack(ctx, n.mark.places, found)
	}
	if found.Writes = l.Traffic.Since(n.mark.writes); (n.stays || keep) && len(found.Writes) > 0 {
		l.Log.Notice("the test's writes stay until its group ends")
	}
	e, err := l.Conclude(&found.Evidence)
	outcome.judge(e, err)
	n.resume()
	for _, stop := range e.Stops {
		if slices.Contains([]gate.StopKind{gate.StopPerson, gate.StopBrowser, gate.StopCaptcha}, stop.Kind) && !stop.Resumed {
			l.Log.Stop(stop.Kind, stop.Detail)
		}
	}
	return e, errors.Join(err, evidence.Save(e, l.State.Home))
}
