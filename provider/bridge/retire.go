package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

const (
	// leaveTimeout is how long a page gets to unload before its tab is closed under it.
	leaveTimeout = 3 * time.Second
	// stubPath is an empty page that the bridge serves itself, on any origin.
	stubPath = "/.loaner/blank"
)

// retire takes a tab from its client. From here on all its requests fail, also those of unload handlers.
func (s *Session) retire(tab *target) {
	if tab.retired {
		return
	}
	tab.retired = true
	delete(s.tabs, tab.TargetID)
	tab.hide()
	if tab.client.discover {
		tab.client.emit("", "Target.targetDestroyed", cdp.Object{"targetId": tab.TargetID})
	}
	s.failHeld(tab)

	// Only its own origin can clear a tab's sessionStorage, so a tab that saw several is not reused.
	var slot chan<- tabRef
	if !tab.linked && len(tab.origins) <= 1 {
		slot = s.browser.pool.reserve()
	}
	stub := blankURL
	for origin := range tab.origins {
		stub = origin + stubPath
	}
	s.work.Add(1)
	go func() {
		left := slot != nil && tab.leaveFor(stub) == nil
		if !left {
			s.browser.discard(tab.tabRef)
		}
		close(tab.gone)
		s.work.Done()
		if left {
			tab.recycle(slot)
		}
		s.locked(tab.forget)
		if slot != nil {
			close(slot)
		}
	}()
}

func (b *Browser) discard(tab tabRef) {
	ctx, cancel := background()
	defer cancel()
	_ = b.host.closeTab(ctx, tab) // it may be closed already
}

// leaveFor navigates a retired tab to an empty page.
func (t *target) leaveFor(stub string) error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	t.send("Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil) // in case one is open
	var answer struct{ ErrorText string }
	if err := t.session.browser.conn.Call(ctx, t.SessionID, "Page.navigate", cdp.Object{"url": stub}, &answer); err != nil {
		return err
	}
	if answer.ErrorText != "" {
		return errors.New(answer.ErrorText)
	}
	return t.arriveAt(stub)
}

func (t *target) arriveAt(address string) error {
	if !t.session.await(leaveTimeout, func() bool { return t.url == address }) {
		return errors.New("the tab did not leave its page")
	}
	return nil
}

// recycle wipes what a test leaves in a tab, and hands it to the pool. The script's own navigation keeps the
// renderer process, which the browser's would not.
func (t *target) recycle(slot chan<- tabRef) {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	b := t.session.browser
	const wipe = `name = ""; if (location.host) { sessionStorage.clear(); location.replace("about:blank") }`
	err := b.conn.Call(ctx, t.SessionID, "Runtime.evaluate", cdp.Object{"expression": wipe}, nil)
	if err == nil {
		err = t.arriveAt(blankURL)
	}
	if err == nil {
		err = b.conn.Call(ctx, t.SessionID, "Page.resetNavigationHistory", nil, nil)
	}
	var fresh tabRef
	if err == nil {
		fresh, err = b.host.resetTab(ctx, t.tabRef)
	}
	if err != nil {
		b.discard(t.tabRef)
		return
	}
	slot <- fresh
}

// closeAfterAsking closes a tab unless its beforeunload dialog is dismissed. Chrome's own Page.close would let the
// requests of unload handlers past the gate.
func (t *target) closeAfterAsking() {
	s := t.session
	go func() {
		s.settleTabs([]*target{t})
		t.send("Page.navigate", cdp.Object{"url": blankURL}, func(result json.RawMessage, err error) {
			if err == nil && !gjson.GetBytes(result, "errorText").Exists() {
				s.locked(func() { s.retire(t) })
			}
		})
	}()
}
