package webapp

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// The undo of one step may disturb another, so they are gone over up to so many times.
const maxPasses = 3

// attempt is one go at undoing one write.
type attempt struct {
	*Rollback
	write *undo.Write
	// earlier is what a rollback before this one made of the write, or nil.
	earlier *undo.Finished
	steps   []*stepUndo

	traced bool // a read showed that the write took effect
	// doubts are the things that the write may have done, and no read shows.
	doubts []undo.Leftover
	awaits undo.Awaited
}

func newAttempt(b *Rollback, w *undo.Write) *attempt {
	a := &attempt{Rollback: b, write: w, earlier: w.Finished}
	for i, step := range w.Steps {
		job := &undo.Job{Client: b.Client, Write: w, Step: step, Recovering: b.Mode != ByTest}
		a.steps = append(a.steps, &stepUndo{attempt: a, job: job, index: i, subject: step.Subject(w)})
	}
	return a
}

// run returns an error only for a reason that may pass.
func (a *attempt) run(ctx context.Context) error {
	err := a.awaitTrace(ctx)
	if err == nil {
		err = a.settle(ctx)
	}
	return a.checked(ctx, err)
}

func (a *attempt) settle(ctx context.Context) error {
	for pass := range maxPasses + 1 {
		for _, t := range a.steps {
			if pass > 0 && !t.stale() {
				continue
			}
			// The last pass only reads, so that every verdict is on a read after the last undo.
			if err := t.settle(ctx, pass < maxPasses); err != nil {
				return err
			}
		}
	}
	return nil
}

// checked holds back a verdict against the write, unless the right account is still logged in.
func (a *attempt) checked(ctx context.Context, err error) error {
	if errors.Is(err, undo.ErrLoggedOut) || err == nil && len(a.finished().Leftovers) > 0 {
		err = cmp.Or(a.doubtLogin(ctx), err)
	}
	return err
}

// recheck reads again after the undos of older writes, which may have repeated a side effect.
func (a *attempt) recheck(ctx context.Context) error {
	if a.renamedBack() {
		return nil
	}
	changed := false
	for _, t := range a.steps {
		if !t.stale() || !t.verdict.Restored() || t.job.Step.Creates() {
			continue
		}
		if same := a.stepsOf(t.subject); same[len(same)-1] != t {
			continue // an older write has read it since
		}
		if a.halted != nil {
			return a.halted
		}
		changed = true
		if err := t.recheck(ctx); err != nil {
			return a.checked(ctx, err)
		}
	}
	if !changed {
		return nil
	}
	return a.checked(ctx, nil)
}

// renamedBack reports whether an older write gave the object the name that this one knows it by.
// That write has read it last, under its first name.
func (a *attempt) renamedBack() bool {
	older := a.renamers[a.write.URL]
	return older != nil && older.N < a.write.N
}

// finished collects the judge's verdicts.
func (a *attempt) finished() *undo.Finished {
	f := &undo.Finished{Awaits: a.awaits}
	var verdicts []judge.Verdict
	for _, t := range a.steps {
		verdicts = append(verdicts, t.lastVerdict())
		left, excuses := t.report(verdicts[len(verdicts)-1])
		if f.Leftovers, f.Excuses = append(f.Leftovers, left...), append(f.Excuses, excuses...); t.verdict.Restored() {
			f.ReadBack = append(f.ReadBack, t.subject)
		} else if t.unreadable != nil && f.Awaits == "" && !a.overdue() {
			f.Awaits = undo.ARead
		}
	}
	f.Leftovers = append(f.Leftovers, a.doubts...)
	if len(a.steps) == 0 {
		f.Leftovers = a.write.Leftovers(cmp.Or(a.write.Blind, "its journal does not say how to undo it"))
	}
	f.Leftovers = slices.CompactFunc(f.Leftovers, func(a, b undo.Leftover) bool { return a == b })
	return f.Judged(judge.All(verdicts...))
}
