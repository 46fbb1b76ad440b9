// Package webapp is the place for data as the application's own forms and API show it, and for records that are defined
// in Go. It reads an object before each write, journals it, and has undoers put it back.
package webapp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/payload"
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

// Rollback undoes one test's writes.
type Rollback struct {
	*undo.Client
	Writes []*undo.Write
	Mode   Mode
	// Allowed is asked before each undo is sent, and Identify when a login page could explain what was served.
	// An error from either ends the rollback.
	Allowed  func(context.Context, *undo.Write) error
	Identify func(context.Context) error
	// Undoing is told before a write's first undo is sent, and Restored of a write that needs no more work.
	Undoing, Restored func(context.Context, *undo.Write)

	attempts  []*attempt // newest write first
	byNumber  map[int]*undo.Write
	bySubject map[string][]*stepUndo
	// renamers has, for each URL that a write gave its object, the oldest such write that has been undone.
	renamers map[string]*undo.Write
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
	pending, blocked := map[*undo.Write]error{}, map[payload.ObjectID]error{}
	b.byNumber, b.bySubject = map[int]*undo.Write{}, map[string][]*stepUndo{}
	b.renamers = map[string]*undo.Write{}
	for _, w := range b.Writes {
		b.byNumber[w.N] = w
	}
	delete(b.byNumber, 0) // the Owner of a write that has none
	// A write that lands late may carry the values of older ones, whose undos it then reverses.
	allRestored, landed := true, map[payload.ObjectID]bool{}
	for _, w := range slices.Backward(b.Writes) {
		if landed[w.Lock] && w.Restored() && w.Lock != (payload.ObjectID{}) && w.Step(undo.Form, undo.Document) != nil {
			w.Finished = nil
		}
		if owner := b.byNumber[w.Owner]; !b.Mode.Due(w) || owner != nil && owner.Result != nil && owner.Result.Deleted {
			continue
		}
		// An older write to the same object must wait, or it would see a conflict.
		err := cmp.Or(b.halted, blocked[w.Lock])
		a := newAttempt(b, w)
		if err == nil {
			err = a.run(ctx)
		}
		if err != nil {
			if pending[w] = err; w.Lock != (payload.ObjectID{}) {
				blocked[w.Lock] = err
			}
			continue
		}
		if a.earlier != nil && a.earlier.Awaits == undo.ATrace && (a.traced || a.mayRepeatOlder()) {
			landed[w.Lock] = true
		}
		b.attempts = append(b.attempts, a)
		if renamed := w.Renamed(w.Target()).String(); renamed != w.URL {
			b.renamers[renamed] = w
		}
		for _, t := range a.steps {
			b.bySubject[t.subject] = append(b.bySubject[t.subject], t)
		}
		w.Finished = a.finished()
		// While a newer write is open, a later rollback may need this one's word on their values.
		if allRestored = allRestored && w.Restored(); allRestored && w != b.Writes[0] {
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

// settleOwned gives the edits of an object that the test made the judge's verdict on that object, once it is gone.
// Those that were not undone themselves, since the test deleted it, get that verdict in any case.
func (b *Rollback) settleOwned(pending map[*undo.Write]error) {
	for _, w := range b.Writes {
		owner := b.byNumber[w.Owner]
		skipped := w.Finished == nil && pending[w] == nil
		switch {
		case owner == nil:
		case owner.Restored(), skipped && owner.Finished != nil:
			w.Finished = &undo.Finished{Leftovers: owner.Finished.Leftovers}
			delete(pending, w)
		case skipped:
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

// stepsOf returns the steps of a subject that have been run, newest write first.
func (b *Rollback) stepsOf(subject string) []*stepUndo {
	return slices.DeleteFunc(slices.Clone(b.bySubject[subject]), func(t *stepUndo) bool { return len(t.reads) == 0 })
}
