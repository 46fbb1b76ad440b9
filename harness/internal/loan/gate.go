package loan

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/loaner/loaner/internal/remedy"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/sandbox"
)

// gate puts the sandbox's guard on the bridge. It refuses everything until the guard is there.
type gate struct {
	loan     *Loan
	guard    atomic.Pointer[sandbox.Guard]
	control  atomic.Value // the label of the control that was used last
	handover sync.Mutex   // held while the person deals with a stop
}

var (
	kinds = map[bridge.Kind]sandbox.Kind{
		bridge.Navigation: sandbox.Navigation, bridge.Frame: sandbox.Frame, bridge.Subresource: sandbox.Subresource,
		bridge.Script: sandbox.Script, bridge.Socket: sandbox.Socket,
	}
	actions = map[sandbox.Action]bridge.Action{sandbox.Send: bridge.Send, sandbox.Swallow: bridge.Swallow, sandbox.Park: bridge.Park}
)

func toSandbox(r *bridge.Request) *sandbox.Request {
	return &sandbox.Request{
		Method: r.Method, URL: r.URL, Header: r.Header, Body: r.Body, Partial: r.Partial,
		Kind: kinds[r.Kind], Page: r.Page, RedirectedFrom: r.RedirectedFrom,
	}
}

func (g *gate) Judge(ctx context.Context, r *bridge.Request) bridge.Verdict {
	guard := g.guard.Load()
	if guard == nil {
		return bridge.Verdict{Reason: "the test has not begun"}
	}
	request := toSandbox(r)
	request.Control, _ = g.control.Load().(string)
	v := guard.Judge(ctx, request)
	if v.Action == sandbox.Send && r.Kind == bridge.Navigation && r.Method == http.MethodGet {
		g.control.Store("") // nothing has been used on the new page
	}
	if v.Action == sandbox.Refuse && r.Kind == bridge.Navigation && r.Method == http.MethodGet {
		if back := cmp.Or(r.RedirectedFrom, r.Page); back != "" && g.loan.handOver(ctx, sandbox.StopLogin, r.URL.String()) {
			return bridge.Verdict{Action: bridge.Redirect, Location: back}
		}
	}
	verdict := bridge.Verdict{Action: actions[v.Action], Reason: v.Reason, Wait: v.Wait}
	if v.Done != nil {
		verdict.Done = func(r *bridge.Response) { v.Done((*sandbox.Response)(r)) }
	}
	return verdict
}

func (g *gate) Notice(kind bridge.NoticeKind, detail string) {
	guard := g.guard.Load()
	if guard == nil {
		return
	}
	switch kind {
	case bridge.Note:
		guard.Note(detail)
	case bridge.Incident:
		guard.Incident(detail)
	case bridge.Activated:
		g.control.Store(detail)
	case bridge.Control:
		guard.Stop(sandbox.StopControl, "the test tried to activate "+detail+", which the policy's controls forbid")
	case bridge.Lost:
		guard.Stop(sandbox.StopBrowser, detail)
	case bridge.Stopped:
		guard.Stop(sandbox.StopPerson, detail)
	case bridge.Captcha:
		guard.Stop(sandbox.StopCaptcha, g.loan.config.Dialect.Sprintf(
			"a captcha appeared on %s; exempt the test accounts from it, or use %v", detail, remedy.Handover))
		go g.loan.handOverCaptcha(detail)
	case bridge.Permission:
		if allowed := g.loan.config.Permissions; slices.Contains(allowed, detail) || slices.Contains(allowed, "*") {
			guard.Note("the page asked for the permission " + detail + ", and was denied")
		} else {
			guard.Stop(sandbox.StopPermission, g.loan.config.Dialect.Sprintf(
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
