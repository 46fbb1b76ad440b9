// Package rollback runs the undoers of a test's writes, and asks the judge what came of it.
package rollback

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Mode says who rolls back.
type Mode int

// The modes.
const (
	// ByTest is the test that made the writes.
	ByTest Mode = iota
	// ByNextTest finishes a journal, and looks again at the writes that await something.
	ByNextTest
	// ByPerson also tries every leftover again.
	ByPerson
)

// Patience is how long later tests look for a write that has not shown up, or could not be read.
const Patience = 10 * time.Minute

// Rollback undoes one test's writes.
type Rollback struct {
	*undo.Client
	Writes []*undo.Write
	Mode   Mode
	// Grace is how long after its answer a write or an undo may still take effect.
	Grace time.Duration
	// Allowed is asked before each undo is sent, and Identify when a login page could explain what was served.
	// An error from either ends the rollback.
	Allowed, Identify func(context.Context) error
	// Undoing is told before a write's first undo is sent, and Restored of a write that needs no more work.
	Undoing, Restored func(context.Context, *undo.Write)

	attempts []*attempt // newest write first
	sends    int
	sentAt   time.Time
	halted   error
}

// Due reports whether a rollback in this mode has work to do on a write.
func (m Mode) Due(w *undo.Write) bool {
	return w.Finished == nil || !w.Restored() && (m == ByPerson || w.Finished.Awaits != "")
}

// Run undoes the writes, newest first, and sets Finished on those that have been judged.
// It returns what kept it from finishing each of the others.
func (b *Rollback) Run(ctx context.Context) map[*undo.Write]error {
	pending, blocked := map[*undo.Write]error{}, map[object.ID]error{}
	for _, w := range slices.Backward(b.Writes) {
		if owner := b.ownerOf(w); !b.Mode.Due(w) || owner != nil && owner.Result != nil && owner.Result.Deleted {
			continue
		}
		// An older write to the same object must wait, or it would see a conflict.
		err := cmp.Or(b.halted, blocked[w.Lock])
		a := newAttempt(b, w)
		if err == nil {
			err = a.run(ctx)
		}
		if err != nil {
			if pending[w] = err; w.Lock != (object.ID{}) {
				blocked[w.Lock] = err
			}
			continue
		}
		b.attempts = append(b.attempts, a)
		w.Finished = a.finished()
		// While a newer write is open, a later rollback may need this one's word on their values.
		if w != b.Writes[0] && !slices.ContainsFunc(b.attempts, func(a *attempt) bool { return !a.write.Restored() }) {
			b.Restored(ctx, w)
		}
	}
	for _, a := range b.attempts {
		if err := a.recheck(ctx); err != nil {
			pending[a.write], a.write.Finished = err, nil
		}
	}
	for _, a := range b.attempts {
		if pending[a.write] == nil {
			a.write.Finished = a.finished()
		}
	}
	b.settleOwned(pending)
	return pending
}

func (b *Rollback) ownerOf(w *undo.Write) *undo.Write {
	i := slices.IndexFunc(b.Writes, func(owner *undo.Write) bool { return owner.N == w.Owner })
	if i >= 0 && w.Owner != 0 {
		return b.Writes[i]
	}
	return nil
}

// settleOwned gives the edits of an object that the test made the verdict on that object, once it is gone.
func (b *Rollback) settleOwned(pending map[*undo.Write]error) {
	for _, w := range b.Writes {
		switch owner := b.ownerOf(w); {
		case owner == nil:
		case owner.Restored(), owner.Finished != nil && w.Finished == nil && pending[w] == nil:
			w.Finished = &undo.Finished{}
			delete(pending, w)
		case w.Finished == nil && pending[w] == nil:
			pending[w] = errors.Join(pending[owner])
		}
	}
}

// doubtLogin checks the identity: a login page, served in place of a record, looks like a record that is gone.
func (b *Rollback) doubtLogin(ctx context.Context) error {
	if b.halted == nil {
		b.halted = b.Identify(ctx)
	}
	return b.halted
}

// trialsOf returns the trials of a subject that have been run, newest write first.
func (b *Rollback) trialsOf(subject string) (trials []*trial) {
	for _, a := range b.attempts {
		for _, t := range a.trials {
			if t.subject == subject && len(t.reads) > 0 {
				trials = append(trials, t)
			}
		}
	}
	return trials
}
