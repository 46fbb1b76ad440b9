package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
)

// target is a guarded tab, or an out-of-process frame or a worker in one.
type target struct {
	tabRef
	session  *Session
	kind     string // "page", "iframe" or "worker"
	url      string
	frameID  string // of the frame that holds it
	tab      *target
	children map[string]*target // by protocol session
	views    []*view
	waiting  bool // until a client has set it up
	// worlds are the isolated worlds that have the guard, and clientScripts the init scripts that clients may remove.
	worlds, clientScripts map[string]bool
	*page                      // shared by all targets of a tab
	replay                bool // a popup's first request was held back, and is to be sent again
}

// page is the state of a whole tab.
type page struct {
	client      *client
	context     string
	opener      *target
	frames      map[string]string    // URLs by frame id
	arrivals    map[string]cdp.Reply // to navigations that the frames make themselves, by frame id
	stubRequest string               // the interception id of the request for the stub
	data        dataPage
	strayed     bool // it has held a document of another origin than the home page's
	plain       bool // its document came from the server, with no security policy in its headers
	nextPlain   bool // the same for the one that is loading
	spent       bool // it cannot be reused: another window may hold a reference to it, for one
	dialog      bool // one may be open
	retired     bool
	lastUsed    time.Time
	gone        chan struct{} // closed once its last document has been left
}

func (s *Session) newTarget(ref tabRef, kind, url string, p *page) *target {
	t := &target{
		tabRef: ref, session: s, kind: kind, url: url, page: p, children: map[string]*target{},
		worlds: map[string]bool{}, clientScripts: map[string]bool{},
	}
	s.browser.route(ref.SessionID, func(m *cdp.Message) { s.locked(func() { t.event(m) }) })
	return t
}

// addTab makes ref one of c's tabs. It is not guarded or announced yet.
func (s *Session) addTab(ref tabRef, c *client, context string) *target {
	tab := s.newTarget(ref, "page", blankURL, &page{
		client: c, context: context, frames: map[string]string{}, arrivals: map[string]cdp.Reply{},
		lastUsed: time.Now(), gone: make(chan struct{}),
	})
	tab.tab = tab
	s.tabs[ref.TargetID] = tab
	return tab
}

