package bridge

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// leaveTimeout is how long a page gets to unload before its tab is closed under it.
const leaveTimeout = 3 * time.Second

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

	// Only its own origin can clear a tab's sessionStorage, so a tab that saw another is not reused.
	var slot chan<- tabRef
	if !tab.linked && !tab.strayed {
		slot = s.browser.pool.reserve(s.home)
	}
	s.work.Add(1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		tab.send("Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil) // in case one is open
		left := slot != nil && tab.leave(ctx) == nil
		if !left {
			s.browser.discard(tab.tabRef)
		}
		close(tab.gone)
		s.work.Done()
		if left {
			tab.recycle(ctx, slot)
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

// recycle wipes what a test leaves in a tab, and hands it to the pool.
func (t *target) recycle(ctx context.Context, slot chan<- tabRef) {
	b := t.session.browser
	if t.wipe(ctx) == nil {
		if fresh, err := b.host.resetTab(ctx, t.tabRef); err == nil {
			slot <- fresh
			return
		}
	}
	b.discard(t.tabRef)
}

// closeAfterAsking closes a tab unless its beforeunload dialog is dismissed. Chrome's own Page.close would let the
// requests of unload handlers past the gate.
func (t *target) closeAfterAsking() {
	s := t.session
	go func() {
		s.settleTabs([]*target{t})
		t.send("Page.navigate", cdp.Object{"url": s.home + stubPath}, func(result json.RawMessage, err error) {
			if err == nil && !gjson.GetBytes(result, "errorText").Exists() {
				s.locked(func() { s.retire(t) })
			}
		})
	}()
}
