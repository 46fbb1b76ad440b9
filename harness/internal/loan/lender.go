package loan

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// Lender finds the browser for an account of one app.
type Lender struct {
	Policy   *sandbox.Policy
	Sandbox  *guard.Sandbox
	Provider provider.Provider
	App      bridge.App

	config Config
	home   string
	// justLoggedOut holds, by browser, an answer for Identify to give once. It spares a second round trip.
	justLoggedOut sync.Map
}

// login is one app in one browser.
type login struct {
	browser *bridge.Browser
	app     string
}

var (
	// identities holds who each login was when last asked. It only guides the choice: every loan checks again.
	identities sync.Map
	// halts holds why no more tests may use a login.
	halts sync.Map
)

// NewLender loads the policy and chooses the provider, as config says.
func NewLender(config Config) (*Lender, error) {
	d := &Lender{Policy: config.Policy, Provider: config.Provider, config: config}
	var err error
	if d.Policy == nil {
		if d.Policy, err = nearestPolicy(); err != nil {
			return nil, err
		}
	}
	if d.Sandbox, err = guard.New(d.Policy); err != nil {
		return nil, err
	}
	if d.home, err = sandbox.Home(); err != nil {
		return nil, err
	}
	if d.Provider == nil {
		if d.Provider, err = provider.Default(d.home); err != nil {
			return nil, err
		}
	}
	d.App = bridge.App{
		BaseURL: d.Sandbox.URL(""), Origins: d.Sandbox.Origins(),
		Harmless: func(r *lending.Request) bool { return d.Sandbox.Harmless(toSandbox(r)) },
	}
	d.App.BasicAuth, d.App.IgnoreHTTPSErrors = d.basicAuth(), config.IgnoreHTTPSErrors || d.Policy.IgnoreHTTPSErrors
	d.App.Sockets, d.App.RiskyWords = d.Sandbox.Sockets(), d.Sandbox.RiskyWords()
	return d, nil
}

func nearestPolicy() (*sandbox.Policy, error) {
	path, err := sandbox.FindPolicy(startDir)
	if err != nil {
		return nil, err
	}
	return sandbox.LoadPolicy(path)
}

// startDir is the package's folder, even after a test has changed directory.
var startDir, _ = os.Getwd()

// Browser returns a browser that is logged in as account, or with "" as any listed one. It holds no lease.
func (d *Lender) Browser(ctx context.Context, account string) (*bridge.Browser, string, error) {
	wanted, err := d.Sandbox.Accounts(account, "")
	if err != nil {
		return nil, "", err
	}
	offer, err := d.offer(ctx, wanted)
	if err != nil {
		return nil, "", err
	}
	b, err := d.take(ctx, offer, offer.accounts[0])
	return b, offer.accounts[0], err
}

// offer is the accounts that a loan can have.
type offer struct {
	accounts []string
	browsers map[string]*bridge.Browser // by account; nil when they are to be launched
	// remembered is set when a browser's identity was not asked for anew.
	remembered bool
}

func (d *Lender) offer(ctx context.Context, wanted []string) (offer, error) {
	browsers, err := d.Provider.Browsers(ctx, d.App)
	if err != nil {
		return offer{}, err
	}
	if o := d.remembered(browsers, wanted); len(o.accounts) > 0 {
		o.remembered = true
		return o, nil
	}
	found, loggedOut := d.identifyAll(ctx, browsers)
	if o := d.remembered(browsers, wanted); len(o.accounts) > 0 {
		return o, nil
	}
	if _, launches := d.Provider.(provider.Launcher); launches && len(loggedOut) == len(browsers) {
		return offer{accounts: wanted}, nil
	}
	if len(loggedOut) > 0 && d.config.Handover && attended(loggedOut[0]) && d.halted(loggedOut[0]) == nil {
		if askToDealWith(ctx, loggedOut[0], gate.StopLogin, strings.Join(wanted, " or "), d.App.BaseURL) {
			return d.offer(ctx, wanted)
		}
		d.halt(loggedOut[0], errors.New("nobody logged in when asked"))
	}
	return offer{}, errors.Join(append(found,
		fmt.Errorf("tests may run only as %s; log in to %s as that, in a paired profile",
			strings.Join(wanted, " or "), d.App.BaseURL))...)
}

func (d *Lender) remembered(browsers []*bridge.Browser, wanted []string) offer {
	o := offer{browsers: map[string]*bridge.Browser{}}
	for _, account := range wanted {
		i := slices.IndexFunc(browsers, func(b *bridge.Browser) bool {
			who, _ := identities.Load(login{b, d.App.BaseURL})
			return who == account
		})
		if i >= 0 {
			o.accounts, o.browsers[account] = append(o.accounts, account), browsers[i]
		}
	}
	return o
}

// identifyAll asks each browser who it is, and describes what it finds.
func (d *Lender) identifyAll(
	ctx context.Context, browsers []*bridge.Browser,
) (found []error, loggedOut []*bridge.Browser) {
	for _, b := range browsers {
		who, err := d.Identify(ctx, b)
		if errors.Is(err, guard.ErrLoggedOut) {
			loggedOut = append(loggedOut, b)
		}
		if err == nil {
			err = fmt.Errorf("logged in as %q", who)
		}
		found = append(found, fmt.Errorf("browser %q: %w", b.Name(), err))
	}
	return found, loggedOut
}

// Identify returns who is logged in to the app in b, whether or not that is a listed account.
func (d *Lender) Identify(ctx context.Context, b *bridge.Browser) (string, error) {
	if err, known := d.justLoggedOut.LoadAndDelete(b); known {
		return "", err.(error)
	}
	who, err := d.Sandbox.Identify(ctx, d.Reach(b))
	identities.Store(login{b, d.App.BaseURL}, who)
	return who, err
}

// changed reports whether b is no longer logged in as account. cause is why its loan did not begin.
func (d *Lender) changed(ctx context.Context, b *bridge.Browser, account string, cause error) bool {
	if errors.Is(cause, guard.ErrLoggedOut) {
		identities.Delete(login{b, d.App.BaseURL})
		d.justLoggedOut.Store(b, cause)
		return true
	}
	who, _ := d.Identify(ctx, b)
	return who != account
}

// take returns the offer's browser for account.
func (d *Lender) take(ctx context.Context, o offer, account string) (*bridge.Browser, error) {
	if b := o.browsers[account]; b != nil {
		return b, nil
	}
	return launched.take(ctx, d, account)
}

func (d *Lender) halt(b *bridge.Browser, reason error) {
	halts.LoadOrStore(login{b, d.App.BaseURL}, reason)
}

func (d *Lender) halted(b *bridge.Browser) error {
	reason, _ := halts.Load(login{b, d.App.BaseURL})
	err, _ := reason.(error)
	return err
}
