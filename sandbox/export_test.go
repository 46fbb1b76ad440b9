package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/loaner/loaner/sandbox/internal/store"
)

func init() { grace = 150 * time.Millisecond }

// SetGrace changes how long an unanswered write is waited for, and returns a function that changes it back.
func SetGrace(d time.Duration) (restore func()) {
	old := grace
	grace = d
	return func() { grace = old }
}

// Crash leaves the guard as a killed process would: its journal pending and its locks free.
func (g *Guard) Crash() {
	if g.ledger.book != nil {
		g.CloseJournal()
	}
	g.objects.Release()
	g.lease.Release()
	g.renaming.End()
}

// CloseJournal makes every further append fail, as a full disk does.
func (g *Guard) CloseJournal() { _ = g.ledger.book.Close() }

// Plant leaves a pending journal with these entries.
func (s *Sandbox) Plant(ctx context.Context, account string, entries []string) error {
	st, err := openState(ctx)
	if err != nil {
		return err
	}
	journal, err := st.Create(ctx, store.Meta{App: s.app.Name, Account: account, Test: "TestOld"})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		err = errors.Join(err, journal.Append(ctx, []byte(entry)))
	}
	return errors.Join(err, journal.Close())
}
