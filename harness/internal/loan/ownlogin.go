package loan

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/remedy"
)

// ownLogins is set once a test of this process has had a login of its own, and so may have ended the lent one.
var ownLogins atomic.Bool

// lentLogin is the account's login in the lent browser, which a loan shares with those inside it.
// When a test takes the browser over, a copy of the credentials stands in for it.
type lentLogin struct {
	visitor
	mu   sync.Mutex // held during a takeover
	copy atomic.Pointer[direct]
	// retired says that the browser is closed with the loan.
	retired atomic.Bool
	// admitted has the credentials of tests' own logins that have been checked.
	admitted sync.Map
}

func (l *lentLogin) RoundTrip(r *http.Request) (*http.Response, error) {
	if copied := l.copy.Load(); copied != nil {
		return copied.RoundTrip(r)
	}
	return l.visitor.RoundTrip(r)
}

// Lends reports whether the lent browser is logged in as account, as far as Loaner has let it change.
func (l *Loan) Lends(account string) bool {
	return l.lent.copy.Load() == nil && account == l.root().Account
}

func (l *Loan) root() *Loan {
	for l.parent != nil {
		l = l.parent
	}
	return l
}

// MayTakeOver reports whether a test may change the login of the lent browser, which is then not lent again.
func (l *Loan) MayTakeOver() bool {
	return l.Sandbox.Private() && (l.lent.retired.Load() || launched.has(l.browser)) &&
		(l.parent == nil || l.config.OneContext)
}

// TakeOver makes the lent browser the test's own, or says why it cannot. act is what the test is about to do.
func (l *Loan) TakeOver(ctx context.Context, act string) error { return l.gate.TakeOver(ctx, act) }

func (g *guardGate) TakeOver(ctx context.Context, act string) error {
	l := g.loan
	l.lent.mu.Lock()
	defer l.lent.mu.Unlock()
	if g.own.Load() {
		return nil
	}
	if !l.MayTakeOver() || !launched.retire(l.browser) {
		return errors.New(l.config.Scope.Dialect.Sprintf(
			"%s would change the lent login of %s; for a browser of the test's own, use %v", act, l.Account, remedy.LoggedOut))
	}
	ownLogins.Store(true)
	l.lent.retired.Store(true)
	home, app := l.lender.App.BaseURL, l.lender.App
	copied := l.lender.direct(nil)
	for _, origin := range app.Origins {
		if strings.Contains(origin, "*") {
			continue
		}
		address := origin + "/"
		if strings.HasPrefix(home, address) {
			address = l.Sandbox.URL(l.Sandbox.Policy.Identity.From)
		}
		header, err := l.session.Credentials(ctx, address)
		if err != nil {
			return err
		}
		copied.credentials[origin] = header
	}
	g.guard.Load().Disown(ctx)
	l.lent.copy.Store(copied)
	l.session.Own()
	g.own.Store(true)
	return nil
}

// judge has the guard decide. A request that changes the lent login first takes the browser over, where it can.
func (g *guardGate) judge(ctx context.Context, gd *guard.Guard, r *gate.Request) (_ gate.Verdict, again bool) {
	l := g.loan
	first := r.Kind == gate.Navigation && r.Method == http.MethodGet && r.RedirectedFrom == "" &&
		!strings.HasPrefix(r.Page, "http")
	logsIn := l.Sandbox.LogsIn(r)
	if !g.own.Load() {
		if !logsIn && (!l.MayTakeOver() || !l.Sandbox.LogsOut(r)) {
			return gd.Judge(ctx, r), false
		}
		if err := g.TakeOver(ctx, "opening "+r.URL.Path); err != nil {
			if first && l.Sandbox.IsLogin(r.URL) && !l.config.Handover {
				gd.Stop(gate.StopLogin, err.Error())
			}
			return gd.Judge(ctx, r), false
		}
	}
	// A test that begins at the login page, and has asked for no login, expects to be logged out there.
	if logsIn && !g.chosen.Swap(true) && first && !l.config.ExpectsLogin {
		if err := (*g.session.Load()).Wipe(ctx); err != nil {
			gd.Stop(gate.StopBrowser, "the browser could not be logged out: "+err.Error())
		}
		return gate.Verdict{}, true
	}
	if r.Kind != gate.Subresource && r.Kind != gate.Socket && !l.Sandbox.Policy.AnyAccount {
		header, err := (*g.session.Load()).Credentials(ctx, l.Sandbox.URL(l.Sandbox.Policy.Identity.From))
		if err == nil {
			err = l.admit(ctx, gd, header)
		}
		if err != nil {
			return unidentified(ctx, gd, err), false
		}
	}
	return gd.JudgeOwn(ctx, r), false
}

// admit stops the test if these credentials are those of someone whom the policy does not allow.
func (l *Loan) admit(ctx context.Context, gd *guard.Guard, credentials http.Header) error {
	ownLogins.Store(true)
	key := fmt.Sprint(credentials)
	if _, known := l.lent.admitted.Load(key); known || len(credentials) == 0 || l.Sandbox.Policy.AnyAccount {
		return nil
	}
	name, err := l.Sandbox.Whose(ctx, l.lender.direct(credentials))
	if errors.Is(err, guard.ErrLoggedOut) {
		return nil // not noted, as the same cookie may be logged in next
	} else if err == nil {
		gd.Admit(name)
		l.lent.admitted.Store(key, true)
	}
	return err
}

func unidentified(ctx context.Context, gd *guard.Guard, err error) gate.Verdict {
	if ctx.Err() == nil && !errors.Is(err, lending.ErrEnded) {
		gd.Stop(gate.StopIdentity, "the test's own login could not be checked: "+err.Error())
	}
	return gate.Verdict{Action: gate.Block, Reason: err.Error()}
}
