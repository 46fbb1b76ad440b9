package link

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/websocket"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/extension"
	"github.com/loaner/loaner/provider/internal/timeout"
	"github.com/loaner/loaner/provider/lending"
)

const (
	maxHandshake = 4 << 10
)

// ErrPortBusy means that another program holds the port that the extension dials.
var ErrPortBusy = errors.New("another program holds the port")

// Listener is a port on 127.0.0.1 that the extension dials. Connections outlive it.
type Listener struct {
	config   extension.Config
	server   *http.Server
	arrivals chan *Extension
	closed   chan struct{}
}

// Listen listens on config's port, waiting while another process has it. Port 0 takes a free one.
func Listen(ctx context.Context, config extension.Config) (*Listener, error) {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(config.Port))
	listener, err := net.Listen("tcp", address)
	for err != nil {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ErrPortBusy, err)
		case <-time.After(timeout.PortRetry):
			listener, err = net.Listen("tcp", address)
		}
	}
	config.Port = listener.Addr().(*net.TCPAddr).Port
	l := &Listener{config: config, arrivals: make(chan *Extension), closed: make(chan struct{})}
	l.server = &http.Server{Handler: http.HandlerFunc(l.answer), ReadHeaderTimeout: timeout.Handshake}
	l.server.SetKeepAlivesEnabled(false)
	go l.server.Serve(listener) //nolint:errcheck // ends with Close
	return l, nil
}

// Port is the port that the listener listens on.
func (l *Listener) Port() int { return l.config.Port }

// Accept waits for an extension that has proved the secret.
func (l *Listener) Accept(ctx context.Context) (*Extension, error) {
	select {
	case e := <-l.arrivals:
		return e, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close frees the port. Call it once.
func (l *Listener) Close() {
	close(l.closed)
	_ = l.server.Close()
}

func (l *Listener) answer(w http.ResponseWriter, r *http.Request) {
	if r.Host != net.JoinHostPort("127.0.0.1", strconv.Itoa(l.config.Port)) {
		http.Error(w, "Loaner answers on 127.0.0.1 only", http.StatusForbidden)
		return
	}
	if !websocket.IsWebSocketUpgrade(r) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(r *http.Request) bool {
		return r.Header.Get("Origin") == "chrome-extension://"+extension.ID
	}}
	ws, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return // Upgrade has answered
	}
	identity, err := handshake(ws, l.config.Secret)
	if err != nil {
		_ = ws.Close()
		return
	}
	e := &Extension{
		Installation: identity.Installation, Attended: !l.config.Throwaway,
		name: l.config.Name, greeting: identity, conn: cdp.NewConn(cdp.ToBrowser(ws, true)),
	}
	select {
	case l.arrivals <- e:
	case <-l.closed:
		e.conn.Close(cdp.ErrClosed)
	}
}

// greeting is the extension's last message of the handshake.
type greeting struct {
	lending.Installation
	Proof, Product, UserAgent string
}

func handshake(ws *websocket.Conn, secret string) (greeting, error) {
	var theirs struct{ Nonce string }
	var g greeting
	ws.SetReadLimit(maxHandshake)
	_ = ws.SetReadDeadline(time.Now().Add(timeout.Handshake))
	if err := ws.ReadJSON(&theirs); err != nil {
		return g, err
	}
	nonce := rand.Text()
	if err := ws.WriteJSON(cdp.Object{"nonce": nonce, "proof": prove(secret, "bridge "+theirs.Nonce)}); err != nil {
		return g, err
	}
	if err := ws.ReadJSON(&g); err != nil {
		return g, err
	}
	if !hmac.Equal([]byte(g.Proof), []byte(prove(secret, "extension "+nonce))) {
		return g, errors.New("wrong secret")
	}
	return g, ws.SetReadDeadline(time.Time{})
}

func prove(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
