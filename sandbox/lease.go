package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/internal/store"
)

// state is where one process keeps leases, journals and evidence.
type state struct {
	store.Store
	home string
}

var states = struct {
	sync.Mutex
	open map[[2]string]*state
}{open: map[[2]string]*state{}}

// openState opens the store that the environment names, once for each process.
func openState(ctx context.Context) (*state, error) {
	home, err := Home()
	if err != nil {
		return nil, err
	}
	key := [2]string{home, os.Getenv("LOANER_STORE")}
	states.Lock()
	defer states.Unlock()
	if states.open[key] == nil {
		opened, err := store.Open(ctx, home, key[1])
		if err != nil {
			return nil, err
		}
		states.open[key] = &state{opened, home}
	}
	return states.open[key], nil
}

// Lock keys are a kind, the application and a name, separated by spaces.
const (
	accountLock  = "account"
	objectLock   = "object"
	recoveryLock = "recovery"
)

func (s *Sandbox) key(kind, name string) string { return kind + " " + s.app.name + " " + name }

// Lease is a test's hold on an account. Reading tests share one; a writing test has it alone.
type Lease struct {
	Account string

	lock      store.Lock
	state     *state
	exclusive bool
}

// Release frees the account. It may be called more than once.
func (l *Lease) Release() { l.lock.Release() }

// Lease takes the first free one of accounts, across goroutines and processes.
// When the scope's wait runs out, the error names the holders.
func (s *Sandbox) Lease(ctx context.Context, accounts []string, scope Scope) (*Lease, error) {
	if len(accounts) == 0 {
		return nil, errors.New("there is no account to lease")
	}
	scope = scope.withDefaults()
	st, err := openState(ctx)
	if err != nil {
		return nil, err
	}
	var pending []store.Meta
	if len(accounts) > 1 {
		if pending, err = st.Pending(ctx); err != nil {
			return nil, err
		}
	}
	var keys []string
	for _, account := range accounts {
		if _, err := s.Accounts(account, ""); err != nil {
			return nil, err
		}
		// An account that a dead run left behind goes first, or a pool might never finish its rollback.
		at := len(keys)
		if slices.ContainsFunc(pending, func(m store.Meta) bool { return m.App == s.app.name && m.Account == account }) {
			at = 0
		}
		keys = slices.Insert(keys, at, s.key(accountLock, account))
	}
	exclusive := scope.Level >= ControlledWrite
	lock, err := st.wait(ctx, keys, scope, exclusive)
	if err != nil {
		return nil, fmt.Errorf("cannot lease %s: %w", strings.Join(accounts, " or "), err)
	}
	return &Lease{Account: strings.TrimPrefix(lock.Key(), s.key(accountLock, "")), lock: lock, state: st, exclusive: exclusive}, nil
}

// wait takes one of keys within the scope's wait.
func (st *state) wait(ctx context.Context, keys []string, scope Scope, exclusive bool) (store.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, scope.Wait)
	defer cancel()
	started := time.Now()
	lock, err := st.Acquire(ctx, keys, store.Holder{Test: scope.Test}, exclusive, true)
	if busy := new(store.BusyError); errors.As(err, &busy) {
		return nil, fmt.Errorf("after %s, %w; `loaner status` shows what is running", time.Since(started).Round(time.Millisecond), err)
	}
	return lock, err
}

// HeldLease is a running test's hold on an account or on an object.
type HeldLease struct {
	App string
	// One of Account and Object is set.
	Account, Object string
	Exclusive       bool
	Test, Host      string
	PID             int
	Since           time.Time
}

// Leases lists what running tests hold, for all applications.
func (s *Sandbox) Leases(ctx context.Context) ([]HeldLease, error) {
	st, err := openState(ctx)
	if err != nil {
		return nil, err
	}
	held, err := st.Holders(ctx)
	var leases []HeldLease
	for _, h := range held {
		words := append(strings.SplitN(h.Key, " ", 3), "", "")
		lease := HeldLease{App: words[1], Exclusive: h.Exclusive, Test: h.Holder.Test, Host: h.Holder.Host, PID: h.Holder.PID, Since: h.Holder.Since}
		switch words[0] {
		case accountLock:
			lease.Account = words[2]
		case objectLock:
			lease.Object = words[2]
		default:
			continue
		}
		leases = append(leases, lease)
	}
	return leases, err
}
