package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/identity"
)

// These bound the reads for a test's suggestions, and for those of a run whose purpose they are.
const (
	suggestWait = 20 * time.Second
	learnWait   = 3 * time.Minute
)

// End finishes the test, whose pages must have been stopped. It waits for
// writes in flight, checks the identity, undoes the writes newest first, reads
// them back, writes the evidence and frees the objects, but not the Lease.
//
// The error tells of every refusal, stop, incident and value that is not back.
// A second call returns the same as the first.
func (g *Guard) End(ctx context.Context, outcome Outcome) (*Evidence, error) {
	g.end.Do(func() { g.final, g.endErr = g.finish(ctx, outcome) })
	return g.final, g.endErr
}

func (g *Guard) finish(ctx context.Context, outcome Outcome) (*Evidence, error) {
	g.log.End()
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	g.ledger.awaitAnswers(ctx)
	g.desk.Close()

	state := g.log.State()
	suggestions := g.suggestions(ctx, state)
	r := &reversal{reads: g.reads, identify: g.checkIdentity, held: holding(g.lease, g.objects), note: g.Note}
	recovery, writes := g.ledger.rollBack(ctx, r, g.scope.KeepOnFailure && (state.Failed || outcome.Failed))
	for _, w := range r.writes {
		if !w.Restored() || len(w.Finished.Excuses) > 0 {
			g.masker.Learn(w.Values)
		}
	}
	rows := g.endCapture(ctx, g.scope.KeepOnFailure && (state.Failed || outcome.Failed))
	g.renaming.End()
	g.objects.Release()
	if mismatch, ok := errors.AsType[*identity.Mismatch](r.cause); ok {
		g.Stop(StopIdentity, "the identity changed before the rollback: "+mismatch.Error())
	}

	e := g.log.Evidence()
	e.Writes, e.Approvals = append(e.Writes, writes...), g.desk.Answers()
	e.Recovery, e.Suggestions = recovery, suggestions
	e.Screenshot, e.Trace = outcome.Screenshot, outcome.Trace
	g.tellRows(e, rows)
	evidence.Scrub(e, g.masker)
	err := evidence.Problems(e)
	switch {
	case err != nil || outcome.Failed:
		e.Result = ResultFailed
	case outcome.Skipped:
		e.Result = ResultSkipped
	}
	return e, errors.Join(err, r.closeErr, evidence.Save(e, g.lease.state.Home))
}

// suggestions turns the missed requests into lines of policy. None of them was
// sent, so a snapshot now shows what it would have changed.
func (g *Guard) suggestions(ctx context.Context, state evidence.State) []Suggestion {
	if !g.scope.Learn && !state.Failed {
		return nil
	}
	wait := suggestWait
	if g.scope.Learn {
		wait = learnWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if state.Stopped {
		cancel() // after a stop, nothing is read either
	}
	return g.missed.Suggestions(ctx)
}
