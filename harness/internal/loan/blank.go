package loan

import (
	"context"
	"slices"
	"sync"

	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
)

// blanks holds the managed browsers in which nobody is logged in, and that no test is using.
var blanks struct {
	sync.Mutex
	all []blank // the oldest first
}

type blank struct {
	key     launchKey // with the account of login
	browser func() (*bridge.Browser, error)
	// login is the lent login that it had before a test took it over, if any.
	login lending.SavedLogin
}

func addBlank(b blank) {
	blanks.Lock()
	defer blanks.Unlock()
	if blanks.all = append(blanks.all, b); len(blanks.all) > maxSpare+1 {
		go func(oldest blank) {
			if browser, err := oldest.browser(); err == nil {
				browser.Close()
			}
		}(blanks.all[0])
		blanks.all = blanks.all[1:]
	}
}

func takeBlank(key launchKey) (*bridge.Browser, lending.SavedLogin) {
	for {
		blanks.Lock()
		i := slices.IndexFunc(blanks.all, func(b blank) bool { return b.key == key })
		if i < 0 {
			blanks.Unlock()
			return nil, nil
		}
		b := blanks.all[i]
		blanks.all = slices.Delete(blanks.all, i, i+1)
		blanks.Unlock()
		if browser, err := b.browser(); err == nil && !isClosed(browser.Done()) {
			return browser, b.login
		}
	}
}

// Warm starts the managed browser that the first loan will need.
func (d *Lender) Warm(ctx context.Context) {
	managed, ok := d.Provider.(provider.Managed)
	blanks.Lock()
	has := slices.ContainsFunc(blanks.all, func(b blank) bool { return b.key == d.key("") })
	blanks.Unlock()
	if !ok || has {
		return
	}
	launch := sync.OnceValues(func() (*bridge.Browser, error) {
		b, err := managed.Launch(ctx, d.App)
		if err == nil { // a first session opens the tabs that later ones use
			if session, err := b.Open(ctx, lending.Terms{App: d.App, Login: true}, &openGate{}); err == nil {
				session.Close()
			}
		}
		return b, err
	})
	go launch() //nolint:errcheck // the loan then launches another, and reports why that fails
	addBlank(blank{key: d.key(""), browser: launch})
}

func (d *Lender) blankBrowser(ctx context.Context) (*bridge.Browser, error) {
	if b, _ := takeBlank(d.key("")); b != nil {
		return b, nil
	}
	managed, ok := d.Provider.(provider.Managed)
	if !ok {
		managed = provider.ManagedFromEnv()
	}
	return managed.Launch(ctx, d.App)
}

// Manages reports whether the provider launches a browser for each account.
func (d *Lender) Manages() bool {
	_, launches := d.Provider.(provider.Launcher)
	_, remote := d.Provider.(provider.Remote)
	return launches && !remote
}

// putAway wipes a browser for a later test, or closes it. login is account's, from before a test changed it.
func (d *Lender) putAway(b *bridge.Browser, account string, login lending.SavedLogin) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout.Wipe)
	defer cancel()
	if login == nil {
		account = ""
	}
	if b.Wipe(ctx, d.App) != nil {
		b.Close()
		return
	}
	addBlank(blank{d.key(account), func() (*bridge.Browser, error) { return b, nil }, login})
}

// logInAgain returns the browser that a test took over, if it can have the login of account back.
func (d *Lender) logInAgain(ctx context.Context, account string) *bridge.Browser {
	b, login := takeBlank(d.key(account))
	if b == nil {
		return nil
	}
	if login.Restore(ctx) == nil {
		if who, _ := d.Sandbox.Whose(ctx, visitor{Transport: b.Transport(d.App), stays: true}); who == account {
			return b
		}
	}
	d.putAway(b, "", nil)
	return nil
}
