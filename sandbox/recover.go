package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/loaner/loaner/internal/printable"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/identity"
	"github.com/loaner/loaner/sandbox/internal/lease"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/secret"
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

func peek(ctx context.Context, st *lease.State, id string) (writes []*undo.Write, kept bool, err error) {
	entries, err := st.Peek(ctx, id)
	if err != nil {
		return nil, false, err
	}
	if writes, kept, err = undo.Replay(entries); err != nil {
		err = fmt.Errorf("journal %s: %w; restore its data by hand and discard it with `loaner recover`", id, err)
	}
	return writes, kept, err
}

func aliasesOf(writes []*undo.Write) (aliases []string) {
	for _, w := range writes {
		aliases = append(aliases, w.Aliases...)
	}
	return aliases
}

// checkClean fails with *lease.Dirty if a pending journal has changes to the object.
func (s *Sandbox) checkClean(ctx context.Context, st *lease.State, id object.ID) error {
	touches := func(w *undo.Write) bool { return w.Finished == nil && object.Parse(w.Lock).Overlaps(id) }
	pending, err := st.Pending(ctx)
	for _, meta := range pending {
		if meta.App != s.app.Name {
			continue
		}
		writes, kept, err := peek(ctx, st, meta.ID)
		if err != nil && !errors.Is(err, store.ErrGone) {
			return err
		}
		if slices.ContainsFunc(writes, touches) {
			return &lease.Dirty{Journal: meta, Stays: kept}
		}
	}
	return err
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
		writes, kept, err := peek(ctx, st, m.ID)
		journal := PendingJournal{ID: m.ID, App: m.App, Account: m.Account, Test: m.Test, Host: m.Host, Started: m.Started, Kept: kept}
		if errors.Is(err, store.ErrGone) {
			continue
		} else if err != nil {
			journal.Problem = err.Error()
		}
		secrets := s.newMasker()
		for _, w := range writes {
			if w.Finished == nil {
				journal.Writes = append(journal.Writes, journaled(w, RecoveryPending, secrets))
			}
		}
		journals = append(journals, journal)
	}
	return append(journals, s.pendingRows(ctx)...), err
}

func journaled(w *undo.Write, state string, secrets *secret.Masker) WriteEvidence {
	e := WriteEvidence{
		Time: w.Time, Verb: w.Verb, URL: printable.Text(secrets.Text(w.URL)), Records: w.Records, Sent: true,
		Changes: evidence.Changes(secrets, converted(w.Changes())), Recovery: state,
	}
	if w.Result != nil {
		e.Status = w.Result.Status
	}
	return e
}

// Discard deletes a pending journal and leaves its data as it is.
func (s *Sandbox) Discard(ctx context.Context, id string) error {
	if s.inDatabase(id) {
		return s.database.Discard(ctx, id)
	}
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
	return s.recover(ctx, l, b, meta, scope)
}

// recover takes the objects before the journal, so that they are never both dirty and free.
func (s *Sandbox) recover(ctx context.Context, l *Lease, b Browser, meta store.Meta, scope Scope) (*Evidence, error) {
	st := l.state
	writes, _, err := peek(ctx, st, meta.ID)
	if err != nil {
		return nil, err
	}
	renaming := &identity.Renaming{App: s.app.Name, Account: l.Account}
	renaming.Add(aliasesOf(writes))
	defer renaming.End()
	objects := s.taker(st, scope).Objects(func(context.Context, object.ID) error { return nil })
	defer objects.Release()
	r := &rollback{
		reads: &reads{app: s.app, browser: b}, held: holding(l, objects), recovering: true, custom: map[string]*undo.Custom{},
		identify: func(ctx context.Context) error { return s.expect(ctx, b, l.Account, renaming.Aliases()) },
	}
	if err := r.identify(ctx); err != nil {
		return nil, fmt.Errorf("cannot recover %s: %w", meta.ID, err)
	}
	for _, c := range scope.Custom {
		r.custom[c.Name] = &undo.Custom{Snapshot: c.Snapshot, Restore: c.Restore}
	}
	var locks []string
	for _, w := range writes {
		if w.Finished == nil && w.Lock != "" {
			locks = append(locks, w.Lock)
		}
	}
	slices.Sort(locks)
	for _, lock := range locks {
		if err := objects.Wait(ctx, object.Parse(lock)); err != nil {
			return nil, err
		}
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
	r.note = func(note string) { e.Notes = append(e.Notes, note) }
	e.Recovery = r.run(ctx, false)
	masker := s.newMasker()
	for _, w := range r.writes {
		e.Writes = append(e.Writes, journaled(w, r.stateOf(w, e.Recovery), masker))
	}
	evidence.Scrub(e, masker)
	if err = evidence.Problems(e); err != nil {
		e.Result = ResultFailed
	}
	return e, errors.Join(err, r.closeErr, evidence.Save(e, st.Home))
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
			_, kept, _ := peek(ctx, st, m.ID) // recover reports the error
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
