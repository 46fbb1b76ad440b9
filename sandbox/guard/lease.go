package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// Lease is a test's hold on an account. Reading tests share one; a writing test has it alone.
type Lease struct {
	Account string

	lock      store.Lock
	state     *store.State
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
	for _, account := range accounts {
		if _, err := s.Accounts(account, ""); err != nil {
			return nil, err
		}
	}
	exclusive := scope.Level >= ControlledWrite
	taker := store.Taker{State: st, App: s.Name, Test: scope.Test, Patience: scope.Wait}
	lock, err := taker.Account(ctx, accounts, exclusive)
	if err != nil {
		return nil, fmt.Errorf("cannot lease %s: %w", strings.Join(accounts, " or "), err)
	}
	_, _, account := store.SplitKey(lock.Key())
	return &Lease{Account: account, lock: lock, state: st, exclusive: exclusive}, nil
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
		kind, app, name := store.SplitKey(h.Key)
		by := h.Holder
		l := HeldLease{App: app, Exclusive: h.Exclusive, Test: by.Test, Host: by.Host, PID: by.PID, Since: by.Since}
		switch {
		case kind == store.AccountLock:
			l.Account = name
		case kind == store.ObjectLock && h.Exclusive:
			l.Object = secret.Text(name)
		default:
			continue
		}
		leases = append(leases, l)
	}
	return leases, err
}
