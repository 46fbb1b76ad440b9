package client

import (
	"errors"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/tabs"
)

const defaultGroup = "default"

// errNoTarget has Chrome's words, which clients match.
var errNoTarget = &cdp.Error{Code: -32000, Message: "No target with given id found"}

// client is one DevTools connection to a session. It sees the tabs that it opened, and their popups.
type client struct {
	hub    *Hub
	socket *cdp.Socket
	views  map[string]*view // by id
	// watching holds each target's views, oldest first.
	watching map[*tabs.Target][]*view
	// aliases are the protocol sessions that stand for the browser itself.
	aliases map[string]bool
	// groups maps each group of tabs to where its downloads go.
	groups map[string]downloadBehavior
	// offered holds the requests that wait for its routes, by interception id.
	offered    map[string]*offer
	autoAttach bool
	discover   bool
}

// disconnect hangs up on c and puts its tabs away.
func (c *client) disconnect(reason error) {
	delete(c.hub.clients, c)
	if c.socket != nil {
		c.socket.Close(reason)
	}
	for _, tab := range c.all() {
		tab.Retire()
	}
}

func (c *client) all() []*tabs.Target { return c.hub.tabs.Of(c) }

// open waits for a new tab.
func (c *client) open(group, address string) (*tabs.Target, error) {
	return c.hub.tabs.Open(c, group, address, func() bool { return c.hub.clients[c] })
}

func (c *client) handle(m *cdp.Message) {
	c.hub.lastUsed = time.Now()
	switch v := c.views[m.SessionID]; {
	case !c.hub.clients[c]:
	case m.Method == "":
		c.reply(m, nil, &cdp.Error{Code: -32600, Message: "Message must have string 'method' property"})
	case c.aliases[m.SessionID]:
		c.browserCommand(m)
	case v != nil:
		v.target.Touch()
		v.command(m)
	default:
		c.reply(m, nil, &cdp.Error{Code: -32001, Message: "Session with given id not found."})
	}
}

func (c *client) reply(to *cdp.Message, result any, err error) {
	m := &cdp.Message{ID: to.ID, SessionID: to.SessionID}
	if err == nil {
		m.Result = cdp.Encode(result)
	} else if !errors.As(err, &m.Error) {
		m.Error = &cdp.Error{Code: -32000, Message: err.Error()}
	}
	if to.ID != 0 {
		c.socket.Send(m)
	}
}

// replyLater answers with what work returns, without holding up the commands that follow.
func (c *client) replyLater(to *cdp.Message, work func() (any, error)) {
	go func() {
		result, err := work()
		c.reply(to, result, err)
	}()
}

func (c *client) emit(sessionID, method string, params any) {
	if c.socket != nil {
		c.socket.Send(&cdp.Message{SessionID: sessionID, Method: method, Params: cdp.Encode(params)})
	}
}
