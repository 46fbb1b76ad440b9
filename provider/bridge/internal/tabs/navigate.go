package tabs

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/gate"
	"github.com/loaner/loaner/provider/bridge/internal/helper"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// A navigation that an extension starts counts as the extension's own. To about:blank, it would give the page the
// extension's origin; to a data: URL, Chrome refuses it. So the bridge takes both by way of pages that it serves.
const (
	// stubPath is an empty page, on any origin.
	stubPath = "/.loaner/blank"
	// dataPath serves the data: URL that a tab was last sent to.
	dataPath = "/.loaner/data"
)

// UtilityWorld is Chrome's one name for Playwright's isolated world. A tab keeps every world that it ever had, and
// builds them all again for each document. Playwright names its world anew for each page, which would slow a reused
// tab with every test.
const UtilityWorld = "__playwright_utility_world"

// dataPage is a decoded data: URL.
type dataPage struct{ address, contentType, body string }

func parseDataURL(address string) (dataPage, error) {
	meta, body, ok := strings.Cut(address[len("data:"):], ",")
	body, err := url.PathUnescape(weburl.EscapeStray(body))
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

// Navigate is Page.navigate for the tab's owner.
func (t *Target) Navigate(params json.RawMessage, reply cdp.Reply) {
	to := cdp.Read[cdp.FrameEvent](&cdp.Message{Params: params})
	address, frameID := to.URL, cmp.Or(to.FrameID, t.TargetID)
	switch lower := strings.ToLower(address); {
	case strings.HasPrefix(lower, "about:"):
		t.arrivals[frameID] = reply
		go t.assignLocation(frameID, address, reply)
	case strings.HasPrefix(lower, "data:") && frameID == t.ID:
		var err error
		if t.data, err = parseDataURL(address); err != nil {
			go reply(nil, err)
			return
		}
		t.Send("Page.navigate", cdp.Object{"url": t.set.Home + dataPath}, reply)
	default:
		t.Send("Page.navigate", params, reply)
	}
}

// assignLocation has a frame navigate itself. Its arrival answers the client.
func (t *Target) assignLocation(frameID, address string, reply cdp.Reply) {
	ctx, cancel := cdp.Background()
	defer cancel()
	var world struct{ ExecutionContextID int }
	params := cdp.Object{"frameId": frameID, "worldName": UtilityWorld}
	if err := t.Call(ctx, "Page.createIsolatedWorld", params, &world); err != nil {
		t.set.Monitor.Do(func() { delete(t.arrivals, frameID) })
		reply(nil, err)
		return
	}
	t.Send("Runtime.callFunctionOn", cdp.Object{
		"executionContextId": world.ExecutionContextID, "functionDeclaration": "url => location.assign(url)",
		"arguments": []cdp.Object{{"value": address}},
	}, nil)
}

// committed handles Page.frameNavigated, and leaves the event as clients are to see it.
func (t *Target) committed(m *cdp.Message) {
	e := cdp.Read[cdp.FrameNavigated](m)
	frameID, address := e.Frame.ID, e.Frame.URL
	t.navigated(frameID, address)
	if frameID == t.ID {
		t.plain, t.nextPlain = t.nextPlain, false
	}
	if reply := t.arrivals[frameID]; reply != nil {
		delete(t.arrivals, frameID)
		go reply(cdp.Encode(cdp.Object{"frameId": frameID, "loaderId": e.Frame.LoaderID}), nil)
	}
	if address != t.set.Home+dataPath {
		return
	}
	event, _ := gjson.ParseBytes(m.Params).Value().(cdp.Object)
	if frame, ok := event["frame"].(cdp.Object); ok {
		frame["url"] = t.data.address
	}
	m.Params = cdp.Encode(event)
}

// ownPage answers h if it is about one of the bridge's own pages.
func (t *Target) ownPage(h *gate.Held) bool {
	home, p := t.set.Home, &h.RequestPaused
	switch {
	case h.Kind() != lending.Navigation:
		return false
	case h.Answered() && h.RequestID == t.stubRequest && h.ResponseHeader("Content-Security-Policy") != "":
		t.Post(helper.MadeUp(p, helper.BlankPage)) // about:blank would inherit the policy
	case h.Answered() && h.RequestID == t.stubRequest:
		t.Post(helper.UseAnswer(p))
	case h.Request.URL == home+stubPath && strings.HasPrefix(home, "http:"):
		// Such an app is mostly on a private address, which content set in about:blank must be able to reach.
		t.stubRequest = h.RequestID
		t.Post(helper.AskServer(p, home+helper.QuietPath))
	case h.Request.URL == home+stubPath:
		t.Post(helper.MadeUp(p, helper.BlankPage))
	case h.Request.URL == home+dataPath && !t.Retired:
		h.Answer(http.StatusOK, t.data.body, cdp.Header{Name: "Content-Type", Value: t.data.contentType})
	default:
		return false
	}
	return true
}
