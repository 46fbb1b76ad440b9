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

	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/extension"
)

const (
	handshakeTimeout = 5 * time.Second
	maxHandshake     = 4 << 10
	portRetry        = 20 * time.Millisecond
)

// ErrPortBusy means that another program holds the port that the extension dials.
var ErrPortBusy = errors.New("another program holds the port")

// Door is a port on 127.0.0.1 that the extension dials. Connections outlive it.
type Door struct {
	config   extension.Config
	server   *http.Server
	arrivals chan *Extension
	closed   chan struct{}
}

// OpenDoor listens on config's port, waiting while another process has it. Port 0 takes a free one.
func OpenDoor(ctx context.Context, config extension.Config) (*Door, error) {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(config.Port))
	listener, err := net.Listen("tcp", address)
	for err != nil {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", ErrPortBusy, err)
		case <-time.After(portRetry):
			listener, err = net.Listen("tcp", address)
		}
	}
	config.Port = listener.Addr().(*net.TCPAddr).Port
	d := &Door{config: config, arrivals: make(chan *Extension), closed: make(chan struct{})}
	d.server = &http.Server{Handler: http.HandlerFunc(d.answer), ReadHeaderTimeout: handshakeTimeout}
	d.server.SetKeepAlivesEnabled(false)
	go d.server.Serve(listener) //nolint:errcheck // ends with Close
	return d, nil
}

// Port is the port that the door listens on.
func (d *Door) Port() int { return d.config.Port }

// Accept waits for an extension that has proved the secret.
func (d *Door) Accept(ctx context.Context) (*Extension, error) {
	select {
	case e := <-d.arrivals:
		return e, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Close frees the port. Call it once.
func (d *Door) Close() {
	close(d.closed)
	_ = d.server.Close()
}

func (d *Door) answer(w http.ResponseWriter, r *http.Request) {
	if r.Host != net.JoinHostPort("127.0.0.1", strconv.Itoa(d.config.Port)) {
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
	identity, err := handshake(ws, d.config.Secret)
	if err != nil {
		_ = ws.Close()
		return
	}
	e := &Extension{
		Installation: identity.Installation, Attended: !d.config.Throwaway,
		name: d.config.Name, greeting: identity, conn: cdp.NewConn(cdp.ToBrowser(ws, true)),
	}
	select {
	case d.arrivals <- e:
	case <-d.closed:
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
	_ = ws.SetReadDeadline(time.Now().Add(handshakeTimeout))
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
