package loan

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// LoggedInItself reports whether the test, or its set-up, has gone to log in.
func (l *Loan) LoggedInItself() bool {
	return l.loggedIn.Load() || l.parent != nil && l.parent.LoggedInItself()
}

// judge has the guard decide. A request that changes the lent login first takes the browser over, where it can.
func (g *guardGate) judge(ctx context.Context, gd *guard.Guard, r *gate.Request) (_ gate.Verdict, again bool) {
	l := g.loan
	first := r.Kind == gate.Navigation && r.Method == http.MethodGet && r.RedirectedFrom == "" &&
		!strings.HasPrefix(r.Page, "http")
	logsIn := l.Sandbox.LogsIn(r)
	if !g.own.Load() {
		if !logsIn && (!l.MayTakeOver() || !l.Sandbox.LogsOut(r)) {
			sentThere := r.Kind == gate.Navigation && l.Sandbox.IsLogin(r.URL)
			if !sentThere || !l.takeOverChanged(ctx) {
				return l.lent.note(r, gd.Judge(ctx, r)), false
			}
		} else if err := g.TakeOver(ctx, "opening "+r.URL.Path); err != nil {
			if first && l.Sandbox.IsLogin(r.URL) && !l.config.Handover {
				gd.Stop(gate.StopLogin, err.Error())
			}
			return gd.Judge(ctx, r), false
		}
	}
	// A test that begins at the login page, and has asked for no login, expects to be logged out there.
	if logsIn {
		l.loggedIn.Store(true)
	}
	if logsIn && !g.chosen.Swap(true) && first && !l.config.ExpectsLogin {
		if err := g.browser.Wipe(ctx, l.lender.App); err != nil {
			gd.Stop(gate.StopBrowser, "the browser could not be logged out: "+err.Error())
		}
		return gate.Verdict{}, true
	}
	if r.Kind != gate.Subresource && r.Kind != gate.Socket && !l.Sandbox.Policy.AnyAccount {
		header, err := (*g.session.Load()).Credentials(ctx, l.lender.probeURL())
		if err == nil {
			err = l.admit(ctx, gd, header)
		}
		if err != nil {
			return unidentified(ctx, gd, err), false
		}
	}
	return l.lent.note(r, gd.JudgeOwn(ctx, r)), false
}

// admit stops the test if these credentials are those of someone whom the policy does not allow.
func (l *Loan) admit(ctx context.Context, gd *guard.Guard, credentials http.Header) error {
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
