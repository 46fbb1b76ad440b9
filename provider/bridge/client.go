package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

const defaultContext = "default"

var errNoTarget = errors.New("No target with given id found") //nolint:staticcheck // Chrome's words, which clients match

// client is one DevTools connection to a session. It sees the tabs that it opened, and their popups.
type client struct {
	session *Session
	socket  *cdp.Socket
	views   map[string]*view
	// aliases are the protocol sessions that stand for the browser itself.
	aliases map[string]bool
	// contexts maps each group of tabs to where its downloads go.
	contexts   map[string]downloadBehavior
	autoAttach bool
	discover   bool
}

func (s *Session) newClient(socket *cdp.Socket) *client {
	return &client{
		session: s, socket: socket, views: map[string]*view{}, aliases: map[string]bool{"": true},
		contexts: map[string]downloadBehavior{defaultContext: {}},
	}
}

func (s *Session) serveClient(socket *cdp.Socket) {
	c := s.newClient(socket)
	s.locked(func() {
		if s.clients[c] = true; s.ended {
			s.disconnect(c, errEnded)
		}
	})
	reason := socket.Receive(func(m *cdp.Message) { s.locked(func() { c.handle(m) }) })
	s.Settle()
	s.locked(func() { s.disconnect(c, reason) })
}

// disconnect hangs up on c and puts its tabs away.
func (s *Session) disconnect(c *client, reason error) {
	delete(s.clients, c)
	if c.socket != nil {
		c.socket.Close(reason)
	}
	for _, tab := range c.tabs() {
		s.retire(tab)
	}
}

func (c *client) tabs() []*target {
	var tabs []*target
	for _, tab := range c.session.tabs {
		if tab.client == c {
			tabs = append(tabs, tab)
		}
	}
	return tabs
}

func (c *client) handle(m *cdp.Message) {
	c.session.lastUsed = time.Now()
	switch v := c.views[m.SessionID]; {
	case !c.session.clients[c]:
	case m.Method == "":
		c.reply(m, nil, &cdp.Error{Code: -32600, Message: "Message must have string 'method' property"})
	case c.aliases[m.SessionID]:
		c.browserCommand(m)
	case v != nil:
		v.target.tab.lastUsed = c.session.lastUsed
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

func (s *Session) newID(kind string) string {
	s.lastView++
	return fmt.Sprintf("%s-%d", kind, s.lastView)
}

// param returns a string parameter of m.
func param(m *cdp.Message, path string) string { return gjson.GetBytes(m.Params, path).String() }

// flag returns a boolean parameter of m.
func flag(m *cdp.Message, path string) bool { return gjson.GetBytes(m.Params, path).Bool() }

// decode reads m's parameters, and reports a mismatch as Chrome does.
func decode(m *cdp.Message, params any) error {
	if err := json.Unmarshal(cdp.Encode(m.Params), params); err != nil {
		return &cdp.Error{Code: -32602, Message: "Invalid parameters: " + err.Error()}
	}
	return nil
}
