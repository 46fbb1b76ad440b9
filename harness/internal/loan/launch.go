package loan

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
)

// maxSpare bounds the idle browsers that are kept for apps other than the one in use.
const maxSpare = 2

// launched holds the browsers that this process has logged in, one for each account of each app.
var launched launches

type launches struct {
	mu  sync.Mutex
	all []*launch // the one used longest ago first
}

type launch struct {
	key   launchKey
	users int
	used  bool // a loan has given it back
	ready chan struct{}
	// Set before ready is closed. A failed login is kept and not tried again, as that could lock the account.
	browser *bridge.Browser
	err     error
}

type launchKey struct {
	provider, app, account string
	anyCertificate         bool
}

func (l *launch) ended() bool { return isClosed(l.ready) && l.err == nil && isClosed(l.browser.Done()) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (d *Lender) key(account string) launchKey {
	sites := d.App.BaseURL + fmt.Sprint(d.App.Origins)
	key := launchKey{fmt.Sprintf("%#v", d.Provider), sites, account, d.App.IgnoreHTTPSErrors}
	if pointer := fmt.Sprintf("%p", d.Provider); pointer[0] == '0' {
		key.provider = pointer // what it points to may change
	}
	return key
}

// take returns the browser of account, which it launches and logs in the first time. Give it back after use.
func (s *launches) take(ctx context.Context, d *Lender, account string) (*bridge.Browser, error) {
	key := d.key(account)
	s.mu.Lock()
	s.all = slices.DeleteFunc(s.all, (*launch).ended)
	l := &launch{key: key, ready: make(chan struct{})}
	if i := slices.IndexFunc(s.all, func(other *launch) bool { return other.key == key }); i >= 0 {
		l = s.all[i]
		s.all = slices.Delete(s.all, i, i+1)
	} else {
		s.closeSpare(key.app)
		go func() {
			l.browser, l.err = d.launch(context.WithoutCancel(ctx), account)
			close(l.ready)
		}()
	}
	l.users++
	s.all = append(s.all, l)
	s.mu.Unlock()
	select {
	case <-l.ready:
		return l.browser, l.err
	case <-ctx.Done():
		return nil, fmt.Errorf("log a browser in as %s: %w", account, context.Cause(ctx))
	}
}

func (s *launches) giveBack(b *bridge.Browser) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(b); i >= 0 && s.all[i].users > 0 {
		s.all[i].users--
		s.all[i].used = true
	}
}

func (s *launches) index(b *bridge.Browser) int {
	return slices.IndexFunc(s.all, func(l *launch) bool { return isClosed(l.ready) && l.browser == b })
}

func (s *launches) has(b *bridge.Browser) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.index(b) >= 0
}

// retire lends b no more, and leaves it to the caller to close. It fails if another loan is using b.
func (s *launches) retire(b *bridge.Browser) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(b)
	if i < 0 || s.all[i].users > 1 {
		return false
	}
	s.all = slices.Delete(s.all, i, i+1)
	return true
}

// retireUsed retires b if its login has served a loan, and so is worth making again.
func (s *launches) retireUsed(b *bridge.Browser) bool {
	s.mu.Lock()
	i := s.index(b)
	used := i >= 0 && s.all[i].used
	s.mu.Unlock()
	return used && s.retire(b)
}

func (s *launches) closeSpare(app string) {
	spare := 0
	for i, l := range slices.Backward(s.all) {
		// A remote browser serves every app, so only a managed one is closed.
		if l.users > 0 || l.key.app == app || l.err != nil || l.browser.Installation().Profile == "" {
			continue
		}
		if spare++; spare > maxSpare {
			go l.browser.Close()
			s.all = slices.Delete(s.all, i, i+1)
		}
	}
}

func (d *Lender) launch(ctx context.Context, account string) (*bridge.Browser, error) {
	logIn, err := d.loginFunc(account)
	if err != nil {
		return nil, err
	}
	if b := d.logInAgain(ctx, account); b != nil {
		return b, nil
	}
	if d.config.LoginPage == nil {
		go driver.Start() //nolint:errcheck // meanwhile; Connect reports its error
	}
	var b *bridge.Browser
	if _, managed := d.Provider.(provider.Managed); managed {
		b, err = d.blankBrowser(ctx)
	} else {
		b, err = d.Provider.(provider.Launcher).Launch(ctx, d.App)
	}
	if err != nil || logIn == nil {
		return b, err
	}
	if err := d.logIn(ctx, b, account, logIn); err != nil {
		b.Close()
		return nil, fmt.Errorf("log in as %s: %w", account, err)
	}
	return b, nil
}
