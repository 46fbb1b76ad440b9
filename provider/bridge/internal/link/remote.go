package link

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/internal/timeout"
	"github.com/loaner/loaner/provider/lending"
)

// remoteHost reaches a browser through its own DevTools endpoint. There, popups start paused, so they need no block
// rules; but nothing stays behind to close the tabs if this process dies.
type remoteHost struct {
	link    *Link
	browser cdp.Session

	mu   sync.Mutex
	tabs map[string]string // protocol sessions by target id
}

// Dial connects to the browser whose DevTools WebSocket is at url.
func Dial(ctx context.Context, url string) (*Link, error) {
	ws, response, err := websocket.DefaultDialer.DialContext(ctx, url, nil)
	if response != nil {
		_ = response.Body.Close()
	}
	if err != nil {
		return nil, err
	}
	l := newLink("remote", cdp.NewConn(cdp.ToBrowser(ws, false)))
	h := &remoteHost{link: l, browser: l.To(Ref{}), tabs: map[string]string{}}
	l.Host, l.Diverts = h, true
	go l.run(h.event)
	var version struct{ Product, UserAgent string }
	err = h.browser.Call(ctx, "Browser.getVersion", nil, &version)
	l.Product, l.UserAgent = version.Product, version.UserAgent
	if err == nil {
		err = h.browser.Call(ctx, "Target.setAutoAttach", cdp.Object{
			"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
			"filter": []cdp.Object{{"type": "page"}},
		}, nil)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (h *remoteHost) event(m *cdp.Message) {
	switch {
	case m.SessionID != "":
		h.link.dispatch(m)
	case m.Method == "Target.attachedToTarget":
		h.attached(cdp.Read[cdp.TargetEvent](m))
	case m.Method == "Target.detachedFromTarget":
		h.detached(cdp.Read[cdp.TargetEvent](m))
	}
}

func (h *remoteHost) detached(e cdp.TargetEvent) {
	h.mu.Lock()
	ours := h.tabs[e.TargetID] == e.SessionID
	if ours {
		delete(h.tabs, e.TargetID)
	}
	h.mu.Unlock()
	if ours {
		h.link.dispatch(&cdp.Message{SessionID: e.SessionID, Method: DetachedEvent})
	}
}

// attached adopts a popup of one of our tabs, and lets go of any other tab that Chrome attached by itself.
func (h *remoteHost) attached(e cdp.TargetEvent) {
	tab := Ref{TargetID: e.TargetInfo.TargetID, SessionID: e.SessionID}
	h.mu.Lock()
	_, ours := h.tabs[tab.TargetID]
	opener := h.tabs[e.TargetInfo.OpenerID]
	if !ours && opener != "" {
		h.tabs[tab.TargetID] = tab.SessionID
	}
	h.mu.Unlock()
	switch {
	case ours: // attached by attach below
	case opener != "":
		popup := Popup{Ref: tab, URL: e.TargetInfo.URL, Paused: true}
		h.link.dispatch(&cdp.Message{SessionID: opener, Method: PopupEvent, Params: cdp.Encode(popup)})
	default:
		h.link.To(tab).Send("Runtime.runIfWaitingForDebugger", nil, nil)
		h.browser.Send("Target.detachFromTarget", cdp.Object{"sessionId": tab.SessionID}, nil)
	}
}

func (*remoteHost) Begin(context.Context, string, lending.Terms) error { return nil }

func (*remoteHost) End(string) {}

func (*remoteHost) AdmitTab(context.Context, Ref) error { return nil }

func (h *remoteHost) OpenTab(ctx context.Context, _ bool) (Ref, error) {
	var tab Ref
	params := cdp.Object{"url": weburl.Blank, "newWindow": true, "background": true}
	if err := h.browser.Call(ctx, "Target.createTarget", params, &tab); err != nil {
		return tab, err
	}
	return h.attach(ctx, tab.TargetID)
}

func (h *remoteHost) attach(ctx context.Context, targetID string) (Ref, error) {
	note := func(sessionID string) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.tabs[targetID] = sessionID
	}
	note("")
	tab, err := attach(ctx, h.browser, targetID)
	note(tab.SessionID)
	return tab, err
}

func attach(ctx context.Context, browser cdp.Session, targetID string) (Ref, error) {
	tab := Ref{TargetID: targetID}
	err := browser.Call(ctx, "Target.attachToTarget", cdp.Object{"targetId": targetID, "flatten": true}, &tab)
	return tab, err
}

func (h *remoteHost) ResetTab(ctx context.Context, tab Ref) (Ref, error) {
	fresh, err := h.attach(ctx, tab.TargetID)
	if err == nil {
		err = h.browser.Call(ctx, "Target.detachFromTarget", cdp.Object{"sessionId": tab.SessionID}, nil)
	}
	return fresh, err
}

// CloseTab has the page replace itself first, while the gate can still fail what its unload handlers send.
func (h *remoteHost) CloseTab(ctx context.Context, tab Ref) error {
	leaveCtx, cancel := context.WithTimeout(ctx, timeout.Page)
	defer cancel()
	page := h.link.To(tab)
	page.Send("Network.setBlockedURLs", cdp.Object{"urls": []string{"*"}}, nil)
	page.Send("Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil)
	const leave, stillThere = `location.replace("about:blank"); window.__loanerLeaving = true`, "window.__loanerLeaving"
	for script := leave; ; script = stillThere {
		leaving, err := page.Holds(leaveCtx, script)
		// Chrome drops an order to close that arrives during a navigation, so the new document has to answer first.
		navigating := err != nil && strings.Contains(err.Error(), "navigated")
		if !navigating && !leaving {
			break
		}
	}
	return h.browser.Call(ctx, "Target.closeTarget", cdp.Object{"targetId": tab.TargetID}, nil)
}

// SaveDownload fails: the file is on the browser's machine, and the protocol has no way to fetch it.
func (*remoteHost) SaveDownload(context.Context, string, string) error {
	return errors.New("a remote browser keeps its downloads on its own disk; " +
		"fetch the file with Session.Client instead")
}

func (h *remoteHost) DropDownload(ctx context.Context, guid string) error {
	return h.browser.Call(ctx, "Browser.cancelDownload", cdp.Object{"guid": guid}, nil)
}
