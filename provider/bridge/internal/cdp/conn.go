package cdp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
)

// ErrClosed answers every command of a connection that has ended.
var ErrClosed = errors.New("the connection to the browser is closed")

// shuttingDown is Chrome's answer to all that an extension asks while the browser quits, before the socket closes.
const shuttingDown = "The browser is shutting down."

// Reply receives the answer to a command.
type Reply func(result json.RawMessage, err error)

// Conn is the commanding end of a connection.
type Conn struct {
	socket *Socket

	mu      sync.Mutex
	lastID  int64
	pending map[int64]Reply // nil once closed
}

// NewConn returns a connection that works once Run is called.
func NewConn(socket *Socket) *Conn {
	return &Conn{socket: socket, pending: map[int64]Reply{}}
}

// Run delivers replies and events on the calling goroutine, in the order they arrive, until the connection ends.
func (c *Conn) Run(event func(*Message)) error {
	reason := c.socket.receive(parseQuickly, func(m *Message) {
		switch fits := m.shorten(); {
		case m.ID == 0 && fits:
			event(m)
			return
		case !fits:
			m.Error = errTooLong
		case m.Error != nil && m.Error.Message == shuttingDown:
			c.Close(errors.New("the browser is shutting down"))
			return
		}
		c.mu.Lock()
		reply := c.pending[m.ID]
		delete(c.pending, m.ID)
		c.mu.Unlock()
		switch {
		case reply == nil:
		case m.Error != nil:
			reply(nil, m.Error)
		default:
			reply(m.Result, nil)
		}
	})
	c.mu.Lock()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	for _, reply := range pending {
		reply(nil, ErrClosed)
	}
	return reason
}

// Send queues a command and returns at once. reply may be nil; it never runs on the caller's goroutine.
func (c *Conn) Send(sessionID, method string, params any, reply Reply) {
	m := &Message{SessionID: sessionID, Method: method, Params: Encode(params)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		if reply != nil {
			go reply(nil, ErrClosed)
		}
		return
	}
	c.lastID++
	m.ID = c.lastID
	if reply != nil {
		c.pending[m.ID] = reply
	}
	c.socket.Send(m)
}

// Call sends a command and decodes its answer into result, which may be nil.
func (c *Conn) Call(ctx context.Context, sessionID, method string, params, result any) error {
	type answer struct {
		data json.RawMessage
		err  error
	}
	answered := make(chan answer, 1)
	c.Send(sessionID, method, params, func(data json.RawMessage, err error) { answered <- answer{data, err} })
	select {
	case <-ctx.Done():
		return fmt.Errorf("the browser did not answer %s: %w", method, context.Cause(ctx))
	case a := <-answered:
		if a.err != nil || result == nil {
			return a.err
		}
		return json.Unmarshal(a.data, result)
	}
}

// Close ends the connection. The first reason stays.
func (c *Conn) Close(reason error) { c.socket.Close(reason) }
