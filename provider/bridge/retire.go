package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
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
	if !tab.spent && !tab.strayed {
		slot = s.browser.pool.reserve(s.home)
	}
	for id := range tab.clientScripts { // or they would run in the next test's blank page
		tab.send("Page.removeScriptToEvaluateOnNewDocument", cdp.Object{"identifier": id}, nil)
	}
	if tab.dialog {
		tab.send("Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil)
	}
	s.work.Add(1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
		defer cancel()
		left := slot != nil && tab.leave(ctx, s.id) == nil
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

// leave takes a tab to about:blank. As the page navigates itself, the tab keeps the app's origin and so its renderer
// process, which saves the next test starting one. But it also keeps the page's security policies, so a page that has
// any goes by way of the stub. With the session's id as its name, the blank page is left for the next session to guard.
func (t *target) leave(ctx context.Context, name string) error {
	script := `!document.querySelector("meta[http-equiv=content-security-policy i]") &&
		(window.name = ` + strconv.Quote(name) + `, location.replace("about:blank"), window.__loanerLeaving = true)`
	conn := t.session.browser.conn
	var leaving struct{ Result struct{ Value bool } }
	var plain bool
	if t.session.locked(func() { plain = t.plain && originOf(t.url) == t.session.home }); plain {
		_ = conn.Call(ctx, t.SessionID, "Runtime.evaluate", cdp.Object{"expression": script}, &leaving)
	}
	if !leaving.Result.Value {
		stub := t.session.home + stubPath
		if err := conn.Call(ctx, t.SessionID, "Page.navigate", cdp.Object{"url": stub}, nil); err != nil {
			return err
		}
		if err := t.arriveAt(ctx, stub); err != nil {
			return err
		}
		t.send("Runtime.evaluate", cdp.Object{"expression": script}, nil)
	}
	return t.arriveAt(ctx, blankURL)
}

// isPlain reports whether a document with these headers has no policy to pass on.
func isPlain(header http.Header) bool {
	return header.Get("Content-Security-Policy")+header.Get("Content-Security-Policy-Report-Only")+header.Get("Cross-Origin-Embedder-Policy") == ""
}

// wipe clears the history, name and sessionStorage of a tab that has left its page.
func (t *target) wipe(ctx context.Context) error {
	conn := t.session.browser.conn
	var cleared struct{ Result struct{ Value bool } }
	err := conn.Call(ctx, t.SessionID, "Runtime.evaluate", cdp.Object{"expression": `name = ""; sessionStorage.clear(); true`}, &cleared)
	if err != nil || !cleared.Result.Value {
		return errors.Join(errors.New("the tab could not be cleared"), err)
	}
	return t.session.browser.callAll(ctx, t.SessionID, command{"Page.resetNavigationHistory", nil})
}

func (t *target) arriveAt(ctx context.Context, address string) error {
	deadline, _ := ctx.Deadline()
	if !t.session.await(time.Until(deadline), func() bool { return t.url == address }) {
		return errors.New("the tab did not leave its page")
	}
	return nil
}
