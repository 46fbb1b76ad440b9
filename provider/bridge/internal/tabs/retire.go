package tabs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/internal/timeout"
)

// Retire takes a tab from its owner. From here on all its requests fail, also those of unload handlers.
func (t *Target) Retire() {
	if t.Retired {
		return
	}
	s := t.set
	t.Retired = true
	delete(s.open, t.TargetID)
	t.owner.Closed(t)
	s.Gate.DropHeld(&t.Tab)

	// Only its own origin can clear a tab's sessionStorage, so a tab that saw another is not reused.
	var slot Slot
	if !t.spent && !t.strayed {
		slot = s.Pool.Reserve(s.Home)
	}
	for id := range t.scripts { // or they would run in the next test's blank page
		t.Send("Page.removeScriptToEvaluateOnNewDocument", cdp.Object{"identifier": id}, nil)
	}
	if t.dialog {
		t.Send("Page.handleJavaScriptDialog", cdp.Object{"accept": false}, nil)
	}
	s.leaving.Add(1)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), timeout.Page)
		defer cancel()
		left := slot != nil && t.leave(ctx, s.Loan) == nil
		if !left {
			s.Link.Discard(t.ref())
		}
		close(t.gone)
		s.leaving.Done()
		if left {
			t.recycle(ctx, slot)
		}
		s.Monitor.Do(t.forget)
		if slot != nil {
			close(slot)
		}
	}()
}

// recycle wipes what a test leaves in a tab, and hands it to the pool.
func (t *Target) recycle(ctx context.Context, slot Slot) {
	if t.wipe(ctx) == nil {
		if fresh, err := t.set.Link.ResetTab(ctx, t.ref()); err == nil {
			slot <- fresh
			return
		}
	}
	t.set.Link.Discard(t.ref())
}

// CloseAfterAsking closes a tab unless its beforeunload dialog is dismissed. Chrome's own Page.close would let the
// requests of unload handlers past the gate.
func (t *Target) CloseAfterAsking() {
	s := t.set
	go func() {
		s.Settle(t)
		t.Send("Page.navigate", cdp.Object{"url": s.Home + stubPath}, func(result json.RawMessage, err error) {
			if err == nil && !gjson.GetBytes(result, "errorText").Exists() {
				s.Monitor.Do(t.Retire)
			}
		})
	}()
}

// leave takes a tab to about:blank. As the page navigates itself, the tab keeps the app's origin and so its renderer
// process, which saves the next test starting one. But it also keeps the page's security policies, so a page that has
// any goes by way of the stub. With the session's id as its name, the blank page is left for the next session to
// guard.
func (t *Target) leave(ctx context.Context, name string) error {
	script := `!document.querySelector("meta[http-equiv=content-security-policy i]") &&
		(window.name = ` + strconv.Quote(name) + `, location.replace("about:blank"), window.__loanerLeaving = true)`
	var leaving, plain bool
	if t.set.Monitor.Do(func() { plain = t.plain && weburl.Origin(t.URL) == t.set.Home }); plain {
		leaving, _ = t.Holds(ctx, script)
	}
	if !leaving {
		stub := t.set.Home + stubPath
		if err := t.Call(ctx, "Page.navigate", cdp.Object{"url": stub}, nil); err != nil {
			return err
		}
		if err := t.arriveAt(ctx, stub); err != nil {
			return err
		}
		t.Send("Runtime.evaluate", cdp.Object{"expression": script}, nil)
	}
	return t.arriveAt(ctx, weburl.Blank)
}

// isPlain reports whether a document with these headers has no policy to pass on.
func isPlain(header http.Header) bool {
	return header.Get("Content-Security-Policy")+header.Get("Content-Security-Policy-Report-Only")+
		header.Get("Cross-Origin-Embedder-Policy") == ""
}

// wipe clears the history, name and sessionStorage of a tab that has left its page.
func (t *Target) wipe(ctx context.Context) error {
	cleared, err := t.Holds(ctx, `name = ""; sessionStorage.clear(); true`)
	if err != nil || !cleared {
		return errors.Join(errors.New("the tab could not be cleared"), err)
	}
	return t.CallAll(ctx, cdp.Do("Page.resetNavigationHistory", nil))
}

func (t *Target) arriveAt(ctx context.Context, address string) error {
	deadline, _ := ctx.Deadline()
	if !t.set.Monitor.Await(time.Until(deadline), func() bool { return t.URL == address }) {
		return errors.New("the tab did not leave its page")
	}
	return nil
}
