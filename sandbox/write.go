package sandbox

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// answerWait bounds the wait for a write in flight.
const answerWait = 15 * time.Second

// sentWrite is a write that was released.
type sentWrite struct {
	*undo.Write
	// approved says that a person let it go, and undoable that it is in the journal.
	approved, undoable bool
	shown              []Change

	once     sync.Once
	answered chan struct{}
}

// release journals the write and lets it go.
func (a *admission) release(ctx context.Context) (Verdict, error) {
	w := &sentWrite{Write: a.write, approved: a.risky, undoable: a.irreversible == "", answered: make(chan struct{})}
	w.N = len(a.writes) + 1
	changes := w.Changes()
	if !w.undoable {
		changes = undo.SentChanges(a.req)
	}
	w.shown = a.secrets.changes(slices.Concat(changes, w.Unread))
	if err := a.held(ctx, w.Lock); err != nil {
		return Verdict{}, err
	}
	owner, deletes, used := a.owner, undo.Deletes(a.req.Verb, a.req.URL), a.risky
	if owner != nil {
		owner.Result.Made, _ = undo.ObjectPath(a.req.URL)
		owner.Result.Edited = owner.Result.Edited || !deletes
		if err := a.record(ctx, undo.Entry{N: owner.N, Result: owner.Result}); err != nil {
			return Verdict{}, err
		}
	}
	if w.undoable {
		w.Aliases = a.aliases()
		if err := a.record(ctx, undo.Entry{Write: w.Write}); err != nil {
			return Verdict{}, err
		}
	}
	if verdict, halted := a.halted(); halted {
		if !w.undoable {
			return verdict, nil
		}
		return verdict, a.record(ctx, undo.Entry{N: w.N, Finished: &undo.Finished{}})
	}
	if !a.isHop() {
		a.spent++
	}
	a.writes = append(a.writes, w)
	a.sandbox.trackAliases(a.lease.Account, w.Write)
	return Verdict{Action: Send, Done: func(resp *Response) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWait)
		defer cancel()
		var deleted *sentWrite
		if deletes {
			deleted = owner
		}
		a.answer(ctx, w, resp, deleted)
		if used {
			a.closeApproval()
		}
	}}, nil
}

// answer records a write's outcome, once. deleted is the write whose object it set out to delete.
func (g *Guard) answer(ctx context.Context, w *sentWrite, resp *Response, deleted *sentWrite) {
	w.once.Do(func() {
		defer close(w.answered)
		var answer *undo.Answer
		if resp != nil {
			answer = &undo.Answer{Status: resp.Status, Header: resp.Header, Body: resp.Body}
		}
		w.Answered(ctx, g.sandbox.app, answer)
		var err error
		if w.undoable {
			err = g.record(ctx, undo.Entry{N: w.N, Result: w.Result})
		}
		if deleted != nil && w.Accepted() {
			deleted.Result.Deleted = true
			err = errors.Join(err, g.record(ctx, undo.Entry{N: deleted.N, Result: deleted.Result}))
		}
		if err != nil {
			g.Note(err.Error()) // recovery copes with an unknown outcome
		}
	})
}

// record appends to the test's journal, which it starts at the first write.
func (g *Guard) record(ctx context.Context, e undo.Entry) error {
	if g.journal == nil && e.Write == nil {
		return nil
	}
	if g.journal == nil {
		journal, err := g.lease.state.Create(ctx, store.Meta{App: g.sandbox.app.name, Account: g.lease.Account, Test: g.scope.Test})
		if err != nil {
			return err
		}
		g.journal = journal
	}
	return appendEntry(ctx, g.journal, e)
}

func appendEntry(ctx context.Context, journal store.Journal, e undo.Entry) error {
	data, err := e.Encode()
	if err != nil {
		return err
	}
	return journal.Append(ctx, data)
}

func (g *Guard) awaitAnswers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for _, w := range g.writes {
		select {
		case <-w.answered:
		case <-ctx.Done():
			g.answer(context.WithoutCancel(ctx), w, nil, nil)
		}
	}
}
