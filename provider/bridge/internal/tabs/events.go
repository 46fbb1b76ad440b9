package tabs

import (
	"encoding/json"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/credentials"
	"github.com/loaner/loaner/provider/bridge/internal/gate"
	"github.com/loaner/loaner/provider/bridge/internal/link"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
	"github.com/loaner/loaner/provider/bridge/internal/storage"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// event takes what the bridge needs from one of t's events, and passes on what its owner may see.
func (t *Target) event(m *cdp.Message) {
	switch domain, _, _ := strings.Cut(m.Method, "."); domain {
	case "Fetch":
		t.fetchEvent(m)
		return
	case "Target":
		t.childEvent(m)
		return
	case "Loaner":
		t.linkEvent(m)
		return
	case "Log":
		gate.Undivert(m)
	case "Network":
		if !gate.Undivert(m) {
			return
		}
		t.set.Gate.Watch(t.source(), m)
	case "Page":
		t.pageEvent(m)
	}
	switch m.Method {
	case "Inspector.targetCrashed":
		t.spent = true
	case "Runtime.bindingCalled":
		if e := cdp.Read[cdp.BindingCalled](m); e.Name == scripts.Binding {
			t.reported(e)
			return
		}
	}
	t.owner.Event(t, m)
}

func (t *Target) fetchEvent(m *cdp.Message) {
	if m.Method == "Fetch.authRequired" {
		if answer, given := t.set.Link.Keyring.Answer(m); given || !t.owner.Authenticate(t, m) {
			t.Post(answer)
		}
		return
	}
	h, err := t.set.Gate.Hold(t.source(), m)
	switch {
	case err != nil:
		h.Drop()
		return
	case h.Upgraded():
		t.Post(h.DeclineUpgrade())
		return
	case t.ownPage(h):
		t.nextPlain = false
		return
	case h.Kind() == lending.Navigation:
		t.nextPlain = h.Answered() && isPlain(cdp.ToHTTP(h.ResponseHeaders))
	}
	if h.Admit() {
		t.owner.Route(t, h)
	}
}

func (t *Target) childEvent(m *cdp.Message) {
	e := cdp.Read[cdp.TargetEvent](m)
	switch child := t.children[e.SessionID]; {
	case m.Method == "Target.attachedToTarget" && e.TargetInfo.Type == "service_worker":
		t.holdServiceWorker(e.SessionID)
	case m.Method == "Target.attachedToTarget":
		t.addChild(e)
	case m.Method == "Target.detachedFromTarget" && child != nil:
		t.owner.Closed(child)
		delete(t.children, e.SessionID)
		child.forget()
	}
}

func (t *Target) linkEvent(m *cdp.Message) {
	switch m.Method {
	case link.PopupEvent:
		t.adoptPopup(cdp.Read[link.Popup](m))
	case link.HeldEvent:
		t.replayWhenReady()
	case link.DetachedEvent:
		t.detached(cdp.Read[link.Detached](m))
	}
}

func (t *Target) pageEvent(m *cdp.Message) {
	switch m.Method {
	case "Page.frameNavigated":
		t.set.Gate.Replaced(&t.Tab, cdp.Read[cdp.FrameNavigated](m).Frame.ID)
		t.committed(m)
	case "Page.navigatedWithinDocument":
		e := cdp.Read[cdp.FrameEvent](m)
		t.navigated(e.FrameID, e.URL)
	case "Page.frameDetached":
		delete(t.Frames, cdp.Read[cdp.FrameEvent](m).FrameID)
	case "Page.javascriptDialogOpening":
		if t.dialog = true; t.Retired {
			leaving := cdp.Read[cdp.DialogOpening](m).Type == "beforeunload"
			t.Send("Page.handleJavaScriptDialog", cdp.Object{"accept": leaving}, nil)
		}
	}
}

func (t *Target) navigated(frameID, address string) {
	t.Frames[frameID] = address
	if origin := weburl.Origin(address); origin != "" && origin != t.set.Home {
		t.strayed = true
	}
	switch frameID {
	case t.ID:
		t.URL = address
		t.set.Monitor.Signal()
	case t.TargetID:
		t.address = address
	}
}

// detached handles the end of the debugger's attachment. The extension has already blocked the tab, and closes it.
func (t *Target) detached(e link.Detached) {
	t.spent = true
	if e.StillOpen && e.Reason != "barred" {
		t.set.Gate.Released(&t.Tab)
	}
	switch {
	case e.Reason == "canceled_by_user":
		t.lose("Cancel was pressed on the browser's debugging bar, so the test's tab was blocked and closed")
	case e.Reason == "barred":
		t.lose("the test's tab went where extensions have no access, such as a certificate warning or a link for " +
			"another program, so it was blocked and closed")
	case e.StillOpen:
		t.lose("Chrome took the debugger off the test's tab, so it was blocked and closed. That happens when a page " +
			"loads another extension's frame, as password managers make it do; " +
			"turn that extension off for this site, or pair a profile without it")
	default:
		t.Top.Retire()
	}
}

// reported handles a message from the guard script.
func (t *Target) reported(e cdp.BindingCalled) {
	var report struct {
		Kind   lending.NoticeKind
		Detail string
		Framed bool
		credentials.ScriptChange
		gate.Field
	}
	if json.Unmarshal([]byte(e.Payload), &report) != nil {
		return
	}
	switch s := t.set; report.Kind {
	case "storage":
		if weburl.Origin(report.Detail) != "" {
			s.Storage.Changed(storage.Change{Origin: report.Detail, Framed: report.Framed}, s.Gate.Exchanges.Read())
		}
	case "session":
		if report.Now != nil {
			write := &storage.Write{Key: report.Detail, Now: *report.Now}
			s.Storage.Changed(storage.Change{Origin: s.Home, Session: write}, s.Gate.Exchanges.Read())
		}
	case "cookie":
		s.Cookies.ScriptSet(report.Detail, report.ScriptChange)
	case "close":
		go func() {
			s.Settle(t.Top)
			s.Monitor.Do(t.Top.Retire)
		}()
	case "message":
		if m := (gate.Message{Context: e.ExecutionContextID}); json.Unmarshal([]byte(e.Payload), &m) == nil {
			s.Gate.HoldMessage(t.source(), m)
		}
	case "used", "typed":
		s.Gate.Input.Used(t.URL, report.Detail, report.Kind == "typed")
	case "password":
		s.Gate.Input.Holds(report.Detail, report.Field)
	case "filled":
		s.Gate.Input.Filled(t.URL, report.Field)
	case "taken":
		s.Gate.VerdictTaken(report.Detail)
	case lending.Note, lending.Kept, lending.Captcha, lending.Permission, lending.Control:
		if !t.Retired {
			s.Gate.Notice(report.Kind, report.Detail)
		}
	}
}
