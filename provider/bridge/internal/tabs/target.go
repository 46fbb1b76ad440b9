package tabs

import (
	"maps"
	"slices"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/gate"
	"github.com/loaner/loaner/provider/bridge/internal/link"
	"github.com/loaner/loaner/provider/lending"
)

// The kinds of target.
const (
	Page   = "page"
	worker = "worker"
)

// Target is a guarded tab, or an out-of-process frame or a worker in one.
type Target struct {
	cdp.Session
	*page    // shared by all targets of a tab
	TargetID string
	Kind     string
	// Parent is nil for a tab.
	Parent *Target

	set      *Set
	address  string             // of a frame or worker
	frameID  string             // of the frame that holds it
	children map[string]*Target // by protocol session
	waiting  bool               // until its owner has set it up
	replay   bool               // a popup's first request was held back, and is to be sent again
	// worlds are the isolated worlds that have the guard, and scripts the init scripts that its owner added.
	worlds, scripts map[string]bool
}

// page is the state of a whole tab.
type page struct {
	gate.Tab
	Top *Target
	// Group is what clients take for the tab's browser context.
	Group string

	owner       Owner
	arrivals    map[string]cdp.Reply // to navigations that the frames make themselves, by frame id
	stubRequest string               // the interception id of the request for the stub
	data        dataPage
	strayed     bool // it has held a document of another origin than the home page's
	plain       bool // its document came from the server, with no security policy in its headers
	nextPlain   bool // the same for the one that is loading
	spent       bool // it cannot be reused: another window may hold a reference to it, for one
	dialog      bool // one may be open
	lastUsed    time.Time
	gone        chan struct{} // closed once its last document has been left
}

func (s *Set) newTarget(ref link.Ref, kind string, p *page) *Target {
	t := &Target{
		Session: s.Link.To(ref), page: p, TargetID: ref.TargetID, Kind: kind, set: s,
		children: map[string]*Target{}, worlds: map[string]bool{}, scripts: map[string]bool{},
	}
	s.Link.Route(ref.SessionID, func(m *cdp.Message) { s.Monitor.Do(func() { t.event(m) }) })
	return t
}

func (t *Target) ref() link.Ref { return link.Ref{TargetID: t.TargetID, SessionID: t.SessionID} }

func (t *Target) source() gate.Source { return gate.Source{Session: t.Session, Tab: &t.Tab} }

// Gone is closed once the tab has left its last document.
func (t *Target) Gone() <-chan struct{} { return t.gone }

// Waiting reports whether t stands still until [Target.Resume].
func (t *Target) Waiting() bool { return t.waiting }

// AwaitsReplay reports whether t is a popup whose first request is yet to be sent again.
func (t *Target) AwaitsReplay() bool { return t.replay }

// Touch notes that the tab is being used.
func (t *Target) Touch() { t.lastUsed = time.Now() }

// Spend keeps the tab from being reused.
func (t *Target) Spend() { t.spent = true }

// AddedScript notes an init script of the owner's, which must not outlive the loan.
func (t *Target) AddedScript(id string) { t.scripts[id] = true }

// HasScript reports whether an init script is the owner's.
func (t *Target) HasScript(id string) bool { return t.scripts[id] }

// Children returns the frames and workers that t holds.
func (t *Target) Children() []*Target { return slices.Collect(maps.Values(t.children)) }

// Info is the protocol's description of t.
func (t *Target) Info() cdp.Object {
	info := cdp.Object{
		"targetId": t.TargetID, "type": t.Kind, "title": "", "url": t.URL, "attached": true,
		"canAccessOpener": false, "browserContextId": t.Group,
	}
	if t != t.Top {
		info["url"] = t.address
	}
	if t.frameID != "" {
		info["parentFrameId"] = t.frameID
	}
	if t == t.Top && t.Opener != nil {
		info["openerId"] = t.Opener.ID
	}
	return info
}

// Find returns t or a target in it, or nil.
func (t *Target) Find(id string) *Target {
	if t.TargetID == id {
		return t
	}
	for _, child := range t.children {
		if found := child.Find(id); found != nil {
			return found
		}
	}
	return nil
}

// addChild guards a new frame or worker, which Chrome keeps paused until it is resumed.
func (t *Target) addChild(e cdp.TargetEvent) {
	ref := link.Ref{TargetID: e.TargetInfo.TargetID, SessionID: e.SessionID}
	child := t.set.newTarget(ref, e.TargetInfo.Type, t.page)
	child.Parent, child.address, child.frameID = t, e.TargetInfo.URL, e.TargetInfo.ParentFrameID
	child.waiting = e.WaitingForDebugger
	t.children[e.SessionID] = child
	child.guard()
	t.owner.Opened(child)
}

// lose closes a tab that can no longer be guarded.
func (t *Target) lose(reason string) {
	if !t.Retired {
		t.set.Gate.Notice(lending.Lost, reason)
		t.spent = true
		t.Top.Retire()
	}
}

// forget stops listening to t and to all that it holds.
func (t *Target) forget() {
	for _, child := range t.children {
		child.forget()
	}
	t.set.Gate.Abandon(t.source())
	t.set.Link.Route(t.SessionID, nil)
}
