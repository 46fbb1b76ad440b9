package guard

import (
	"context"
	"errors"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// SetClock replaces the clock that the sandbox's rollbacks wait on.
func (s *Sandbox) SetClock(c clock.Clock) { s.clock = c }

// mortal is a store that can let go of all that one test holds.
type mortal struct {
	store.Store
	mu       sync.Mutex
	locks    []store.Lock
	journals []store.Journal
}

func (m *mortal) Acquire(ctx context.Context, keys []string, h store.Holder, exclusive, wait bool) (store.Lock, error) {
	lock, err := m.Store.Acquire(ctx, keys, h, exclusive, wait)
	if m.mu.Lock(); err == nil {
		m.locks = append(m.locks, lock)
	}
	m.mu.Unlock()
	return lock, err
}

func (m *mortal) Create(ctx context.Context, meta store.Meta) (store.Journal, error) {
	journal, err := m.Store.Create(ctx, meta)
	if err == nil {
		m.journals = append(m.journals, journal)
	}
	return journal, err
}

// Mortal lets the guard that begins with this lease crash.
func (l *Lease) Mortal() *Lease {
	state := *l.state
	state.Store = &mortal{Store: state.Store}
	l.state = &state
	return l
}

// Crash leaves the guard as a killed process would: its journal pending and its locks free.
func (g *Guard) Crash() {
	g.CloseJournal()
	for _, lock := range g.loan.State.Store.(*mortal).locks {
		lock.Release()
	}
	g.loan.Lease.Release()
	g.loan.Renaming.End()
}

// CloseJournal makes every further append fail, as a full disk does.
func (g *Guard) CloseJournal() {
	for _, journal := range g.loan.State.Store.(*mortal).journals {
		_ = journal.Close()
	}
}

// Plant leaves a pending journal with these entries.
func (s *Sandbox) Plant(ctx context.Context, account string, entries []string) error {
	st, err := openState(ctx)
	if err != nil {
		return err
	}
	journal, err := st.Create(ctx, store.Meta{App: s.Name, Account: account, Test: "TestOld"})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		err = errors.Join(err, journal.Append(ctx, []byte(entry)))
	}
	return errors.Join(err, journal.Close())
}
