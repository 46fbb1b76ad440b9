package bridge

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// A navigation that an extension starts counts as the extension's own. To about:blank, it would give the page the
// extension's origin; to a data: URL, Chrome refuses it. So the bridge takes both by way of pages that it serves itself.
const (
	// stubPath is an empty page, on any origin.
	stubPath = "/.loaner/blank"
	// dataPath serves the data: URL that a tab was last sent to.
	dataPath = "/.loaner/data"
)

// dataPage is a decoded data: URL.
type dataPage struct{ url, contentType, body string }

func parseDataURL(address string) (dataPage, error) {
	meta, body, ok := strings.Cut(address[len("data:"):], ",")
	body, err := url.PathUnescape(strayPercent.ReplaceAllString(body, "%25$1"))
	meta, encoded := strings.CutSuffix(meta, ";base64")
	if encoded && err == nil {
		var decoded []byte
		decoded, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(body, "="))
		body = string(decoded)
	}
	if !ok || err != nil {
		return dataPage{}, errors.New("Cannot navigate to invalid URL") //nolint:staticcheck // Chrome's words
	}
	if meta == "" {
		meta = "text/plain"
	}
	return dataPage{address, meta, body}, nil
}

// navigate is Page.navigate for a client. The caller holds the session's lock.
func (t *target) navigate(m *cdp.Message, reply cdp.Reply) {
	address, frameID := param(m, "url"), param(m, "frameId")
	if frameID == "" {
		frameID = t.TargetID
	}
	switch lower := strings.ToLower(address); {
	case strings.HasPrefix(lower, "about:"):
		t.arrivals[frameID] = reply
		go t.assignLocation(frameID, address, reply)
	case strings.HasPrefix(lower, "data:") && frameID == t.tab.TargetID:
		var err error
		if t.data, err = parseDataURL(address); err != nil {
			go reply(nil, err)
			return
		}
		t.send(m.Method, cdp.Object{"url": t.session.home + dataPath}, reply)
	default:
		t.send(m.Method, m.Params, reply)
	}
}

// assignLocation has a frame navigate itself. Its arrival answers the client.
func (t *target) assignLocation(frameID, address string, reply cdp.Reply) {
	ctx, cancel := background()
	defer cancel()
	conn := t.session.browser.conn
	var world struct{ ExecutionContextID int }
	if err := conn.Call(ctx, t.SessionID, "Page.createIsolatedWorld", cdp.Object{"frameId": frameID, "worldName": utilityWorld}, &world); err != nil {
		t.session.locked(func() { delete(t.arrivals, frameID) })
		reply(nil, err)
		return
	}
	t.send("Runtime.callFunctionOn", cdp.Object{
		"executionContextId": world.ExecutionContextID, "functionDeclaration": "url => location.assign(url)",
		"arguments": []cdp.Object{{"value": address}},
	}, nil)
}

// committed handles Page.frameNavigated, and returns the event as clients are to see it.
func (t *target) committed(m *cdp.Message) json.RawMessage {
	frameID, address := param(m, "frame.id"), param(m, "frame.url")
	t.navigated(frameID, address)
	if frameID == t.tab.TargetID {
		t.plain, t.nextPlain = t.nextPlain, false
	}
	if reply := t.arrivals[frameID]; reply != nil {
		delete(t.arrivals, frameID)
		go reply(cdp.Encode(cdp.Object{"frameId": frameID, "loaderId": param(m, "frame.loaderId")}), nil)
	}
	if address != t.session.home+dataPath {
		return m.Params
	}
	event, _ := gjson.ParseBytes(m.Params).Value().(cdp.Object)
	if frame, ok := event["frame"].(cdp.Object); ok {
		frame["url"] = t.data.url
	}
	return cdp.Encode(event)
}

// ownPage answers h if it is about one of the bridge's own pages.
func (h *held) ownPage() bool {
	t, home := h.target, h.target.session.home
	var answer command
	switch {
	case h.kind() != Navigation:
		return false
	case h.answered() && h.RequestID == t.stubRequest:
		if answer = h.useAnswer(); toHeader(h.ResponseHeaders).Get("Content-Security-Policy") != "" {
			answer = h.madeUp(emptyPage) // about:blank would inherit it
		}
	case h.Request.URL == home+stubPath && strings.HasPrefix(home, "http:"):
		// Such an app is mostly on a private address, which content set in about:blank must be able to reach.
		t.stubRequest, answer = h.RequestID, h.askServer(home+quietPath)
	case h.Request.URL == home+stubPath:
		answer = h.madeUp(emptyPage)
	case h.Request.URL == home+dataPath && !t.retired:
		h.fulfill(http.StatusOK, t.data.body, headerEntry{"Content-Type", t.data.contentType})
		return true
	default:
		return false
	}
	t.send(answer.method, answer.params, nil)
	return true
}
