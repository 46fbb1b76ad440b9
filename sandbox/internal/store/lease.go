package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
)

// State is where one process keeps leases, journals and evidence.
type State struct {
	Store
	Home string

	shared bool
}

// Key returns the key that seals the secrets in journals.
func (s *State) Key() (Key, error) { return LoadKey(s.Home, s.shared) }

var states = struct {
	sync.Mutex
	open map[[2]string]*State
}{open: map[[2]string]*State{}}

// OpenState opens the store at url, or the files under home, once for each process.
func OpenState(ctx context.Context, home, url string) (*State, error) {
	key := [2]string{home, url}
	states.Lock()
	defer states.Unlock()
	if states.open[key] == nil {
		opened, err := Open(ctx, home, url)
		if err != nil {
			return nil, err
		}
		states.open[key] = &State{opened, home, url != ""}
	}
	return states.open[key], nil
}

// The kinds of lock. A key is a kind, the application and a name, separated by spaces.
const (
	AccountLock  = "account"
	ObjectLock   = "object"
	RecoveryLock = "recovery"
)

// LockKey returns the key of a lock.
func LockKey(kind, app, name string) string { return kind + " " + app + " " + name }

// SplitKey is the inverse of LockKey.
func SplitKey(key string) (kind, app, name string) {
	words := append(strings.SplitN(key, " ", 3), "", "")
	return words[0], words[1], words[2]
}

// Taker is a test that asks for locks in one application.
type Taker struct {
	*State
	App, Test string
	// Patience bounds the wait for one holder.
	Patience time.Duration
}

// Account takes the first free one of accounts.
func (t Taker) Account(ctx context.Context, accounts []string, exclusive bool) (Lock, error) {
	var pending []Meta
	if len(accounts) > 1 {
		var err error
		if pending, err = t.Pending(ctx); err != nil {
			return nil, err
		}
	}
	var keys []string
	for _, account := range accounts {
		// An account that a dead run left behind goes first, or a pool might never finish its rollback.
		at := len(keys)
		if slices.ContainsFunc(pending, func(m Meta) bool { return m.App == t.App && m.Account == account }) {
			at = 0
		}
		keys = slices.Insert(keys, at, LockKey(AccountLock, t.App, account))
	}
	return t.wait(ctx, keys, Holder{Test: t.Test}, exclusive)
}

// Recovery takes the turn to look at an account's pending journals or, exclusively, to finish them.
func (t Taker) Recovery(ctx context.Context, account string, exclusive bool) (Lock, error) {
	return t.wait(ctx, []string{LockKey(RecoveryLock, t.App, account)}, Holder{Test: t.Test}, exclusive)
}

func (t Taker) wait(ctx context.Context, keys []string, holder Holder, exclusive bool) (Lock, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		t.awaitStandstill(ctx, keys)
		cancel()
	}()
	started := time.Now()
	lock, err := t.Acquire(ctx, keys, holder, exclusive, true)
	if _, busy := errors.AsType[*BusyError](err); busy {
		waited := time.Since(started).Round(time.Millisecond)
		return nil, fmt.Errorf("after %s, %w; `loaner status` shows what is running", waited, err)
	}
	return lock, err
}

// awaitStandstill returns once no holder of the keys has let go for Patience. A queue that moves is no failure.
func (t Taker) awaitStandstill(ctx context.Context, keys []string) {
	var before []Held
	for deadline := time.Now().Add(t.Patience); time.Now().Before(deadline); {
		if (clock.System{}).Sleep(ctx, min(time.Until(deadline), t.Patience/8, time.Second)) != nil {
			return
		}
		now, err := t.Holders(ctx)
		if err != nil {
			continue
		}
		now = slices.DeleteFunc(now, func(h Held) bool { return !slices.Contains(keys, h.Key) })
		for _, h := range before {
			if !slices.ContainsFunc(now, func(still Held) bool { return still.Holder.Since.Equal(h.Holder.Since) }) {
				deadline = time.Now().Add(t.Patience)
			}
		}
		before = now
	}
}
