package loan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
)

// wipeTimeout bounds the emptying of a profile.
const wipeTimeout = 30 * time.Second

// blank holds the managed browsers in which nobody is logged in, and that no test is using.
var blank struct {
	sync.Mutex
	browsers map[launchKey][]*bridge.Browser
}

// Separate is a browser profile of a test's own, behind its loan's guard.
type Separate struct {
	loan    *Loan
	browser *bridge.Browser
	session lending.Session
	closed  sync.Once
}

// Separate opens a profile that shares nothing with the lent one. It is logged in as account, or with "" as nobody.
// It is closed with the loan, if not before.
func (l *Loan) Separate(ctx context.Context, account string) (*Separate, error) {
	s := &Separate{loan: l}
	var err error
	if s.browser, err = l.lender.blankBrowser(ctx); err != nil {
		return nil, fmt.Errorf("a logged-out or second user needs a managed browser: %w", err)
	}
	if account != "" {
		err = l.lender.logInAs(ctx, s.browser, account)
	}
	g := &guardGate{loan: l, guard: l.gate.guard}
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
		ctx, cancel := context.WithTimeout(context.Background(), wipeTimeout)
		defer cancel()
		s.session.Settle()
		s.session.Stop(lending.ErrEnded.Error())
		err := s.session.Wipe(ctx)
		s.session.Close()
		s.loan.mu.Lock()
		s.loan.separate = slices.DeleteFunc(s.loan.separate, func(other *Separate) bool { return other == s })
		s.loan.mu.Unlock()

		blank.Lock()
		defer blank.Unlock()
		if blank.browsers == nil {
			blank.browsers = map[launchKey][]*bridge.Browser{}
		}
		if key := s.loan.lender.key(""); err == nil && len(blank.browsers[key]) < maxSpare {
			blank.browsers[key] = append(blank.browsers[key], s.browser)
		} else {
			s.browser.Close()
		}
	})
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
	for _, s := range l.separates() {
		all = append(all, s.session)
	}
	return all
}

func (d *Lender) blankBrowser(ctx context.Context) (*bridge.Browser, error) {
	key := d.key("")
	blank.Lock()
	for len(blank.browsers[key]) > 0 {
		b := blank.browsers[key][0]
		if blank.browsers[key] = blank.browsers[key][1:]; !isClosed(b.Done()) {
			blank.Unlock()
			return b, nil
		}
	}
	blank.Unlock()
	launcher, ok := d.Provider.(provider.Launcher)
	if !ok {
		launcher = provider.ManagedFromEnv()
	}
	return launcher.Launch(ctx, d.App)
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
