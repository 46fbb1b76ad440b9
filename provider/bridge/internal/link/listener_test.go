package link

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider/extension"
)

const testSecret = "the-secret"

func listenForTest(t *testing.T) *Listener {
	listener, err := Listen(t.Context(), extension.Config{Name: "work", Secret: testSecret})
	require.NoError(t, err)
	t.Cleanup(listener.Close)
	return listener
}

func knock(t *testing.T, listener *Listener, header http.Header) (*websocket.Conn, int) {
	ws, response, _ := websocket.DefaultDialer.Dial(fmt.Sprintf("ws://127.0.0.1:%d/loaner", listener.Port()), header)
	require.NotNil(t, response)
	if ws != nil {
		t.Cleanup(func() { _ = ws.Close() })
	}
	return ws, response.StatusCode
}

func fromExtension() http.Header {
	return http.Header{"Origin": {"chrome-extension://" + extension.ID}}
}

// greet does the extension's half of the handshake, and answers with what proof makes of the bridge's half.
func greet(t *testing.T, listener *Listener, proof func(nonce, theirs string) string) *websocket.Conn {
	ws, _ := knock(t, listener, fromExtension())
	require.NoError(t, ws.WriteJSON(map[string]string{"nonce": "n"}))
	var challenge struct{ Nonce, Proof string }
	require.NoError(t, ws.ReadJSON(&challenge))
	assert.Equal(t, prove(testSecret, "bridge n"), challenge.Proof)
	// The listener may hang up on a long answer before all of it is written.
	_ = ws.WriteJSON(map[string]string{"proof": proof(challenge.Nonce, challenge.Proof), "profile": "p1"})
	return ws
}

func TestTheListenerRefusesOtherOriginsAndHosts(t *testing.T) {
	listener := listenForTest(t)
	renamed := fromExtension()
	renamed.Set("Host", fmt.Sprintf("app.example.com:%d", listener.Port()))
	for name, header := range map[string]http.Header{
		"no origin":         {},
		"a web page":        {"Origin": {"https://app.example.com"}},
		"a local page":      {"Origin": {fmt.Sprintf("http://127.0.0.1:%d", listener.Port())}},
		"another extension": {"Origin": {"chrome-extension://" + strings.Repeat("a", 32)}},
		"another host name": renamed,
	} {
		_, status := knock(t, listener, header)
		assert.Equal(t, http.StatusForbidden, status, name)
	}
}

func TestTheListenerAdmitsOnlyWhoKnowsTheSecret(t *testing.T) {
	listener := listenForTest(t)
	for name, proof := range map[string]func(nonce, theirs string) string{
		"another secret":     func(nonce, _ string) string { return prove("other", "extension "+nonce) },
		"the bridge's proof": func(_, theirs string) string { return theirs },
		"none":               func(string, string) string { return "" },
		"an oversized one":   func(string, string) string { return strings.Repeat("x", 2*maxHandshake) },
	} {
		_, _, err := greet(t, listener, proof).ReadMessage()
		assert.Error(t, err, name)
	}

	greet(t, listener, func(nonce, _ string) string { return prove(testSecret, "extension "+nonce) })
	e, err := listener.Accept(t.Context())
	require.NoError(t, err)
	defer e.Relay().Close()
	assert.Equal(t, "p1", e.Installation.Profile)
}

func TestProcessesTakeTurnsAtThePort(t *testing.T) {
	first, err := Listen(t.Context(), extension.Config{})
	require.NoError(t, err)
	config := extension.Config{Port: first.Port()}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Listen(impatient, config)
	require.ErrorIs(t, err, ErrPortBusy)

	go first.Close()
	second, err := Listen(t.Context(), config)
	require.NoError(t, err)
	second.Close()
}
