package bridge

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// remoteHost reaches a browser through its own DevTools endpoint. There, popups start paused, so they need no block
// rules; but nothing stays behind to close the tabs if this process dies.
type remoteHost struct {
	browser *Browser

	mu   sync.Mutex
	tabs map[string]string // protocol sessions by target id
}

// Dial connects to the browser whose DevTools WebSocket is at url.
func Dial(ctx context.Context, url string) (*Browser, error) {
	ws, response, err := websocket.DefaultDialer.DialContext(ctx, url, nil)
	if response != nil {
		_ = response.Body.Close()
	}
	if err != nil {
		return nil, err
	}
	b := newBrowser("remote", cdp.NewSocket(ws, false))
	if err := b.start(&remoteHost{browser: b, tabs: map[string]string{}}); err != nil {
		return nil, err
	}
	var version struct{ Product, UserAgent string }
	err = b.conn.Call(ctx, "", "Browser.getVersion", nil, &version)
	b.product, b.userAgent = version.Product, version.UserAgent
	if err == nil {
		err = b.conn.Call(ctx, "", "Target.setAutoAttach", cdp.Object{
			"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []cdp.Object{{"type": "page"}},
		}, nil)
	}
	if err != nil {
		b.conn.Close()
		return nil, err
	}
	return b, nil
}

func (h *remoteHost) event(m *cdp.Message) {
	switch m.Method {
	case "Target.attachedToTarget":
		h.attached(m)
	case "Target.detachedFromTarget":
		h.mu.Lock()
		ours := h.tabs[param(m, "targetId")] == param(m, "sessionId")
		if ours {
			delete(h.tabs, param(m, "targetId"))
		}
		h.mu.Unlock()
		if ours {
			h.browser.dispatch(&cdp.Message{SessionID: param(m, "sessionId"), Method: "Loaner.detached"})
		}
	}
}

// attached adopts a popup of one of our tabs, and lets go of any other tab that Chrome attached by itself.
func (h *remoteHost) attached(m *cdp.Message) {
	tab := tabRef{TargetID: param(m, "targetInfo.targetId"), SessionID: param(m, "sessionId")}
	h.mu.Lock()
	_, ours := h.tabs[tab.TargetID]
	opener := h.tabs[param(m, "targetInfo.openerId")]
	if !ours && opener != "" {
		h.tabs[tab.TargetID] = tab.SessionID
	}
	h.mu.Unlock()
	switch {
	case ours: // attached by attach below
	case opener != "":
		h.browser.dispatch(&cdp.Message{SessionID: opener, Method: "Loaner.popup", Params: cdp.Encode(cdp.Object{
			"targetId": tab.TargetID, "sessionId": tab.SessionID, "url": param(m, "targetInfo.url"), "paused": true,
		})})
	default:
		h.browser.conn.Send(tab.SessionID, "Runtime.runIfWaitingForDebugger", nil, nil)
		h.browser.conn.Send("", "Target.detachFromTarget", cdp.Object{"sessionId": tab.SessionID}, nil)
	}
}

func (h *remoteHost) call(ctx context.Context, method string, params, result any) error {
	return h.browser.conn.Call(ctx, "", method, params, result)
}

func (*remoteHost) begin(context.Context, string, Terms) error { return nil }

func (*remoteHost) end(string) {}

func (*remoteHost) admitTab(context.Context, tabRef) error { return nil }

func (h *remoteHost) openTab(ctx context.Context, _ bool) (tabRef, error) {
	var tab tabRef
	if err := h.call(ctx, "Target.createTarget", cdp.Object{"url": blankURL, "newWindow": true, "background": true}, &tab); err != nil {
		return tab, err
	}
	return h.attach(ctx, tab.TargetID)
}

func (h *remoteHost) attach(ctx context.Context, targetID string) (tabRef, error) {
	note := func(sessionID string) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.tabs[targetID] = sessionID
	}
	note("")
	tab := tabRef{TargetID: targetID}
	err := h.call(ctx, "Target.attachToTarget", cdp.Object{"targetId": targetID, "flatten": true}, &tab)
	note(tab.SessionID)
	return tab, err
}

func (h *remoteHost) resetTab(ctx context.Context, tab tabRef) (tabRef, error) {
	fresh, err := h.attach(ctx, tab.TargetID)
	if err == nil {
		err = h.call(ctx, "Target.detachFromTarget", cdp.Object{"sessionId": tab.SessionID}, nil)
	}
	return fresh, err
}

// closeTab has the page replace itself first, while the gate can still fail what its unload handlers send.
func (h *remoteHost) closeTab(ctx context.Context, tab tabRef) error {
	leaveCtx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	conn := h.browser.conn
	conn.Send(tab.SessionID, "Network.setBlockedURLs", cdp.Object{"urls": []string{"*"}}, nil)
	conn.Send(tab.SessionID, "Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil)
	for script := `location.replace("about:blank"); window.__loanerLeaving = true`; ; script = "window.__loanerLeaving" {
		var answer struct{ Result struct{ Value bool } }
		err := conn.Call(leaveCtx, tab.SessionID, "Runtime.evaluate", cdp.Object{"expression": script}, &answer)
		// Chrome drops an order to close that arrives during a navigation, so the new document has to answer first.
		navigating := err != nil && strings.Contains(err.Error(), "navigated")
		if !navigating && !answer.Result.Value {
			break
		}
	}
	return h.call(ctx, "Target.closeTarget", cdp.Object{"targetId": tab.TargetID}, nil)
}

// saveDownload fails: the file is on the browser's machine, and the protocol has no way to fetch it.
func (*remoteHost) saveDownload(context.Context, string, string) error {
	return errors.New("a remote browser keeps its downloads on its own disk; fetch the file with Session.Client instead")
}

func (h *remoteHost) dropDownload(ctx context.Context, guid string) error {
	return h.call(ctx, "Browser.cancelDownload", cdp.Object{"guid": guid}, nil)
}
