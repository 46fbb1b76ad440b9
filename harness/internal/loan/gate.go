package loan

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/backstage"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/remedy"
)

// gate puts the sandbox's guard on the bridge. It refuses everything until the guard is there.
type gate struct {
	loan     *Loan
	guard    atomic.Pointer[guard.Guard]
	control  atomic.Value // the label of the control that was used last
	handover sync.Mutex   // held while the person deals with a stop
}

var (
	kinds = map[lending.Kind]guard.Kind{
		lending.Navigation: guard.Navigation, lending.Frame: guard.Frame,
		lending.Subresource: guard.Subresource, lending.Script: guard.Script, lending.Socket: guard.Socket,
	}
	actions = map[guard.Action]lending.Action{
		guard.Send: lending.Send, guard.Swallow: lending.Swallow, guard.Park: lending.Park,
	}
)

// DropPatterns returns the narrowest patterns that hold a request back.
func (d *Lender) DropPatterns(r *lending.Request) []string {
	return backstage.DropPatterns(d.Sandbox, toSandbox(r))
}

func toSandbox(r *lending.Request) *guard.Request {
	return &guard.Request{
		Method: r.Method, URL: r.URL, Header: r.Header, Body: r.Body, Partial: r.Partial,
		Kind: kinds[r.Kind], Page: r.Page, RedirectedFrom: r.RedirectedFrom,
	}
}

func (g *gate) Judge(ctx context.Context, r *lending.Request) lending.Verdict {
	gd := g.guard.Load()
	if gd == nil {
		return lending.Verdict{Reason: "the test has not begun"}
	}
	request := toSandbox(r)
	request.Control, _ = g.control.Load().(string)
	v := gd.Judge(ctx, request)
	if v.Action == guard.Send && r.Kind == lending.Navigation && r.Method == http.MethodGet {
		g.control.Store("") // nothing has been used on the new page
	}
	if v.Action == guard.Refuse && r.Kind == lending.Navigation && r.Method == http.MethodGet {
		back := cmp.Or(r.RedirectedFrom, r.Page)
		if back != "" && g.loan.handOver(ctx, sandbox.StopLogin, r.URL.String()) {
			return lending.Verdict{Action: lending.Redirect, Location: back}
		}
	}
	verdict := lending.Verdict{Action: actions[v.Action], Reason: v.Reason, Wait: v.Wait}
	if v.Action == guard.Refuse && g.loan.config.OnRefusal != nil {
		verdict.Action = lending.Explain
	}
	if v.Done != nil {
		verdict.Done = func(r *lending.Response) { v.Done((*guard.Response)(r)) }
	}
	return verdict
}

func (g *gate) Notice(kind lending.NoticeKind, detail string) {
	gd := g.guard.Load()
	if gd == nil {
		return
	}
	switch kind {
	case lending.Note:
		gd.Note(detail)
	case lending.Kept:
		backstage.Notice(gd, detail)
	case lending.Incident:
		gd.Incident(detail)
	case lending.Activated:
		g.control.Store(detail)
	case lending.Control:
		gd.Stop(sandbox.StopControl, "the test tried to activate "+detail+", which the policy's controls forbid")
	case lending.Lost:
		gd.Stop(sandbox.StopBrowser, detail)
	case lending.Stopped:
		gd.Stop(sandbox.StopPerson, detail)
	case lending.Captcha:
		gd.Stop(sandbox.StopCaptcha, g.loan.config.Dialect.Sprintf(
			"a captcha appeared on %s; exempt the test accounts from it, or use %v", detail, remedy.Handover))
		go g.loan.handOverCaptcha(detail)
	case lending.Permission:
		if allowed := g.loan.config.Permissions; slices.Contains(allowed, detail) || slices.Contains(allowed, "*") {
			gd.Note("the page asked for the permission " + detail + ", and was denied")
		} else {
			gd.Stop(sandbox.StopPermission, g.loan.config.Dialect.Sprintf(
				"the page asked for the permission %s; to have it denied and go on, use %v",
				detail, remedy.Permission.With(detail)))
		}
	}
}

func (g *gate) AllowsDownload(address string) bool {
	if allow := g.loan.config.AllowDownload; allow != nil && allow() {
		return true
	}
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		address = u.Scheme + "://" + u.Host + u.Path
	} else {
		address = "a file that it made"
	}
	g.guard.Load().Stop(sandbox.StopDownload, g.loan.config.Dialect.Sprintf(
		"the page began to download %s; use %v", address, remedy.Downloads))
	return false
}
