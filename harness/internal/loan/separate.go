package loan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
)

// ownLogins is set once a test of this process has had a login of its own, and so may have ended the lent one.
var ownLogins atomic.Bool

// Separate is a browser profile of a test's own, behind its loan's guard.
type Separate struct {
	loan    *Loan
	browser *bridge.Browser
	session lending.Session
	gate    *guardGate
	closed  sync.Once
}

// Separate opens a profile that shares nothing with the lent one. It is logged in as account, or with "" as nobody.
// It is closed with the loan, if not before.
func (l *Loan) Separate(ctx context.Context, account string) (*Separate, error) {
	ownLogins.Store(true)
	g := &guardGate{loan: l, guard: l.gate.guard}
	s := &Separate{loan: l, gate: g}
	var err error
	if s.browser, err = l.lender.blankBrowser(ctx); err != nil {
		return nil, fmt.Errorf("a logged-out or second user needs a managed browser: %w", err)
	}
	if account != "" {
		err = l.lender.logInAs(ctx, s.browser, account)
	}
	g.chosen.Store(account == "")
	if g.own.Store(true); err == nil {
		s.session, err = l.open(ctx, s.browser, g)
	}
	if err != nil {
		s.browser.Close()
		return nil, err
	}
	s.session.Own()
	l.mu.Lock()
	l.separate = append(l.separate, s)
	l.mu.Unlock()
	if isClosed(l.ending) || l.failed() {
		s.Close()
		return nil, lending.ErrEnded
	}
	return s, nil
}

// Session is the profile's tabs and requests.
func (s *Separate) Session() lending.Session { return s.session }

// Close takes its pages down, and empties the profile for the next test.
func (s *Separate) Close() {
	s.closed.Do(func() {
		s.session.Settle()
		s.session.Close()
		s.loan.disown(s)
		s.loan.lender.putAway(s.browser, "", nil)
	})
}

func (l *Loan) disown(s *Separate) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.separate = slices.DeleteFunc(l.separate, func(other *Separate) bool { return other == s })
}

// Host has l judge a profile that outlasts the loan in which it was opened. Between loans, its pages can only read.
func (l *Loan) Host(s *Separate) {
	g := &guardGate{loan: l, guard: l.gate.guard, browser: s.browser}
	g.own.Store(true)
	g.chosen.Store(s.loan != l || s.gate.chosen.Load())
	g.session.Store(&s.session)
	s.gate.host.Store(g)
	s.loan.disown(s)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.guests = append(l.guests, s)
}

func (l *Loan) separates() []*Separate {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.separate)
}

// sessions returns all that a test may use: those of the loans around it, its lent one, and then its separate ones.
func (l *Loan) sessions() (all []lending.Session) {
	if l.parent != nil {
		all = l.parent.sessions()
	}
	all = append(all, l.session)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slices.Concat(l.guests, l.separate) {
		all = append(all, s.session)
	}
	return all
}

func (d *Lender) logInAs(ctx context.Context, b *bridge.Browser, account string) error {
	steps, err := d.loginFunc(account)
	if err == nil && steps == nil {
		err = errors.New("the policy has no login steps")
	}
	if err == nil {
		err = d.logIn(ctx, b, account, steps)
	}
	if err != nil {
		return fmt.Errorf("log in as %s: %w", account, err)
	}
	return nil
}
