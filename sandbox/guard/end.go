package guard

import (
	"context"
	"errors"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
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

func (g *Guard) finish(ctx context.Context, outcome Outcome) (*sandbox.Evidence, error) {
	l, p := g.loan, g.pipeline
	l.Log.End()
	defer p.pause(ctx)()
	p.desk.Close()
	found := &sandbox.Evidence{
		Screenshot: outcome.Screenshot, Trace: outcome.Trace, Suggestions: g.observer.suggestions(ctx),
	}
	closeErr := closeAll(ctx, p.places, g.scope.KeepOnFailure && (l.Log.State().Failed || outcome.Failed), found)
	l.Renaming.End()
	found.Writes, found.Approvals = l.Traffic.Since(0), p.desk.Answers()
	e, err := l.Conclude(found)
	switch {
	case err != nil || outcome.Failed:
		e.Result = sandbox.ResultFailed
	case outcome.Skipped:
		e.Result = sandbox.ResultSkipped
	}
	return e, errors.Join(err, closeErr, evidence.Save(e, l.State.Home))
}

func closeAll(ctx context.Context, places []place.Place, keep bool, found *sandbox.Evidence) (err error) {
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
	places []place.Mark
	writes int
}

// Mark waits for the writes so far to take effect, and returns the point that they have reached.
func (g *Guard) Mark(ctx context.Context) (Mark, error) {
	defer g.pipeline.pause(ctx)()
	mark := Mark{writes: g.loan.Traffic.Count()}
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
	found := &sandbox.Evidence{Recovery: sandbox.Recovery{State: sandbox.RecoveryNone}}
	for i, p := range g.pipeline.places {
		p.RollBack(ctx, to.places[i], found)
	}
	found.Writes = g.loan.Traffic.Since(to.writes)
	evidence.Scrub(found, g.loan.Masker)
	return found, evidence.Problems(found)
}
