package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/lease"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/rollback"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/printable"
)

// PendingJournal is the rollback of a test that is no longer running, and whose data is not known to be restored.
//
// Deprecated: only Loaner itself has a use for this.
type PendingJournal struct {
	ID, App, Account, Test, Host string
	Started                      time.Time
	// Kept says that the test asked for its data to stay. Only Recover finishes such a journal.
	Kept bool
	// Writes previews what is still to be undone.
	Writes []WriteEvidence
	// Leftovers are the values that a rollback could not restore. Only Recover tries them again.
	Leftovers []Leftover
	// Problem says why the journal cannot be read, if it cannot.
	Problem string
}

// peek reads a journal that this process does not own.
func peek(ctx context.Context, st *lease.State, id string) (journal.Contents, error) {
	entries, err := st.Peek(ctx, id)
	if err != nil {
		return journal.Contents{}, err
	}
	key, err := st.Key()
	if err != nil {
		return journal.Contents{}, err
	}
	contents, err := journal.Read(entries, key)
	if err != nil {
		err = fmt.Errorf("journal %s: %w; restore its data by hand and discard it with `loaner recover`", id, err)
	}
	return contents, err
}

// isDue reports whether the account's next test has work to do on a journal.
func isDue(c journal.Contents) bool {
	return !c.Kept && (slices.ContainsFunc(c.Writes, rollback.ByNextTest.Due) || len(leftoversOf(c.Writes...)) == 0)
}

func isUnfinished(w *undo.Write) bool { return w.Finished == nil }

func leftoversOf(writes ...*undo.Write) (left []Leftover) {
	for _, w := range writes {
		if w.Finished != nil {
			left = append(left, leftovers(w, w.Finished)...)
		}
	}
	return left
}

func aliasesOf(writes []*undo.Write) (aliases []string) {
	for _, w := range writes {
		aliases = append(aliases, w.Aliases...)
	}
	return aliases
}

// checkClean fails with *lease.Dirty if a pending journal has changes to the object that are yet to be undone.
// It gives notice of those that could not be.
func (g *Guard) checkClean(ctx context.Context, id object.ID) error {
	st := g.lease.state
	pending, err := st.Pending(ctx)
	for _, meta := range pending {
		if meta.App != g.sandbox.app.Name {
			continue
		}
		contents, err := peek(ctx, st, meta.ID)
		if err != nil && !errors.Is(err, store.ErrGone) {
			return err
		}
		writes := slices.DeleteFunc(contents.Writes, func(w *undo.Write) bool { return !w.Lock.Overlaps(id) })
		if slices.ContainsFunc(writes, isUnfinished) {
			return &lease.Dirty{Journal: meta, Stays: contents.Kept}
		}
		if left := leftoversOf(writes...); len(left) > 0 {
			for _, w := range writes {
				g.masker.Learn(w.Values)
			}
			g.log.Notice(fmt.Sprintf("%s has a leftover of %s; `loaner recover` tries it again (journal %s):%s",
				id.Place(), meta.Test, meta.ID, evidence.Lines(evidence.Masked(g.masker, left))))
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
		contents, err := peek(ctx, st, m.ID)
		secrets := s.newMasker()
		j := PendingJournal{
			ID: m.ID, App: m.App, Account: m.Account, Test: m.Test,
			Host: m.Host, Started: m.Started, Kept: contents.Kept,
		}
		if errors.Is(err, store.ErrGone) {
			continue
		} else if err != nil {
			j.Problem = err.Error()
		}
		for _, w := range contents.Writes {
			if !w.Restored() {
				j.Writes = append(j.Writes, journaled(w, secrets))
			}
		}
		j.Leftovers = evidence.Masked(secrets, leftoversOf(contents.Writes...))
		journals = append(journals, j)
	}
	return append(journals, s.pendingRows(ctx)...), err
}

func journaled(w *undo.Write, secrets *secret.Masker) WriteEvidence {
	secrets.Learn(w.Values)
	e := WriteEvidence{
		Time: w.Time, Verb: w.Verb, URL: printable.Text(secrets.Text(w.URL)), Records: w.Records, Sent: true,
		Changes: evidence.Changes(secrets, w.Changes()), Recovery: stateOf(w),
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
	claimed, err := st.Claim(ctx, id)
	if err != nil {
		return fmt.Errorf("cannot discard %s: %w", id, err)
	}
	return claimed.Remove(ctx)
}
