package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"crypto/rand"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/served"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// idPrefix begins the id of every loan of a folder, and of no journal.
const idPrefix = "files-"

func newID() string { return idPrefix + strings.ToLower(rand.Text()[:8]) }

// Backlog is the old files that earlier tests have left in the copies of the policy's folders.
type Backlog struct{}

func (Backlog) Has(id string) bool { return strings.HasPrefix(id, idPrefix) }

func (Backlog) Pending(ctx context.Context, l *place.Loan) (pending []place.Pending, _ error) {
	for _, root := range l.Rules.Folders {
		c := newCopy(l.State.Home, resolve(root), "")
		lock, err := l.Taker().Folder(ctx, c.root, false)
		if err = cmp.Or(err, c.load()); lock != nil {
			lock.Release()
		}
		if err != nil {
			return pending, err
		}
		loans := c.left
		if c.open != nil && lock != nil { // otherwise its test is running
			loans = append(loans, c.open)
		}
		for _, ended := range loans {
			pending = append(pending, place.Pending{
				ID: ended.ID, App: ended.App, Account: ended.Account, Test: ended.Test, Started: ended.Started,
				Kept: ended.Kept, Leftovers: leftovers(c, ended.Old, "it is not as it was"),
			})
		}
	}
	return pending, nil
}

func (Backlog) Recover(ctx context.Context, l *place.Loan, id string) (e *evidence.Evidence, err error) {
	err = withLoan(ctx, l, id, func(c *Copy) error {
		e, err = recoverLoan(ctx, l, c, id)
		return err
	})
	return e, err
}

func (Backlog) Discard(ctx context.Context, l *place.Loan, id string) error {
	return withLoan(ctx, l, id, func(c *Copy) error {
		if err := c.record(line{End: &loan{ID: id}}); err != nil || c.open != nil {
			return err
		}
		return c.tidy()
	})
}

// withLoan runs do on the copy that has a loan, with its folder held.
func withLoan(ctx context.Context, l *place.Loan, id string, do func(*Copy) error) error {
	for _, root := range l.Rules.Folders {
		c := copyOf(l.State.Home, resolve(root), l.Rules.SQLiteFile())
		lock, err := l.Taker().Folder(ctx, c.root, true)
		if err != nil {
			return err
		}
		found := false
		if err = c.load(); err == nil && c.find(id) != nil {
			found, err = true, do(c)
		}
		if lock.Release(); found || err != nil {
			return err
		}
	}
	return fmt.Errorf("cannot find %s: %w", id, store.ErrGone)
}

func (c *Copy) find(id string) *loan {
	for _, l := range append(slices.Clip(c.left), c.open) {
		if l != nil && l.ID == id {
			return l
		}
	}
	return nil
}

// recoverLoan puts back the files of a loan that was killed, or has left some, and saves the evidence.
func recoverLoan(ctx context.Context, l *place.Loan, c *Copy, id string) (*evidence.Evidence, error) {
	ended := *c.find(id)
	if _, err := c.update(ctx); err != nil {
		return nil, err
	}
	old := slices.DeleteFunc(slices.Clone(ended.Old), func(e *entry) bool { return e.same(c.at(e.Path)) })
	if c.find(id) == c.open {
		old = c.changedSince(0)
	}
	l = l.RecoveryOf(ended.Test, ended.Account)
	outcomes, err := c.undo(l, ended.Test, old, nil)
	if err != nil {
		return nil, err
	}
	r := new(place.Result)
	r.Recovery = evidence.Recovery{State: evidence.RecoveryRestored, Journal: id}
	ended.Old, ended.Kept = tell(l, c, id, outcomes, nil, r), false
	if err = c.record(line{End: &ended}); err == nil && c.open == nil {
		err = c.tidy()
	}
	served.Recovered(ctx, l, r)
	e, problems := l.Conclude(&r.Evidence)
	return e, errors.Join(problems, err, evidence.Save(e, l.State.Home))
}
