package client

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/gate"
	"github.com/loaner/loaner/provider/bridge/internal/tabs"
)

// These methods make a client the [tabs.Owner] of its tabs.

func (c *client) Listens() bool { return c.socket != nil }

func (c *client) Opened(t *tabs.Target) {
	if t.Parent != nil {
		c.childOpened(t)
		return
	}
	if c.discover {
		c.emit("", "Target.targetCreated", cdp.Object{"targetInfo": t.Info()})
	}
	if c.autoAttach {
		c.attach(t, "")
	} else {
		t.Resume()
	}
}

func (c *client) childOpened(t *tabs.Target) {
	resumed := false
	for _, v := range c.watching[t.Parent] {
		if v.autoAttach {
			c.attach(t, v.id)
			resumed = resumed || v.resumes
		}
	}
	if !resumed {
		t.Resume()
	}
}

func (c *client) Closed(t *tabs.Target) {
	for _, v := range slices.Clone(c.watching[t]) {
		c.detach(v.id)
	}
	for _, child := range t.Children() {
		c.Closed(child)
	}
	if c.discover && t.Parent == nil {
		c.emit("", "Target.targetDestroyed", cdp.Object{"targetId": t.TargetID})
	}
}

func (c *client) Route(t *tabs.Target, h *gate.Held) {
	c.advance(&offer{Held: h, next: slices.Clone(c.watching[t])})
}

func (c *client) Authenticate(t *tabs.Target, m *cdp.Message) bool {
	for _, v := range c.watching[t] {
		if v.routing != nil && v.routing.auth {
			c.emit(v.id, m.Method, c.mask(m.Params))
			return true
		}
	}
	return false
}

func (c *client) Event(t *tabs.Target, m *cdp.Message) {
	views := c.watching[t]
	switch {
	case m.Method == "Page.downloadWillBegin":
		c.download(t, m)
	case len(views) > 0 && strings.HasPrefix(m.Method, "Network."):
		m.Params = c.mask(m.Params)
	}
	utility := m.Method == "Runtime.executionContextCreated" &&
		cdp.Read[cdp.ContextCreated](m).Context.Name == tabs.UtilityWorld
	for _, v := range views {
		switch {
		case !v.hears(m.Method):
		case utility:
			v.announceWorlds(m.Params)
		default:
			c.emit(v.id, m.Method, m.Params)
		}
	}
}

func (c *client) mask(params json.RawMessage) json.RawMessage { return c.hub.tabs.Cookies.Mask(params) }
