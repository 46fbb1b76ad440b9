package bridge

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// adoptPopup guards a tab that t opened. Its requests are blocked, or it is paused, until that is done.
func (t *target) adoptPopup(m *cdp.Message) {
	s := t.session
	ref := tabRef{TargetID: param(m, "targetId"), SessionID: param(m, "sessionId")}
	t.spent = true
	if t.retired {
		go s.browser.discard(ref)
		return
	}
	popup := s.addTab(ref, t.client, t.context)
	popup.opener, popup.spent, popup.waiting = t.tab, true, true
	popup.url, popup.replay = param(m, "url"), param(m, "outcome") == "held"
	if flag(m, "paused") { // a paused renderer answers nothing, and it sends nothing either
		popup.guard()
		popup.introduce()
		return
	}
	commands, escaped, page := popup.guardCommands(), param(m, "outcome") == "loaded", t.tab.url
	go func() {
		ctx, cancel := background()
		defer cancel()
		if escaped {
			s.checkEscapedPopup(param(m, "url"), page)
		}
		err := s.browser.callAll(ctx, ref.SessionID, commands...)
		if err == nil {
			err = s.browser.host.admitTab(ctx, ref)
		}
		s.locked(func() {
			switch {
			case err != nil && !targetGone(err):
				popup.lose(fmt.Sprintf("a popup could not be guarded: %v", err))
			case err != nil:
				s.retire(popup)
			case !popup.retired:
				popup.introduce()
			}
		})
	}()
}

// introduce announces a guarded popup, and lets it run if no client is going to.
func (t *target) introduce() {
	if t.announce(); len(t.views) == 0 {
		t.resume()
	}
}

// checkEscapedPopup judges a popup that loaded before it could be held. The block rules know a popup by the origin
// that opened it, and a sandboxed frame or a data: page has none.
func (s *Session) checkEscapedPopup(address, page string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	r := &Request{Method: http.MethodGet, URL: u, Header: http.Header{}, Kind: Navigation, Page: page}
	if !s.terms.App.Harmless(r) {
		s.gate.Notice(Incident, "a popup loaded "+u.Scheme+"://"+u.Host+u.Path+" before it could be guarded")
	}
}

// resume lets a tab go on, now that its client has set it up.
func (t *target) resume() {
	if !t.waiting {
		return
	}
	t.waiting = false
	t.send("Runtime.runIfWaitingForDebugger", nil, nil)
	if t.replay {
		t.replayWhenReady()
	}
}

// replayWhenReady sends a popup's first request again. It never left the browser, so this is no retry.
func (t *target) replayWhenReady() {
	if t.replay = t.waiting; !t.waiting {
		// The browser would start on the reload before the page has seen the client's set-up.
		t.send("Runtime.evaluate", cdp.Object{"expression": "0"}, func(json.RawMessage, error) { t.send("Page.reload", nil, nil) })
	}
}
