package bridge

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
)

// event takes what the bridge needs from one of t's events, and passes on what clients may see.
func (t *target) event(m *cdp.Message) {
	s := t.session
	switch m.Method {
	case "Fetch.requestPaused":
		t.paused(m)
		return
	case "Fetch.authRequired":
		t.authRequired(m)
		return
	case "Target.attachedToTarget":
		t.addChild(m)
		return
	case "Target.detachedFromTarget":
		if child := t.children[param(m, "sessionId")]; child != nil {
			delete(t.children, child.SessionID)
			child.forget()
		}
		return
	case "Loaner.popup":
		t.adoptPopup(m)
		return
	case "Loaner.held":
		t.replayWhenReady()
		return
	case "Loaner.detached":
		t.detached(param(m, "reason"), flag(m, "stillOpen"))
		return
	case "Runtime.bindingCalled":
		if param(m, "name") == scripts.Binding {
			t.reported(gjson.Parse(param(m, "payload")))
			return
		}
	case "Page.frameNavigated":
		m.Params = t.committed(m)
	case "Page.navigatedWithinDocument":
		t.navigated(param(m, "frameId"), param(m, "url"))
	case "Page.frameDetached":
		delete(t.frames, param(m, "frameId"))
	case "Page.downloadWillBegin":
		t.download(m)
	case "Page.javascriptDialogOpening":
		if t.dialog = true; t.retired {
			t.send("Page.handleJavaScriptDialog", cdp.Object{"accept": param(m, "type") == "beforeunload"}, nil)
		}
	case "Inspector.targetCrashed":
		t.spent = true
	}
	if strings.HasPrefix(m.Method, "Target.") {
		return
	}
	if strings.HasPrefix(m.Method, "Network.") {
		t.watchNetwork(m)
		if len(t.views) > 0 {
			m.Params = s.mask(m.Params)
		}
	}
	for _, v := range t.views {
		switch {
		case !v.hears(m.Method):
		case m.Method == "Runtime.executionContextCreated" && param(m, "context.name") == utilityWorld:
			v.announceWorlds(m.Params)
		default:
			v.client.emit(v.id, m.Method, m.Params)
		}
	}
}

func (t *target) navigated(frameID, address string) {
	t.frames[frameID] = address
	if origin := originOf(address); origin != "" && origin != t.session.home {
		t.strayed = true
	}
	if frameID == t.TargetID {
		t.url = address
		t.session.signal()
	}
}

// detached handles the end of the debugger's attachment. The extension has already blocked the tab, and closes it.
func (t *target) detached(reason string, stillOpen bool) {
	t.spent = true
	for _, w := range t.session.writes {
		if stillOpen && reason != "barred" && w.tab == t.tab && !w.sent {
			t.session.gate.Notice(Incident, w.what+" was held when Chrome took the debugger off its tab, so it may have been sent")
		}
	}
	switch {
	case reason == "canceled_by_user":
		t.lose("Cancel was pressed on the browser's debugging bar, so the test's tab was blocked and closed")
	case reason == "barred":
		t.lose("the test's tab went where extensions have no access, such as a certificate warning or a link for another " +
			"program, so it was blocked and closed")
	case stillOpen:
		t.lose("Chrome took the debugger off the test's tab, so it was blocked and closed. That happens when a page loads " +
			"another extension's frame, as password managers make it do; turn that extension off for this site, or pair a " +
			"profile without it")
	default:
		t.session.retire(t.tab)
	}
}

// reported handles a message from the guard script.
func (t *target) reported(report gjson.Result) {
	s, detail := t.session, report.Get("detail").Str
	switch kind := NoticeKind(report.Get("kind").Str); kind {
	case "storage":
		s.storage[detail] = true
	case "cookie":
		s.cookies.scriptSet(detail, report.Get("url").Str, report.Get("old"), report.Get("now"))
	case "close":
		go func() {
			s.settleTabs([]*target{t.tab})
			s.locked(func() { s.retire(t.tab) })
		}()
	case "socket":
		if u, err := url.Parse(detail); err == nil && !t.retired {
			s.judgeSocket(&Request{Method: "WS", URL: u, Kind: Socket, Page: t.tab.url}, t.tab)
		}
	case Note, Captcha, Permission, Control, Activated:
		if !t.retired {
			s.gate.Notice(kind, detail)
		}
	}
}

// watchNetwork follows writes to their end, and reports one that the gate never saw.
func (t *target) watchNetwork(m *cdp.Message) {
	s := t.session
	switch m.Method {
	case "Network.requestWillBeSent":
		if method := param(m, "request.method"); !readOnly(method) {
			if address := param(m, "request.url"); strings.HasPrefix(address, "http") {
				path, _, _ := strings.Cut(address, "?")
				s.expect(param(m, "requestId"), t.tab).what = method + " " + path
			}
		}
	case "Network.responseReceived":
		if len(s.writes) == 0 {
			return
		}
		if w := s.writes[param(m, "requestId")]; w != nil && !w.gated {
			s.gate.Notice(Incident, w.what+" was answered without having passed the gate")
		}
	case "Network.loadingFinished", "Network.loadingFailed":
		s.finished(param(m, "requestId"))
	case "Network.webSocketCreated":
		s.sockets[param(m, "requestId")] = param(m, "url")
	case "Network.webSocketClosed":
		delete(s.sockets, param(m, "requestId"))
	case "Network.webSocketFrameSent":
		id := param(m, "requestId")
		if address, unchecked := s.sockets[id]; unchecked {
			delete(s.sockets, id)
			if !matchesAny(s.terms.App.Sockets.Pass, address) {
				path, _, _ := strings.Cut(address, "?")
				s.gate.Notice(Incident, fmt.Sprintf("a message was sent on the WebSocket %s", path))
			}
		}
	}
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := regexp.MatchString(pattern, text)
		return matched
	})
}
