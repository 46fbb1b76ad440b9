package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/identity"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/lease"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/rollback"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/gorecord"
)

// Recover finishes a pending journal's rollback, and tries its leftovers again. It takes the
// account's lease, and checks the application and the identity first. It is safe to repeat.
// custom holds the records defined in Go that the test had.
func (s *Sandbox) Recover(ctx context.Context, id string, b Browser, custom ...CustomRecord) (*Evidence, error) {
	if s.inDatabase(id) {
		return s.recoverRows(ctx, id, b)
	}
	st, err := openState(ctx)
	if err != nil {
		return nil, err
	}
	pending, err := st.Pending(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pending, func(m store.Meta) bool { return m.ID == id })
	if i < 0 {
		if _, err = st.Peek(ctx, id); err == nil {
			err = store.ErrLive
		}
		return nil, fmt.Errorf("cannot recover %s: %w", id, err)
	}
	meta := pending[i]
	if meta.App != s.app.Name {
		return nil, fmt.Errorf("journal %s is for %s, and the policy for %s; use that application's policy",
			id, meta.App, s.app.Name)
	}
	scope := Scope{Test: "recovery of " + meta.Test, Level: ControlledWrite, Custom: custom}.withDefaults()
	if _, err := s.checkScope(scope); err != nil {
		return nil, err
	}
	l, err := s.Lease(ctx, []string{meta.Account}, scope)
	if err != nil {
		return nil, err
	}
	defer l.Release()
	e, err := s.recover(ctx, l, b, meta, scope, rollback.ByPerson)
	if e != nil {
		err = errors.Join(err, evidence.Save(e, st.Home))
	}
	return e, err
}

// recover takes the objects before the journal, so that they are never both dirty and free.
func (s *Sandbox) recover(
	ctx context.Context, l *Lease, b Browser, meta store.Meta, scope Scope, mode rollback.Mode,
) (*Evidence, error) {
	st := l.state
	contents, err := peek(ctx, st, meta.ID)
	if err != nil {
		return nil, err
	}
	renaming := &identity.Renaming{App: s.app.Name, Account: l.Account}
	renaming.Add(aliasesOf(contents.Writes))
	defer renaming.End()
	objects := s.taker(st, scope).Objects(func(context.Context, object.ID) error { return nil })
	defer objects.Release()
	r := &reversal{
		reads: &reads{app: s.app, browser: b}, held: holding(l, objects), mode: mode,
		identify: func(ctx context.Context) error { return s.expect(ctx, b, l.Account, renaming.Aliases()) },
	}
	if err := r.identify(ctx); err != nil {
		return nil, fmt.Errorf("cannot recover %s: %w", meta.ID, err)
	}
	slices.SortFunc(contents.Writes, func(a, b *undo.Write) int {
		return cmp.Compare(a.Lock.String(), b.Lock.String())
	})
	for _, w := range contents.Writes {
		if mode.Due(w) && w.Lock != (object.ID{}) {
			if err := objects.Wait(ctx, w.Lock); err != nil {
				return nil, err
			}
		}
	}
	if r.book, r.writes, err = s.claim(ctx, st, meta.ID, scope.Custom); err != nil {
		return nil, err
	}

	scope.Test, scope.Level, scope.Records = "recovery of "+meta.Test, ControlledWrite, nil
	e := new(s.newEvidence(l.Account, scope))
	r.note = func(note string) { e.Notes = append(e.Notes, note) }
	e.Recovery = r.run(ctx, false)
	masker := s.newMasker()
	for _, w := range r.writes {
		e.Writes = append(e.Writes, journaled(w, masker))
	}
	evidence.Scrub(e, masker)
	if err = evidence.Problems(e); err != nil {
		e.Result = ResultFailed
	}
	return e, errors.Join(err, r.closeErr)
}

// claim takes over a journal, and gives its Go records their code.
func (s *Sandbox) claim(
	ctx context.Context, st *lease.State, id string, custom []CustomRecord,
) (*book, []*undo.Write, error) {
	claimed, err := st.Claim(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	var contents journal.Contents
	key, keyErr := st.Key()
	entries, err := claimed.Entries(ctx)
	if err = errors.Join(err, keyErr); err == nil {
		contents, err = journal.Read(entries, key)
	}
	if err != nil {
		return nil, nil, errors.Join(err, claimed.Close())
	}
	for _, c := range custom {
		gorecord.Supply(contents.Writes, c.Name, &record.Custom{Snapshot: c.Snapshot, Restore: c.Restore})
	}
	return newBook(claimed, key, s.policy.Secrets), contents.Writes, nil
}

// finishPending recovers the account's journals, newest first. Reading tests
// share the account, so they look under a shared lock and recover under an
// exclusive one: none of them starts while another is still undoing.
func (g *Guard) finishPending(ctx context.Context) error {
	s, st := g.sandbox, g.lease.state
	for _, exclusive := range []bool{g.lease.exclusive, true} {
		release := func() {}
		if !g.lease.exclusive {
			turn, err := s.taker(st, g.scope).Recovery(ctx, g.lease.Account, exclusive)
			if err != nil {
				return err
			}
			release = turn.Release
		}
		pending, err := st.Pending(ctx)
		pending = slices.DeleteFunc(pending, func(m store.Meta) bool {
			if m.App != s.app.Name || m.Account != g.lease.Account {
				return true
			}
			contents, _ := peek(ctx, st, m.ID) // recover reports the error
			return !isDue(contents)
		})
		if exclusive && err == nil {
			err = g.recoverAll(ctx, pending)
		}
		if release(); exclusive || err != nil || len(pending) == 0 {
			return err
		}
	}
	return nil
}

// recoverAll fails the test for what it finds first. What an earlier test has failed for is only looked at again.
func (g *Guard) recoverAll(ctx context.Context, pending []store.Meta) error {
	var errs []error
	for _, meta := range slices.Backward(pending) {
		contents, err := peek(ctx, g.lease.state, meta.ID)
		reported := err == nil && !slices.ContainsFunc(contents.Writes, isUnfinished)
		e, err := g.sandbox.recover(ctx, g.lease, g.browser, meta, g.scope, rollback.ByNextTest)
		if e != nil && (err == nil || !reported) {
			err = errors.Join(err, evidence.Save(e, g.lease.state.Home))
		}
		switch {
		case err == nil:
			g.Note(fmt.Sprintf("finished the rollback of %s first (journal %s)", meta.Test, meta.ID))
		case !reported && !errors.Is(err, store.ErrGone):
			errs = append(errs, fmt.Errorf("an earlier test, %s, left a rollback for %s: %w",
				meta.Test, meta.Account, err))
		}
	}
	return errors.Join(errs...)
}
