package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// commandTimeout bounds the bridge's own commands, which a working browser answers in milliseconds.
const commandTimeout = 30 * time.Second

// host is what differs between a browser behind the extension and one behind a DevTools URL.
type host interface {
	begin(ctx context.Context, id string, terms Terms) error
	end(id string)
	// openTab returns a blank tab. A quiet one need not report Network events.
	openTab(ctx context.Context, quiet bool) (tabRef, error)
	// admitTab lets a popup's requests through to the gate, which now guards it.
	admitTab(ctx context.Context, tab tabRef) error
	// resetTab attaches to a blank tab anew.
	resetTab(ctx context.Context, tab tabRef) (tabRef, error)
	closeTab(ctx context.Context, tab tabRef) error
	// saveDownload waits for a download and copies it to path.
	saveDownload(ctx context.Context, guid, path string) error
	dropDownload(ctx context.Context, guid string) error
	// event receives the events that belong to no tab.
	event(m *cdp.Message)
}

// tabRef names a tab and the current attachment to it.
type tabRef struct {
	TargetID  string `json:"targetId"`
	SessionID string `json:"sessionId"`
}

// Browser is a connection to one browser profile. Many sessions can use it at once.
type Browser struct {
	name      string
	conn      *cdp.Conn
	host      host
	server    *http.Server
	address   string
	product   string
	userAgent string
	attended  bool
	closed    chan struct{}
	pool      pool
	scouting  sync.Mutex

	mu       sync.Mutex
	routes   map[string]func(*cdp.Message) // by protocol session
	sessions map[string]*Session           // by id
	helpers  map[helperKey]*helper
	tokens   tokens // the last that any tab sent
}

func newBrowser(name string, socket *cdp.Socket) *Browser {
	return &Browser{
		name: name, conn: cdp.NewConn(socket), closed: make(chan struct{}),
		routes: map[string]func(*cdp.Message){}, sessions: map[string]*Session{}, helpers: map[helperKey]*helper{},
		tokens: tokens{},
	}
}

// start serves the browser's events and its sessions' clients until the connection ends.
func (b *Browser) start(h host) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.conn.Close()
		return fmt.Errorf("listen on 127.0.0.1: %w", err)
	}
	b.host, b.address = h, listener.Addr().String()
	b.server = &http.Server{Handler: b.endpoints(), ReadHeaderTimeout: commandTimeout}
	go b.server.Serve(listener) //nolint:errcheck // ends with Close below
	go func() {
		reason := b.conn.Run(b.dispatch)
		close(b.closed)
		b.mu.Lock()
		sessions := slices.Collect(maps.Values(b.sessions))
		b.mu.Unlock()
		for _, s := range sessions {
			s.lose(fmt.Sprintf("the connection to browser %q ended (%v); keep it open while tests run", b.name, reason))
		}
		_ = b.server.Close()
	}()
	return nil
}

func (b *Browser) dispatch(m *cdp.Message) {
	if m.SessionID == "" {
		b.host.event(m)
		return
	}
	b.mu.Lock()
	handle := b.routes[m.SessionID]
	b.mu.Unlock()
	if handle != nil {
		handle(m)
	}
}

// route sends a protocol session's events to handle, or drops them if it is nil.
func (b *Browser) route(sessionID string, handle func(*cdp.Message)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if handle == nil {
		delete(b.routes, sessionID)
	} else {
		b.routes[sessionID] = handle
	}
}

func (b *Browser) session(id string) *Session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sessions[id]
}

// Name is the name of the pairing, or says what kind of browser this is.
func (b *Browser) Name() string { return b.name }

// Version is the browser's product and version.
func (b *Browser) Version() string { return b.product }

// Attended reports whether this is a person's browser, where [Browser.Ask] can reach them.
func (b *Browser) Attended() bool { return b.attended }

// Done is closed when the connection has ended.
func (b *Browser) Done() <-chan struct{} { return b.closed }

// Close closes the tabs that were opened through this connection and hangs up. The browser keeps running.
func (b *Browser) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	tabs := b.pool.drain()
	b.mu.Lock()
	helpers := slices.Collect(maps.Values(b.helpers))
	b.mu.Unlock()
	for _, h := range helpers {
		if h.wait(ctx) == nil {
			tabs = append(tabs, h.tab)
		}
	}
	for _, tab := range tabs {
		_ = b.host.closeTab(ctx, tab) // the extension also closes what a bridge leaves
	}
	b.conn.Close()
	<-b.closed
}

// command is a protocol command that the bridge sends on its own account.
type command struct {
	method string
	params any
}

// betweenPages is how Chrome turns some commands down while a new document takes over a tab.
const betweenPages = "Not attached to an active page"

// callAll sends commands without waiting in between, and returns the first error.
func (b *Browser) callAll(ctx context.Context, sessionID string, commands ...command) error {
	answers := make(chan error, len(commands))
	var send func(command)
	send = func(c command) {
		b.conn.Send(sessionID, c.method, c.params, func(_ json.RawMessage, err error) {
			switch {
			case err == nil:
				answers <- nil
			case ctx.Err() == nil && strings.Contains(err.Error(), betweenPages):
				send(c)
			default:
				answers <- fmt.Errorf("%s: %w", c.method, err)
			}
		})
	}
	for _, c := range commands {
		send(c)
	}
	for range commands {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the browser did not answer: %w", context.Cause(ctx))
		case err := <-answers:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// background returns a context for work that must go on after its session has ended.
func background() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), commandTimeout)
}
