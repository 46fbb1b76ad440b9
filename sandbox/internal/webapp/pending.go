package webapp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/printable"
)

// Journals is the backlog of this place: the journals that no running test owns.
type Journals struct {
	// Recovering is the journal that a person has asked to recover, if any.
	Recovering string
}

func (Journals) Has(string) bool { return true }

// Pending lists those of all applications, oldest first.
func (Journals) Pending(ctx context.Context, l *place.Loan) (journals []place.Pending, _ error) {
	metas, err := l.State.Pending(ctx)
	for _, m := range metas {
		contents, err := peek(ctx, l.State, m.ID)
		secrets := l.Rules.NewMasker()
		j := place.Pending{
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
	return journals, err
}

func (Journals) Discard(ctx context.Context, l *place.Loan, id string) error {
	adopted, err := l.State.Adopt(ctx, id)
	if err != nil {
		return fmt.Errorf("cannot discard %s: %w", id, err)
	}
	return adopted.Remove(ctx)
}

// Renamed returns the account that a dead test gave this name, or "". A journal that waits for a person counts
// only on the way to its own recovery. Where the journals cannot be read, the name stands, and is refused.
func (j Journals) Renamed(ctx context.Context, st *store.State, app, name string) string {
	pending, _ := st.Pending(ctx)
	for _, meta := range pending {
		contents, _ := peek(ctx, st, meta.ID)
		counts := meta.App == app && (isDue(contents) || meta.ID == j.Recovering)
		if counts && permit.IsAlias(aliasesOf(contents.Writes), name) {
			return meta.Account
		}
	}
	return ""
}

// checkClean fails with *store.Dirty if a pending journal has changes to the object that are yet to be undone.
// It gives notice of those that could not be.
func (p *Place) checkClean(ctx context.Context, id payload.ObjectID) error {
	st := p.State
	pending, err := st.Pending(ctx)
	for _, meta := range pending {
		if meta.App != p.Rules.Name {
			continue
		}
		contents, err := peek(ctx, st, meta.ID)
		if err != nil && !errors.Is(err, store.ErrGone) {
			return err
		}
		writes := slices.DeleteFunc(contents.Writes, func(w *undo.Write) bool { return !w.Lock.Overlaps(id) })
		if slices.ContainsFunc(writes, isUnfinished) {
			return &store.Dirty{Journal: meta, Stays: contents.Kept}
		}
		if left := leftoversOf(writes...); len(left) > 0 {
			for _, w := range writes {
				p.Masker.Hide(w.Typed...)
				p.Masker.Learn(w.Values)
			}
			p.Log.Notice(fmt.Sprintf("%s has a leftover of %s; `loaner recover` tries it again (journal %s):%s",
				id.Place(), meta.Test, meta.ID, evidence.Lines(evidence.Masked(p.Masker, left))))
		}
	}
	return err
}

// peek reads a journal that this process does not own.
func peek(ctx context.Context, st *store.State, id string) (journal.Contents, error) {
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
	return !c.Kept && (slices.ContainsFunc(c.Writes, ByNextTest.Due) || len(leftoversOf(c.Writes...)) == 0)
}

func isUnfinished(w *undo.Write) bool { return w.Finished == nil }

func leftoversOf(writes ...*undo.Write) (left []evidence.Leftover) {
	for _, w := range writes {
		if w.Finished != nil {
			left = append(left, leftovers(w, w.Finished)...)
		}
	}
	return slices.Compact(left) // two differences of one list may read alike
}

func aliasesOf(writes []*undo.Write) (aliases []string) {
	for _, w := range writes {
		aliases = append(aliases, w.Aliases...)
	}
	return aliases
}

func journaled(w *undo.Write, secrets *secret.Masker) evidence.WriteEvidence {
	secrets.Hide(w.Typed...)
	secrets.Learn(w.Values)
	e := evidence.WriteEvidence{
		Time: w.Time, Verb: w.Verb, URL: printable.Text(secrets.Text(w.URL)), Records: w.Records, Sent: true,
		Changes: evidence.Changes(secrets, w.Changes()), Recovery: stateOf(w), Undos: undosOf(w, secrets),
	}
	if w.Result != nil {
		e.Status = w.Result.Status
	}
	return e
}
