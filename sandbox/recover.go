package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// PendingJournal is the rollback of a test that is no longer running.
type PendingJournal struct {
	ID, App, Account, Test, Host string
	Started                      time.Time
	// Kept says that the test asked for its data to stay. Only Recover finishes such a journal.
	Kept bool
	// Writes previews what is still to be undone.
	Writes []WriteEvidence
	// Problem says why the journal cannot be read, if it cannot.
	Problem string
}

func (st *state) peek(ctx context.Context, id string) (writes []*undo.Write, kept bool, err error) {
	entries, err := st.Peek(ctx, id)
	if err != nil {
		return nil, false, err
	}
	if writes, kept, err = undo.Replay(entries); err != nil {
		err = fmt.Errorf("journal %s: %w; restore its data by hand and discard it with `loaner recover`", id, err)
	}
	return writes, kept, err
}

// Pending lists the journals that no running test owns, for all applications, oldest first.
func (s *Sandbox) Pending(ctx context.Context) ([]PendingJournal, error) {
	st, err := openState(ctx)
	if err != nil {
		return nil, err
	}
	metas, err := st.Pending(ctx)
	var journals []PendingJournal
	for _, m := range metas {
		writes, kept, err := st.peek(ctx, m.ID)
		journal := PendingJournal{ID: m.ID, App: m.App, Account: m.Account, Test: m.Test, Host: m.Host, Started: m.Started, Kept: kept}
		if errors.Is(err, store.ErrGone) {
			continue
		} else if err != nil {
			journal.Problem = err.Error()
		}
		secrets := s.newSecrets()
		for _, w := range writes {
			if w.Finished == nil {
				journal.Writes = append(journal.Writes, journaled(w, RecoveryPending, secrets))
			}
		}
		journals = append(journals, journal)
	}
	return journals, err
}

func journaled(w *undo.Write, state string, secrets *secrets) WriteEvidence {
	e := WriteEvidence{Time: w.Time, Verb: w.Verb, URL: secrets.text(w.URL), Records: w.Records, Sent: true, Changes: secrets.changes(w.Changes()), Recovery: state}
	if w.Result != nil {
		e.Status = w.Result.Status
	}
	return e
}

// Discard deletes a pending journal and leaves its data as it is.
func (s *Sandbox) Discard(ctx context.Context, id string) error {
	st, err := openState(ctx)
	if err != nil {
		return err
	}
	journal, err := st.Claim(ctx, id)
	if err != nil {
		return fmt.Errorf("cannot discard %s: %w", id, err)
	}
	return journal.Remove(ctx)
}

// Recover finishes a pending journal's rollback. It takes the account's lease,
// and checks the application and the identity first. It is safe to repeat.
// custom holds the records defined in Go that the test had.
func (s *Sandbox) Recover(ctx context.Context, id string, b Browser, custom ...CustomRecord) (*Evidence, error) {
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
	if meta.App != s.app.name {
		return nil, fmt.Errorf("journal %s is for %s, and the policy for %s; use that application's policy", id, meta.App, s.app.name)
	}
	scope := Scope{Test: "recovery of " + meta.Test, Level: ControlledWrite, Custom: custom}.withDefaults()
	if _, err := s.checkScope(scope); err != nil {
		return nil, err
	}
	lease, err := s.Lease(ctx, []string{meta.Account}, scope)
	if err != nil {
		return nil, err
	}
	defer lease.Release()
	if err := s.expect(ctx, b, meta.Account); err != nil {
		return nil, fmt.Errorf("cannot recover %s: %w", id, err)
	}
	return s.recover(ctx, lease, b, meta, scope)
}

// recover takes the objects before the journal, so that they are never both dirty and free.
func (s *Sandbox) recover(ctx context.Context, l *Lease, b Browser, meta store.Meta, scope Scope) (*Evidence, error) {
	st := l.state
	writes, _, err := st.peek(ctx, meta.ID)
	if err != nil {
		return nil, err
	}
	r := &rollback{sandbox: s, browser: b, account: l.Account, secrets: s.newSecrets(), recovering: true, locks: []store.Lock{l.lock}, custom: map[string]*undo.Custom{}}
	for _, c := range scope.Custom {
		r.custom[c.Name] = &undo.Custom{Snapshot: c.Snapshot, Restore: c.Restore}
	}
	var objects []string
	for _, w := range writes {
		if w.Finished == nil && w.Lock != "" {
			objects = append(objects, w.Lock)
		}
	}
	slices.Sort(objects)
	for _, object := range slices.Compact(objects) {
		lock, err := st.wait(ctx, []string{s.key(objectLock, object)}, scope, true)
		if err != nil {
			return nil, err
		}
		defer lock.Release()
		r.locks = append(r.locks, lock)
	}
	if r.journal, err = st.Claim(ctx, meta.ID); err != nil {
		return nil, err
	}
	entries, err := r.journal.Entries(ctx)
	if err == nil {
		r.writes, _, err = undo.Replay(entries)
	}
	if err != nil {
		return nil, errors.Join(err, r.journal.Close())
	}

	scope.Test, scope.Level, scope.Records = "recovery of "+meta.Test, ControlledWrite, nil
	e := new(s.newEvidence(l.Account, scope))
	e.Recovery = r.run(ctx, false)
	for _, w := range r.writes {
		e.Writes = append(e.Writes, journaled(w, r.stateOf(w, e.Recovery), r.secrets))
	}
	r.secrets.scrub(e)
	if err = e.problems(); err != nil {
		e.Result = ResultFailed
	}
	return e, errors.Join(err, r.closeErr, e.save(st.home))
}

// finishPending recovers the account's journals, newest first. Reading tests
// share the account, so they look under a shared lock and recover under an
// exclusive one: none of them starts while another is still undoing.
func (g *Guard) finishPending(ctx context.Context) error {
	s, st := g.sandbox, g.lease.state
	for _, exclusive := range []bool{g.lease.exclusive, true} {
		release := func() {}
		if !g.lease.exclusive {
			gate, err := st.wait(ctx, []string{s.key(recoveryLock, g.lease.Account)}, g.scope, exclusive)
			if err != nil {
				return err
			}
			release = gate.Release
		}
		pending, err := st.Pending(ctx)
		pending = slices.DeleteFunc(pending, func(m store.Meta) bool {
			if m.App != s.app.name || m.Account != g.lease.Account {
				return true
			}
			_, kept, _ := st.peek(ctx, m.ID) // recover reports the error
			return kept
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

func (g *Guard) recoverAll(ctx context.Context, pending []store.Meta) error {
	var errs []error
	for _, meta := range slices.Backward(pending) {
		switch _, err := g.sandbox.recover(ctx, g.lease, g.browser, meta, g.scope); {
		case err == nil:
			g.Note(fmt.Sprintf("finished the rollback of %s first (journal %s)", meta.Test, meta.ID))
		case !errors.Is(err, store.ErrGone):
			errs = append(errs, fmt.Errorf("an earlier test, %s, left a rollback for %s: %w", meta.Test, meta.Account, err))
		}
	}
	return errors.Join(errs...)
}
