package webapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/gorecord"
)

// Recover takes the account's lease, and checks the application and the identity first. It is safe to repeat.
func (Journals) Recover(ctx context.Context, l *place.Loan, id string) (*evidence.Evidence, error) {
	pending, err := l.State.Pending(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pending, func(m store.Meta) bool { return m.ID == id })
	if i < 0 {
		if _, err = l.State.Peek(ctx, id); err == nil {
			err = store.ErrLive
		}
		return nil, fmt.Errorf("cannot recover %s: %w", id, err)
	}
	meta := pending[i]
	if meta.App != l.Rules.Name {
		return nil, fmt.Errorf("journal %s is for %s, and the policy for %s; use that application's policy",
			id, meta.App, l.Rules.Name)
	}
	if _, err := l.Rules.Accounts(meta.Account, ""); err != nil {
		return nil, err
	}
	l = l.RecoveryOf(meta.Test, meta.Account)
	if l.Lease, err = l.Taker().Account(ctx, []string{meta.Account}, true); err != nil {
		return nil, fmt.Errorf("cannot lease %s: %w", meta.Account, err)
	}
	defer l.Lease.Release()
	e, err := recoverJournal(ctx, l, meta, ByPerson)
	if e != nil {
		err = errors.Join(err, evidence.Save(e, l.State.Home))
	}
	return e, err
}

// recoverJournal takes the objects before the journal, so that they are never both dirty and free.
func recoverJournal(ctx context.Context, l *place.Loan, meta store.Meta, mode Mode) (*evidence.Evidence, error) {
	contents, err := peek(ctx, l.State, meta.ID)
	if err != nil {
		return nil, err
	}
	l.Renaming.Add(aliasesOf(contents.Writes))
	defer l.Renaming.End()
	r := &reversal{
		Loan: l, client: &undo.Client{App: l.Rules, Transport: l.Browser, Clock: l.Clock}, mode: mode,
		objects: l.Taker().Objects(func(context.Context, payload.ObjectID) error { return nil }),
	}
	defer r.objects.Release()
	if err := l.Identify(ctx); err != nil {
		return nil, fmt.Errorf("cannot recover %s: %w", meta.ID, err)
	}
	slices.SortFunc(contents.Writes, func(a, b *undo.Write) int {
		return cmp.Compare(a.Lock.String(), b.Lock.String())
	})
	for _, w := range contents.Writes {
		if mode.Due(w) && w.Lock != (payload.ObjectID{}) {
			if err := r.objects.Wait(ctx, w.Lock); err != nil {
				return nil, err
			}
		}
	}
	if err = r.adopt(ctx, meta.ID); err != nil {
		return nil, err
	}
	found := &evidence.Evidence{Recovery: r.finish(ctx, false)}
	for _, w := range r.writes {
		found.Writes = append(found.Writes, journaled(w, l.Masker))
	}
	e, err := l.Conclude(found)
	return e, errors.Join(err, r.closeErr)
}

// adopt takes over a journal, and gives its Go records their code.
func (r *reversal) adopt(ctx context.Context, id string) error {
	adopted, err := r.State.Adopt(ctx, id)
	if err != nil {
		return err
	}
	var contents journal.Contents
	key, keyErr := r.State.Key()
	entries, err := adopted.Entries(ctx)
	if err = errors.Join(err, keyErr); err == nil {
		contents, err = journal.Read(entries, key)
	}
	if err != nil {
		return errors.Join(err, adopted.Close())
	}
	for _, c := range r.Custom {
		gorecord.Supply(contents.Writes, c.Name, c.Custom)
	}
	r.journal, r.writes = newJournal(adopted, key, r.Rules), contents.Writes
	return nil
}

// Prepare recovers the account's journals, newest first. Reading tests
// share the account, so they look under a shared lock and recover under an
// exclusive one: none of them starts while another is still undoing.
func (p *Place) Prepare(ctx context.Context) error {
	st := p.State
	for _, exclusive := range []bool{p.Writes, true} {
		release := func() {}
		if !p.Writes {
			turn, err := p.Taker().Recovery(ctx, p.Account, exclusive)
			if err != nil {
				return err
			}
			release = turn.Release
		}
		pending, err := st.Pending(ctx)
		pending = slices.DeleteFunc(pending, func(m store.Meta) bool {
			if m.App != p.Rules.Name || m.Account != p.Account {
				return true
			}
			contents, _ := peek(ctx, st, m.ID) // recover reports the error
			return !isDue(contents)
		})
		if exclusive && err == nil {
			err = p.recoverAll(ctx, pending)
		}
		if release(); exclusive || err != nil || len(pending) == 0 {
			return err
		}
	}
	return nil
}

// recoverAll fails the test for what it finds first. What an earlier test has failed for is only looked at again.
func (p *Place) recoverAll(ctx context.Context, pending []store.Meta) error {
	var errs []error
	for _, meta := range slices.Backward(pending) {
		contents, err := peek(ctx, p.State, meta.ID)
		reported := err == nil && !slices.ContainsFunc(contents.Writes, isUnfinished)
		e, err := recoverJournal(ctx, p.RecoveryOf(meta.Test, meta.Account), meta, ByNextTest)
		if e != nil && (err == nil || !reported) {
			err = errors.Join(err, evidence.Save(e, p.State.Home))
		}
		switch {
		case err == nil:
			p.Log.Note(fmt.Sprintf("finished the rollback of %s first (journal %s)", meta.Test, meta.ID))
		case !reported && e != nil && onlyAwaited(e.Recovery.Leftovers):
			p.Log.Notice(fmt.Sprintf("%s was killed with a write on its way, which has not shown up; "+
				"later tests undo it if it does (journal %s):%s", meta.Test, meta.ID, evidence.Lines(e.Recovery.Leftovers)))
		case !reported && !errors.Is(err, store.ErrGone):
			errs = append(errs, fmt.Errorf("an earlier test, %s, left a rollback for %s: %w",
				meta.Test, meta.Account, err))
		}
	}
	return errors.Join(errs...)
}

func onlyAwaited(left []evidence.Leftover) bool {
	return len(left) > 0 && !slices.ContainsFunc(left, func(l evidence.Leftover) bool { return l.Reason != reasonMayLand })
}
