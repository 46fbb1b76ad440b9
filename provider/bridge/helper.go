package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
)

const (
	helperPath = "/.loaner/helper"
	helperPage = emptyPage + `<body style="font: 16px system-ui; margin: 3em">Loaner reads and restores data from this tab. It closes when the tests end.`
)

// helper is an empty document on one of the app's origins. It runs none of the app's scripts, yet its requests carry
// the full login, and it shares the origin's storage.
type helper struct {
	browser *Browser
	helperKey
	ready  chan struct{}
	loaded chan struct{}
	// Set before ready is closed.
	tab    tabRef
	object string
	err    error

	mu    sync.Mutex
	heads map[string]*pause // responses by the fragment that marks each request
}

type helperKey struct {
	origin string
	served bool // by the server, and not made up; see empty.go
}

// mainHelper names the helper for an origin's own requests and storage.
func mainHelper(origin string) helperKey { return helperKey{origin, !trustworthy(origin)} }

// helper returns a helper, and opens it if need be.
func (b *Browser) helper(ctx context.Context, key helperKey) (*helper, error) {
	b.mu.Lock()
	h := b.helpers[key]
	if h == nil {
		h = &helper{browser: b, helperKey: key, ready: make(chan struct{}), loaded: make(chan struct{}, 1), heads: map[string]*pause{}}
		b.helpers[key] = h
		go func() {
			if h.err = h.open(); h.err != nil {
				h.err = fmt.Errorf("open a helper tab for %s: %w", h.origin, h.err)
				h.drop()
			}
			close(h.ready)
		}()
	}
	b.mu.Unlock()
	return h, h.wait(ctx)
}

func (h *helper) wait(ctx context.Context) error {
	select {
	case <-h.ready:
		return h.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (h *helper) open() (err error) {
	ctx, cancel := background()
	defer cancel()
	b := h.browser
	if h.tab, err = b.host.openTab(ctx, true); err != nil {
		return err
	}
	b.route(h.tab.SessionID, h.event)
	patterns := []cdp.Object{{"resourceType": "Document"}, {"requestStage": "Response"}}
	err = b.callAll(ctx, h.tab.SessionID,
		command{"Fetch.enable", cdp.Object{"patterns": patterns, "handleAuthRequests": true}},
		command{"Network.enable", cdp.Object{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1}},
		command{"Network.setBypassServiceWorker", cdp.Object{"bypass": true}},
		command{"Page.setBypassCSP", cdp.Object{"enabled": true}},
		command{"Page.enable", nil})
	if err == nil {
		err = b.conn.Call(ctx, h.tab.SessionID, "Page.navigate", cdp.Object{"url": h.origin + helperPath}, nil)
	}
	if err != nil {
		return err
	}
	select {
	case <-h.loaded:
	case <-ctx.Done():
		return errors.New("the page did not load")
	}
	var answer struct{ Result struct{ ObjectID string } }
	err = b.conn.Call(ctx, h.tab.SessionID, "Runtime.evaluate", cdp.Object{"expression": scripts.Helper(loginName.String())}, &answer)
	h.object = answer.Result.ObjectID
	return err
}

// drop forgets the helper, so that the next use opens a new one.
func (h *helper) drop() {
	b := h.browser
	b.route(h.tab.SessionID, nil)
	b.mu.Lock()
	if b.helpers[h.helperKey] == h {
		delete(b.helpers, h.helperKey)
	}
	b.mu.Unlock()
	go b.discard(h.tab)
}

func (h *helper) event(m *cdp.Message) {
	send := func(method string, params any) { h.browser.conn.Send(m.SessionID, method, params, nil) }
	switch m.Method {
	case "Loaner.detached", "Inspector.targetCrashed":
		h.drop()
	case "Page.frameNavigated":
		if param(m, "frame.url") == blankURL {
			return
		}
		select {
		case <-h.ready: // reloaded, so the script is gone
			h.drop()
		case h.loaded <- struct{}{}:
		}
	case "Fetch.authRequired":
		send("Fetch.continueWithAuth", cancelAuth(m))
	case "Fetch.requestPaused":
		p := new(pause)
		_ = json.Unmarshal(m.Params, p) // Chrome's own format
		if p.ResourceType == "Document" {
			answer := h.ownDocument(p)
			send(answer.method, answer.params)
			return
		}
		h.mu.Lock()
		if _, wanted := h.heads[p.Request.URLFragment]; wanted && p.ResponseStatusCode != 0 {
			h.heads[p.Request.URLFragment] = p
		}
		h.mu.Unlock()
		send("Fetch.continueRequest", cdp.Object{"requestId": p.RequestID})
	}
}

// ownDocument answers the helper tab's navigation.
func (h *helper) ownDocument(p *pause) command {
	next := toHeader(p.ResponseHeaders).Get("Location")
	switch {
	case closed(h.ready):
		return command{"Fetch.failRequest", cdp.Object{"requestId": p.RequestID, "errorReason": "Aborted"}}
	case !h.served: // isolation gives it a process of its own, which a test's page cannot hold up
		return p.madeUp(helperPage, headerEntry{"Cross-Origin-Opener-Policy", "same-origin"}, headerEntry{"Cross-Origin-Embedder-Policy", "require-corp"})
	case !p.answered() && strings.HasSuffix(p.Request.URL, helperPath):
		return p.askServer(h.origin + quietPath)
	case !p.answered(): // after a redirect, to the login page for one
		return p.askServer(p.Request.URL)
	case next != "" && (originOf(next) == h.origin || originOf(next) == "" && !strings.HasPrefix(next, "//")):
		return command{"Fetch.continueRequest", cdp.Object{"requestId": p.RequestID}}
	}
	return p.useAnswer()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// call runs one function of the helper script. Its argument travels as data, never as source.
func (h *helper) call(ctx context.Context, name string, argument, result any) error {
	var answer struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	err := h.browser.conn.Call(ctx, h.tab.SessionID, "Runtime.callFunctionOn", cdp.Object{
		"objectId": h.object, "functionDeclaration": "function (name, argument) { return this[name](argument) }",
		"arguments": []cdp.Object{{"value": name}, {"value": argument}}, "awaitPromise": true, "returnByValue": true,
	}, &answer)
	if err != nil {
		return err
	}
	if answer.ExceptionDetails != nil {
		message, _, _ := strings.Cut(answer.ExceptionDetails.Exception.Description, "\n")
		return errors.New(message)
	}
	return json.Unmarshal(answer.Result.Value, result)
}

// restoreLedgers puts back the localStorage and IndexedDB entries that the session's tabs changed.
func (s *Session) restoreLedgers(ctx context.Context) error {
	s.mu.Lock()
	origins := make([]string, 0, len(s.storage))
	for origin := range s.storage {
		origins = append(origins, origin)
	}
	sent := append(s.tokens.values(), s.passed...)
	s.mu.Unlock()
	var failures []error
	for _, origin := range origins {
		s.browser.mu.Lock()
		h, alone := s.browser.helpers[mainHelper(origin)], len(s.browser.sessions) == 1
		s.browser.mu.Unlock()
		if h == nil || h.wait(ctx) != nil {
			s.gate.Notice(Note, "the storage of "+origin+" was changed in a frame, and was not put back")
			continue
		}
		var left []string
		failures = append(failures, h.call(ctx, "restore", cdp.Object{"loan": s.id, "sent": sent, "alone": alone}, &left))
		for _, note := range left {
			s.gate.Notice(Note, note)
		}
	}
	return errors.Join(failures...)
}
