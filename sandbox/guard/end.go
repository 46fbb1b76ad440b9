package guard

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/served"
)

// End finishes the test, whose pages must have been stopped. It waits for
// writes in flight, checks the identity, undoes the writes newest first, reads
// them back, writes the evidence and frees the objects, but not the Lease.
//
// The error tells of every refusal, stop, incident and value that is not back.
// A second call returns the same as the first.
func (g *Guard) End(ctx context.Context, outcome Outcome) (*sandbox.Evidence, error) {
	g.end.Do(func() { g.final, g.endErr = g.finish(ctx, outcome) })
	return g.final, g.endErr
}

func (g *Guard) keeps(o Outcome) bool {
	return o.Keep || g.scope.KeepOnFailure && (g.loan.Log.State().Failed || o.Failed)
}

func (g *Guard) finish(ctx context.Context, outcome Outcome) (*sandbox.Evidence, error) {
	l, p := g.loan, g.pipeline
	l.Log.End()
	defer p.pause(ctx)()
	p.desk.Close()
	found := new(place.Result)
	found.Screenshot, found.Trace, found.Suggestions = outcome.Screenshot, outcome.Trace, g.observer.suggestions(ctx)
	keep := g.keeps(outcome)
	if p.served.Back(0); !keep && p.served.Due() { // the application is asked while no other test can write
		p.rollBack(ctx, make([]place.Mark, len(p.places)), found)
	}
	closeErr := closeAll(ctx, p.places, keep, found)
	if outcome.Keep && !outcome.Failed && found.Recovery.State == sandbox.RecoveryKept {
		found.Recovery.Leftovers = nil // they are meant to stay
	}
	served.Then(ctx, l, found)
	p.served.Close()
	l.Renaming.End()
	found.Writes, found.Approvals = l.Traffic.Since(0), p.desk.Answers()
	e, err := l.Conclude(&found.Evidence)
	outcome.judge(e, err)
	return e, errors.Join(err, closeErr, evidence.Save(e, l.State.Home))
}

// judge sets the evidence's result. err is what Loaner holds against the test.
func (o Outcome) judge(e *sandbox.Evidence, err error) {
	switch {
	case err != nil || o.Failed:
		e.Result = sandbox.ResultFailed
	case o.Skipped:
		e.Result = sandbox.ResultSkipped
	}
}

func closeAll(ctx context.Context, places []place.Place, keep bool, found *place.Result) (err error) {
	for _, p := range places {
		err = errors.Join(err, p.Close(ctx, keep, found))
	}
	return err
}

// pause holds new writes back until resume, and waits for those in flight.
func (p *pipeline) pause(ctx context.Context) (resume func()) {
	_ = p.Traffic.TakeTurn(context.WithoutCancel(ctx)) // which never fails
	p.Traffic.AwaitAnswers(ctx)
	return p.Traffic.EndTurn
}

// Mark is a point in a loan that its data can go back to.
type Mark struct {
	places         []place.Mark
	writes, served int
}

// Mark waits for the writes so far to take effect, and returns the point that they have reached.
func (g *Guard) Mark(ctx context.Context) (Mark, error) {
	defer g.pipeline.pause(ctx)()
	mark := Mark{writes: g.loan.Traffic.Count(), served: g.pipeline.served.Mark()}
	for _, p := range g.pipeline.places {
		reached, err := p.Mark(ctx)
		if err != nil {
			return Mark{}, err
		}
		mark.places = append(mark.places, reached)
	}
	return mark, nil
}

// RollBack undoes what was written since a mark, and reads it back. The loan goes on, and End tries again what is not
// back. The evidence has those writes alone, and the error tells of their leftovers.
func (g *Guard) RollBack(ctx context.Context, to Mark) (*sandbox.Evidence, error) {
	defer g.pipeline.pause(ctx)()
	if g.loan.Log.State().Ended {
		return nil, place.ErrHalted
	}
	found := new(place.Result)
	g.pipeline.served.Back(to.served)
	g.pipeline.rollBack(ctx, to.places, found)
	e := &sandbox.Evidence{Writes: g.loan.Traffic.Since(to.writes)}
	e.Add(&found.Evidence)
	evidence.Scrub(e, g.loan.Masker)
	return e, evidence.Problems(e)
}

// rollBack takes every place back to its mark, and then asks the application.
func (p *pipeline) rollBack(ctx context.Context, to []place.Mark, found *place.Result) {
	all := func(into *place.Result) {
		for i, each := range p.places {
			each.RollBack(ctx, to[i], into)
		}
	}
	p.served.BeforeUndo(ctx)
	all(found)
	p.served.AfterUndo(ctx, found, served.Repair{Transport: repairs{p}, RollBack: func() {
		again := new(place.Result)
		all(again) // these rows and files are the repair's, and no news unless they are not back
		found.Recovery.Add(evidence.Recovery{
			State: again.Recovery.State, Journal: again.Recovery.Journal, Leftovers: again.Recovery.Leftovers,
		})
		found.Changed = found.Changed || again.Changed
	}})
}

// repairs sends Loaner's own writes, which the places must hear of as they do of a test's.
type repairs struct{ *pipeline }

func (r repairs) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return r.Browser.RoundTrip(req)
	}
	ctx := req.Context()
	w := &place.Write{Sent: new(place.Sent)}
	w.Finding = r.Rules.Classify(&gate.Request{Method: req.Method, URL: req.URL, Header: http.Header{}}, nil)
	listeners, err := r.note(ctx, w)
	var resp *http.Response
	if err = cmp.Or(err, r.Lease.Check(ctx)); err == nil {
		resp, err = r.Browser.RoundTrip(req)
	}
	if w.Sent.Listen(listeners); err != nil {
		w.Sent.Answer(ctx, nil)
	} else {
		w.Sent.Answer(ctx, &gate.Response{Status: resp.StatusCode, Header: resp.Header})
	}
	return resp, err
}
