package loan

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/remedy"
)

// guardGate puts the sandbox's guard on the bridge. It refuses everything until the guard is there.
type guardGate struct {
	loan     *Loan
	guard    *atomic.Pointer[guard.Guard] // shared by a loan and those inside it: the innermost judges
	session  atomic.Pointer[lending.Session]
	browser  *bridge.Browser
	host     atomic.Pointer[guardGate] // judges in its place, for a profile that outlasts its loan
	own      atomic.Bool               // the session's login is the test's own
	chosen   atomic.Bool               // the test has chosen that login, and not merely been given it
	handover sync.Mutex                // held while the person deals with a stop
}

var (
	kinds = map[lending.Kind]gate.Kind{
		lending.Navigation: gate.Navigation, lending.Frame: gate.Frame,
		lending.Subresource: gate.Subresource, lending.Script: gate.Script, lending.Socket: gate.Socket,
	}
	actions = map[gate.Action]lending.Action{
		gate.Send: lending.Send, gate.Swallow: lending.Swallow, gate.Park: lending.Park,
	}
)

// LinesFor returns the narrowest patterns for a write that a page sent by itself. See [guard.Sandbox.LinesFor].
func (d *Lender) LinesFor(r *lending.Request) (pass, drop, unclear []string) {
	return d.Sandbox.LinesFor(toSandbox(r))
}

func toSandbox(r *lending.Request) *gate.Request {
	return &gate.Request{
		Method: r.Method, URL: r.URL, Header: r.Header, Body: r.Body, Partial: r.Partial,
		Kind: kinds[r.Kind], Page: r.Page, RedirectedFrom: r.RedirectedFrom,
		Control: r.Control, Prompted: r.Prompted, Passwords: r.Passwords, Filled: r.Filled,
	}
}

func (g *guardGate) Judge(ctx context.Context, r *lending.Request) lending.Verdict {
	if host := g.host.Load(); host != nil {
		if isClosed(host.loan.cut) && host.loan.lender.App.Harmless(r) {
			return lending.Verdict{Action: lending.Send}
		}
		g = host
	}
	gd := g.guard.Load()
	if gd == nil {
		return lending.Verdict{Reason: "the test has not begun"}
	}
	v, again := g.judge(ctx, gd, toSandbox(r))
	if again {
		return lending.Verdict{Action: lending.Redirect, Location: r.URL.String()}
	}
	if v.Action == gate.Refuse && r.Kind == lending.Navigation && r.Method == http.MethodGet {
		back := cmp.Or(r.RedirectedFrom, r.Page)
		if back != "" && g.loan.handOver(ctx, gate.StopLogin, r.URL.String()) {
			return lending.Verdict{Action: lending.Redirect, Location: back}
		}
	}
	verdict := lending.Verdict{Action: actions[v.Action], Reason: v.Reason, Wait: v.Wait, Answered: v.Answered}
	if v.Action == gate.Refuse && g.loan.config.Scope.OnRefusal != nil {
		verdict.Action = lending.Explain
	}
	if v.Done != nil {
		verdict.Done = func(r *lending.Response) { v.Done((*gate.Response)(r)) }
	}
	return verdict
}

func (g *guardGate) Notice(kind lending.NoticeKind, detail string) {
	g = cmp.Or(g.host.Load(), g)
	gd := g.guard.Load()
	if gd == nil {
		return
	}
	switch kind {
	case lending.Note:
		gd.Note(detail)
	case lending.Kept:
		gd.Notice(detail)
	case lending.Incident:
		gd.Incident(detail)
	case lending.Control:
		gd.Stop(gate.StopControl, "the test tried to activate "+detail+", which the policy's controls forbid")
	case lending.Lost:
		gd.Stop(gate.StopBrowser, detail)
	case lending.Stopped:
		gd.Stop(gate.StopPerson, detail)
	case lending.Captcha:
		gd.Stop(gate.StopCaptcha, g.loan.config.Scope.Dialect.Sprintf(
			"a captcha appeared on %s; exempt the test accounts from it, or use %v", detail, remedy.Handover))
		go g.loan.handOverCaptcha(detail)
	case lending.Permission:
		if allowed := g.loan.config.Permissions; slices.Contains(allowed, detail) || slices.Contains(allowed, "*") {
			gd.Note("the page asked for the permission " + detail + ", and was denied")
		} else {
			gd.Stop(gate.StopPermission, g.loan.config.Scope.Dialect.Sprintf(
				"the page asked for the permission %s; to have it denied and go on, use %v",
				detail, remedy.Permission.With(detail)))
		}
	}
}

func (g *guardGate) AllowsDownload(address string) bool {
	g = cmp.Or(g.host.Load(), g)
	if allow := g.loan.config.AllowDownload; allow != nil && allow() {
		return true
	}
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		address = u.Scheme + "://" + u.Host + u.Path
	} else {
		address = "a file that it made"
	}
	g.guard.Load().Stop(gate.StopDownload, g.loan.config.Scope.Dialect.Sprintf(
		"the page began to download %s; use %v", address, remedy.Downloads))
	return false
}
