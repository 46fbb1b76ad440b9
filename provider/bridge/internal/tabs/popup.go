package tabs

import (
	"encoding/json"
	"fmt"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/link"
)

// adoptPopup guards a tab that t opened. Its requests are blocked, or it is paused, until that is done.
func (t *Target) adoptPopup(e link.Popup) {
	s := t.set
	t.spent = true
	if t.Retired {
		go s.Link.Discard(e.Ref)
		return
	}
	popup := s.add(e.Ref, t.owner, t.Group)
	popup.Opener, popup.spent, popup.waiting = &t.Tab, true, true
	popup.URL, popup.replay = e.URL, e.Outcome == "held"
	if e.Paused { // a paused renderer answers nothing, and it sends nothing either
		popup.guard()
		t.owner.Opened(popup)
		return
	}
	commands, page := popup.guardCommands(false), t.URL
	go func() {
		ctx, cancel := cdp.Background()
		defer cancel()
		if e.Outcome == "loaded" {
			s.Gate.JudgeEscapedPopup(e.URL, page)
		}
		err := popup.CallAll(ctx, commands...)
		if err == nil {
			err = s.Link.AdmitTab(ctx, e.Ref)
		}
		s.Monitor.Do(func() {
			switch {
			case err != nil && !cdp.TargetGone(err):
				popup.lose(fmt.Sprintf("a popup could not be guarded: %v", err))
			case err != nil:
				popup.Retire()
			case !popup.Retired:
				t.owner.Opened(popup)
			}
		})
	}()
}

// Resume lets a target go on, now that its owner has set it up.
func (t *Target) Resume() {
	if !t.waiting && t == t.Top {
		return
	}
	t.waiting = false
	t.Send("Runtime.runIfWaitingForDebugger", nil, nil)
	if t.replay {
		t.replayWhenReady()
	}
}

// replayWhenReady sends a popup's first request again. It never left the browser, so this is no retry.
func (t *Target) replayWhenReady() {
	if t.replay = t.waiting; !t.waiting {
		// The browser would start on the reload before the page has seen the owner's set-up.
		reload := func(json.RawMessage, error) { t.Send("Page.reload", nil, nil) }
		t.Send("Runtime.evaluate", cdp.Object{"expression": "0"}, reload)
	}
}