// openTab gives c a guarded tab that is on its way to address.
func (s *Session) openTab(c *client, context, address string) (*target, error) {
	ctx, cancel := background()
	defer cancel()
	ref, used, err := s.browser.blankTab(ctx, s.home)
	if err != nil {
		return nil, err
	}
	var tab *target
	s.locked(func() {
		if s.clients[c] {
			tab = s.addTab(ref, c, context)
		}
	})
	if tab == nil {
		s.browser.discard(ref)
		return nil, errEnded
	}
	// A navigation would overtake commands that the page has not answered yet.
	err = s.browser.callAll(ctx, ref.SessionID, tab.guardCommands()...)
	if err == nil && !used { // its about:blank is the extension's
		if err = tab.leave(ctx, ""); err == nil {
			err = tab.wipe(ctx)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil || tab.retired {
		tab.spent = true
		s.retire(tab)
		return nil, cmp.Or(err, errEnded)
	}
	tab.announce()
	if address != blankURL {
		tab.navigate(&cdp.Message{Method: "Page.navigate", Params: cdp.Encode(cdp.Object{"url": address})}, func(json.RawMessage, error) {})
	}
	return tab, nil
}

func (t *target) announce() {
	if t.client.discover {
		t.client.emit("", "Target.targetCreated", cdp.Object{"targetInfo": t.info()})
	}
	if t.client.autoAttach {
		t.client.attach(t, "")
	}
}

// guardCommands put a target behind the gate. They go first, and Chrome runs a session's commands in order.
func (t *target) guardCommands() []command {
	// Service workers are left alone: they also serve the person's tabs.
	children := command{"Target.setAutoAttach", cdp.Object{
		"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
		"filter": []cdp.Object{{"type": "iframe"}, {"type": "worker"}},
	}}
	common := []command{
		{"Network.enable", nil},
		{"Network.setBypassServiceWorker", cdp.Object{"bypass": true}},
		children,
	}
	binding := command{"Runtime.addBinding", cdp.Object{"name": scripts.Binding}}
	if t.kind == "worker" { // its requests are held on the session of its page
		return append(common, binding, command{"Runtime.evaluate", cdp.Object{"expression": t.session.guard}})
	}
	commands := append([]command{{"Fetch.enable", cdp.Object{"handleAuthRequests": true}}, {"Page.enable", nil}}, common...)
	// A new window has no context for the binding until the script has run in it.
	commands = append(commands, command{"Page.addScriptToEvaluateOnNewDocument", cdp.Object{"source": t.session.guard, "runImmediately": true}}, binding)
	if t.client.socket == nil { // the guard can report only while Runtime is on, which clients otherwise see to
		commands = append(commands, command{"Runtime.enable", nil})
	}
	if t.kind == "page" {
		commands = append(commands, command{"Page.setPrerenderingAllowed", cdp.Object{"isAllowed": false}},
			// A background tab gets no animation frames otherwise, and clicks wait for them.
			command{"Emulation.setFocusEmulationEnabled", cdp.Object{"enabled": true}})
	}
	return commands
}

// guard sends the guard commands to a paused target, and closes the tab if one fails.
func (t *target) guard() {
	for _, c := range t.guardCommands() {
		t.send(c.method, c.params, func(_ json.RawMessage, err error) {
			if err != nil && !targetGone(err) {
				t.session.locked(func() { t.lose(fmt.Sprintf("a %s could not be guarded (%s: %v)", t.kind, c.method, err)) })
			}
		})
	}
}

// targetGone reports whether a command failed only because its target has ended.
func targetGone(err error) bool {
	return errors.Is(err, cdp.ErrClosed) || slices.ContainsFunc(
		[]string{"not found", "Detached", "closed", "not attached", "No tab", "destroyed"},
		func(words string) bool { return strings.Contains(err.Error(), words) })
}

// lose closes a tab that can no longer be guarded.
func (t *target) lose(reason string) {
	if !t.retired {
		t.session.gate.Notice(Lost, reason)
		t.spent = true
		t.session.retire(t.tab)
	}
}

func (t *target) send(method string, params any, reply cdp.Reply) {
	t.session.browser.conn.Send(t.SessionID, method, params, reply)
}

func (t *target) info() cdp.Object {
	info := cdp.Object{
		"targetId": t.TargetID, "type": t.kind, "title": "", "url": t.url, "attached": true,
		"canAccessOpener": false, "browserContextId": t.context,
	}
	if t != t.tab && t.frameID != "" {
		info["parentFrameId"] = t.frameID
	}
	if t == t.tab && t.opener != nil {
		info["openerId"] = t.opener.TargetID
	}
	return info
}

func (t *target) find(id string) *target {
	if t.TargetID == id {
		return t
	}
	for _, child := range t.children {
		if found := child.find(id); found != nil {
			return found
		}
	}
	return nil
}

// addChild guards a new frame or worker, which Chrome keeps paused until a client or the bridge resumes it.
func (t *target) addChild(m *cdp.Message) {
	ref := tabRef{TargetID: param(m, "targetInfo.targetId"), SessionID: param(m, "sessionId")}
	child := t.session.newTarget(ref, param(m, "targetInfo.type"), param(m, "targetInfo.url"), t.page)
	child.tab, child.frameID, child.waiting = t.tab, param(m, "targetInfo.parentFrameId"), flag(m, "waitingForDebugger")
	t.children[ref.SessionID] = child
	child.guard()
	for _, v := range t.views {
		if v.autoAttach {
			v.client.attach(child, v.id)
		}
	}
	if !slices.ContainsFunc(child.views, func(v *view) bool { return v.client.views[v.parent].resumes }) {
		child.waiting = false
		child.send("Runtime.runIfWaitingForDebugger", nil, nil)
	}
}

// hide ends the clients' views of t and of all that it holds.
func (t *target) hide() {
	for _, v := range slices.Clone(t.views) {
		v.client.detach(v.id)
	}
}

// forget stops listening to t and to all that it holds.
func (t *target) forget() {
	t.hide()
	for _, child := range t.children {
		child.forget()
	}
	t.session.abandonFlights(t)
	t.session.browser.route(t.SessionID, nil)
}
