package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/remedy"
)

// Private reports whether the policy has a private database, which takes back a write whoever made it.
func (s *Sandbox) Private() bool { return s.Database != nil && s.Database.Private }

// LogsIn reports whether a request looks like a step of logging in or signing up.
func (s *Sandbox) LogsIn(r *gate.Request) bool {
	reads := payload.IsRead(r.Method)
	if !s.Contains(r.URL) || reads && (r.Kind == gate.Subresource || r.RedirectedFrom != "") {
		return false
	}
	last := path.Base(r.URL.Path)
	return s.AtLogin(r.URL) || reads && r.Kind == gate.Navigation && guess.IsLoginPage(last) ||
		!reads && guess.SendsLogin(last, r.Body)
}

// LogsOut reports whether a request does nothing but end a login.
func (s *Sandbox) LogsOut(r *gate.Request) bool { return s.Classify(r, nil).LogsOut() }

// Whose returns the name of whoever b is logged in as, listed or not. When nobody is, the error is ErrLoggedOut.
func (s *Sandbox) Whose(ctx context.Context, b Browser) (string, error) { return s.probeName(ctx, b) }

// Admit stops the test if a login of its own is one that the policy does not allow.
func (g *Guard) Admit(name string) {
	rules := g.loan.Rules
	if !slices.Contains(rules.Names(""), name) && !g.IsAccount(name) {
		g.Stop(gate.StopIdentity, fmt.Sprintf("the test is logged in as %q, who is not among the accounts in %s; "+
			"list that account, or with a managed browser and a private database add `any_account: true`",
			name, rules.Source.Where("accounts")))
	}
}

// AllowOtherLogin lets a test change the lent login, which only a private database can do without. owned reports that
// it has done so, and takeOver is asked when a check finds someone else or nobody. Call it before the first request.
func (g *Guard) AllowOtherLogin(owned func() bool, takeOver func(context.Context) bool) {
	expect := g.loan.Expect
	g.loan.Expect = func(ctx context.Context, account string, aliases []string) error {
		if owned() {
			return nil
		}
		err := expect(ctx, account, aliases)
		if (IsMismatch(err) || errors.Is(err, ErrLoggedOut)) && takeOver(ctx) {
			return nil
		}
		return err
	}
}

// IsMismatch reports whether err says that someone else is logged in.
func IsMismatch(err error) bool { return errors.As(err, new(*permit.Mismatch)) }

// IsAccount reports whether name is the loan's account, or what a test has renamed that to.
func (g *Guard) IsAccount(name string) bool {
	return name == g.loan.Account || slices.Contains(g.loan.Renaming.Aliases(), name)
}

// JudgeOwn is Judge for a request that has no login, or one of the test's own, which it may begin and end.
func (g *Guard) JudgeOwn(ctx context.Context, r *gate.Request) gate.Verdict {
	rules := g.loan.Rules
	f, private := rules.Classify(r, g.loan.Custom), rules.Database != nil && rules.Database.Private
	logsIn := r.Method == http.MethodPost && rules.AtLogin(r.URL) && !f.Risky
	switch state := g.loan.Log.State(); {
	case state.Ended || state.Stopped:
	case f.Class == policy.LoginPage:
		return gate.Verdict{Action: gate.Send}
	case f.Class != policy.Write:
	case logsIn || private && f.LogsOut():
		g.learnSecrets(f)
		g.Note("passed, for the test's own login: " + f.Request.Verb + " " + pattern.Path(r.URL))
		// Waiting for the answer keeps a page from leaving before it has its cookie.
		return gate.Verdict{Action: gate.Send, Done: func(*gate.Response) {}}
	case !private && g.scope.Level != Draft:
		g.learnSecrets(f)
		return g.refuse(f.Request, gate.Refusal{
			Rule: "it is not sent as " + g.loan.Account + ", who would have to undo it",
			Remedy: remedy.Say("to write as nobody or as a second user, give the policy a private database; " +
				"if it only logs in, list it under pass"),
		})
	}
	return g.Judge(ctx, r)
}
