package loan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/guard"
)

// ErrApart means that a test cannot run inside the loan of its set-up.
var ErrApart = errors.New("this test cannot share the loan of its set-up")

// Nest starts the loan of a test that begins with l's data, and goes back to it. Such tests take turns.
// If the test's data stays, that is undone with l's.
func (l *Loan) Nest(ctx context.Context, config Config, stays bool) (*Loan, error) {
	lender, wanted, err := prepare(&config)
	if err != nil {
		return nil, err
	}
	child := newLoan(lender, config)
	child.parent, child.lent, child.browser, child.gate.guard = l, l.lent, l.browser, l.gate.guard
	if child.Account = l.Account; !slices.Contains(wanted, l.Account) {
		if child.Account = wanted[0]; !l.Sandbox.Private() || !l.writes() {
			return nil, fmt.Errorf("%w: that runs as %s", ErrApart, l.Account)
		}
	}
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the other tests inside %s: %w", l.Test(), context.Cause(ctx))
	}
	l.Settle()
	l.noticeOtherLogin()
	nested, err := l.Sandbox.Nest(ctx, l.Guard, config.Scope, stays)
	if err != nil {
		if <-l.turn; errors.Is(err, guard.ErrWider) {
			err = fmt.Errorf("%w: %w", ErrApart, err)
		}
		return nil, err
	}
	child.Guard, child.finish, child.failure = nested.Guard, nested.End, nested.Failed()
	child.gate.guard.Store(child.Guard)
	if child.session, err = child.open(ctx, l.browser, child.gate); err != nil {
		_, _ = nested.End(ctx, guard.Outcome{Failed: true})
		child.release()
		return nil, err
	}
	l.child.Store(child)
	live.add(child)
	go child.watch()
	return child, nil
}

func (l *Loan) root() *Loan {
	for l.parent != nil {
		l = l.parent
	}
	return l
}

func (l *Loan) innermost() *Loan {
	if child := l.child.Load(); child != nil {
		return child.innermost()
	}
	return l
}

// leave hands the loan back to its parent.
func (l *Loan) leave() {
	l.gate.guard.Store(l.parent.Guard)
	l.parent.child.Store(nil)
	l.parent.resumed.Store(new(time.Now()))
	<-l.parent.turn
}

// Enclosing returns the writing loan of the nearest Go test around config's, or nil.
func Enclosing(config Config) (nearest *Loan) {
	around := slices.DeleteFunc(Live(), func(l *Loan) bool {
		return !strings.HasPrefix(config.Scope.Test, l.Test()+"/") || !l.writes() && l.parent == nil
	})
	if len(around) == 0 {
		return nil
	}
	lender, wanted, err := prepare(&config)
	if err != nil {
		return nil // Start reports it
	}
	for _, l := range around {
		if l.lender.App.BaseURL != lender.App.BaseURL {
			continue
		}
		if nearest == nil || len(l.Test()) > len(nearest.Test()) ||
			l.Test() == nearest.Test() && slices.Contains(wanted, l.Account) {
			nearest = l
		}
	}
	return nearest
}

// idle is the time since the loan, or one inside it, was last used.
func (l *Loan) idle() time.Duration {
	if l.child.Load() != nil {
		return 0
	}
	idle := time.Since(*l.resumed.Load())
	for _, session := range l.sessions() {
		idle = min(idle, session.Idle())
	}
	return idle
}
