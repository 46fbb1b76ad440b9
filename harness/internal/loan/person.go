package loan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/remedy"
)

// attended reports whether a person can be asked.
func attended(b *bridge.Browser) bool { return b.Attended() && os.Getenv("CI") == "" }

// Approve runs action twice. The first time, its risky write is only described, and the person is asked about it.
// If they agree, the second time that exact write is sent.
func (l *Loan) Approve(ctx context.Context, reason string, action func() error) error {
	if l.config.Scope.Level != guard.HighRisk {
		return errors.New(l.config.Scope.Dialect.Sprintf("an approval needs the option %v", remedy.HighRisk))
	}
	if !attended(l.browser) {
		return errors.New(l.config.Scope.Dialect.Sprintf(
			"a high-risk write needs a person's approval, and this run is unattended; "+
				"run it in a paired browser with CI unset, or assert on the write with %v", remedy.Draft))
	}
	l.session.TakeControl()
	proposals := l.Guard.Rehearse()
	proposal, err := outcomeOf(l, action, proposals)
	if err != nil || proposal == nil {
		l.Guard.Approve(nil, false)
		return cmp.Or(err, errors.New("the action sent no high-risk write; only those need Approve"))
	}
	proposal.Control = l.session.TakeControl()

	yes, err := l.browser.Ask(ctx, l.question(reason, proposal))
	sent := l.Guard.Approve(proposal, yes)
	if err != nil || !yes {
		return cmp.Or(err, errors.New("the write was not approved, and was not sent"))
	}
	_, err = outcomeOf(l, action, sent)
	l.Guard.Approve(nil, false)
	switch used := l.Guard.ApprovalUsed(); {
	case used && l.failed():
		return errors.New("the approved write was sent, and the test failed after that; " +
			"the cause is at the end of its output")
	case used:
		return err
	case l.failed():
		return errors.New("the approved write was not sent; the cause is at the end of the test's output")
	}
	return cmp.Or(err, errors.New("the action did not send the approved write when it was repeated; it must be repeatable"))
}

// outcomeOf runs action, and waits briefly for what the guard makes of its write.
func outcomeOf[T any](l *Loan, action func() error, outcome <-chan T) (value T, err error) {
	if err := action(); err != nil {
		return value, err
	}
	l.Settle()
	select {
	case value = <-outcome:
	case <-l.cut:
	case <-time.After(timeout.Action):
	}
	return value, nil
}

func (l *Loan) question(reason string, p *sandbox.Proposal) lending.Question {
	q := lending.Question{
		Title: "Approve this change?", Yes: "Approve once", Timeout: cmp.Or(l.config.ApprovalTimeout, timeout.Approval),
	}
	for _, change := range p.Changes {
		q.Changes = append(q.Changes, lending.Change(change))
	}
	for _, fact := range [][2]string{
		{"Test", l.Test() + ": " + reason}, {"Account", p.Account}, {"Environment", p.Environment}, {"Page", p.Page},
		{"Object", p.Object}, {"Control", p.Control}, {"Expected effect", p.Effect}, {"Undo", p.Undo},
		{"Unknown", strings.Join(p.Unknown, "\n")},
	} {
		q.Facts = append(q.Facts, lending.Fact{Label: fact[0], Text: cmp.Or(fact[1], "none")})
	}
	return q
}

// askToDealWith asks the person to log in again or solve a captcha, in a tab of their own.
func askToDealWith(ctx context.Context, b *bridge.Browser, kind gate.StopKind, account, page string) bool {
	title := fmt.Sprintf("Log in again as %s, then continue", account)
	if kind == gate.StopCaptcha {
		title = "Solve the captcha, then continue"
	}
	yes, _ := b.Ask(ctx, lending.Question{
		Title: title, Yes: "Continue", Visit: page, Timeout: timeout.Handover,
		Facts: []lending.Fact{
			{Label: "Page", Text: page},
			{Label: "Meanwhile", Text: "The test waits, and sends nothing."},
		},
	})
	return yes
}

// handOver lets the person deal with a stop of the given kind, and reports whether the loan goes on.
func (l *Loan) handOver(ctx context.Context, kind gate.StopKind, page string) bool {
	if !l.config.Handover || !attended(l.browser) {
		return false
	}
	l.gate.handover.Lock()
	defer l.gate.handover.Unlock()
	if stop, stopped := l.Guard.Stopped(); !stopped || stop != kind || l.lender.halted(l.browser) != nil {
		return false
	}
	if askToDealWith(ctx, l.browser, kind, l.Account, page) && l.Guard.Resume(ctx) == nil {
		return true
	}
	cause := fmt.Errorf("nobody dealt with the %s that stopped %s, so the remaining tests do not run", kind, l.Test())
	l.lender.halt(l.browser, cause)
	return false
}

func (l *Loan) handOverCaptcha(page string) {
	if l.handOver(context.Background(), gate.StopCaptcha, page) {
		l.session.Reload()
	}
}

// handOverForRollback gives the person the chance to log in again, without which the undo stays in the journal.
func (l *Loan) handOverForRollback(ctx context.Context) {
	if !l.config.Handover || !l.writes() || !attended(l.browser) || l.lender.halted(l.browser) != nil {
		return
	}
	_, err := l.Sandbox.Identify(ctx, visitor{Transport: l.session.Transport()})
	if errors.Is(err, guard.ErrLoggedOut) {
		askToDealWith(ctx, l.browser, gate.StopLogin, l.Account, l.lender.App.BaseURL)
	}
}
