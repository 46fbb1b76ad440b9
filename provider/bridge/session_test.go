package bridge_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/lending"
)

// closedGate fails every request.
type closedGate struct{}

func (closedGate) Judge(context.Context, *lending.Request) lending.Verdict { return lending.Verdict{} }
func (closedGate) Notice(lending.NoticeKind, string)                       {}
func (closedGate) AllowsDownload(string) bool                              { return false }

// tellingGate is a closedGate that tells of the first request.
type tellingGate struct {
	closedGate
	requests chan struct{}
}

func (g tellingGate) Judge(context.Context, *lending.Request) lending.Verdict {
	select {
	case g.requests <- struct{}{}:
	default:
	}
	return lending.Verdict{}
}

// client speaks the protocol by hand.
type client struct {
	*websocket.Conn
	t   *testing.T
	tab string // its protocol session
}

func connect(t *testing.T, s interface{ URL() string }) *client {
	ws, _, err := websocket.DefaultDialer.Dial(s.URL(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = ws.Close() })
	require.NoError(t, ws.SetReadDeadline(time.Now().Add(time.Minute)))
	return &client{Conn: ws, t: t}
}

func (c *client) send(method string, params cdp.Object) {
	require.NoError(c.t, c.WriteJSON(cdp.Message{ID: 1, SessionID: c.tab, Method: method, Params: cdp.Encode(params)}))
}

func (c *client) call(method string, params cdp.Object) gjson.Result {
	c.send(method, params)
	for {
		_, frame, err := c.ReadMessage()
		require.NoError(c.t, err)
		if m := gjson.ParseBytes(frame); m.Get("id").Exists() {
			return m
		}
	}
}

func (c *client) inTab() *client {
	target := c.call("Target.createTarget", nil).Get("result.targetId").Str
	c.tab = c.call("Target.attachToTarget", cdp.Object{"targetId": target}).Get("result.sessionId").Str
	return c
}

func (c *client) eval(expression string) gjson.Result {
	return c.call("Runtime.evaluate", cdp.Object{"expression": expression}).Get("result.result.value")
}

func TestSessions(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	terms := lending.Terms{App: bridge.App{BaseURL: server.URL, Origins: []string{server.URL}}}
	b, err := provider.Managed{}.Launch(t.Context(), terms.App)
	require.NoError(t, err)
	defer b.Close()
	open := func(t *testing.T) lending.Session {
		s, err := b.Open(t.Context(), terms, closedGate{})
		require.NoError(t, err)
		t.Cleanup(s.Close)
		return s
	}

	t.Run("only a client with the URL connects", func(t *testing.T) {
		url := open(t).URL()
		for _, c := range []struct {
			url    string
			header http.Header
			status int
		}{
			{url + "x", nil, http.StatusNotFound},
			{url, http.Header{"Origin": {server.URL}}, http.StatusForbidden},
			{url, http.Header{"Host": {"app.example.com"}}, http.StatusForbidden},
		} {
			_, response, err := websocket.DefaultDialer.Dial(c.url, c.header)
			require.Error(t, err)
			assert.Equal(t, c.status, response.StatusCode)
		}
	})

	t.Run("bad input ends one connection at most", func(t *testing.T) {
		s := open(t)
		bystander := connect(t, s).inTab()

		c := connect(t, s)
		assert.Contains(t, c.call("", nil).Get("error.message").Str, "'method'")
		malformed := c.call("Storage.setCookies", cdp.Object{"cookies": 5})
		assert.Contains(t, malformed.Get("error.message").Str, "Invalid parameters")
		foreign := bystander.call("Target.getTargetInfo", nil).Get("result.targetInfo.targetId").Str
		assert.Contains(t, c.call("Target.attachToTarget", cdp.Object{"targetId": foreign}).Raw, "No target")
		require.NoError(t, c.WriteMessage(websocket.TextMessage, []byte("{not json")))
		_, _, err := c.ReadMessage()
		assert.ErrorContains(t, err, "not a DevTools message")

		// The header of a masked frame of 256 MB is enough.
		c = connect(t, s)
		_, err = c.NetConn().Write(append([]byte{0x81, 0xff, 0, 0, 0, 0, 0x10, 0, 0, 0}, bytes.Repeat([]byte{0}, 4)...))
		require.NoError(t, err)
		_, _, err = c.ReadMessage()
		assert.True(t, websocket.IsCloseError(err, websocket.CloseMessageTooBig), err)

		assert.EqualValues(t, 2, bystander.eval("1 + 1").Int())
	})

	t.Run("a client that does not read stalls no other", func(t *testing.T) {
		asked := tellingGate{requests: make(chan struct{}, 1)}
		s, err := b.Open(t.Context(), terms, asked)
		require.NoError(t, err)
		defer s.Close()
		deaf, other := connect(t, s).inTab(), connect(t, open(t)).inTab()
		for range 16 { // more than the system's socket buffers hold
			deaf.send("Runtime.evaluate", cdp.Object{"expression": `"x".repeat(1 << 20)`})
		}
		deaf.send("Runtime.evaluate", cdp.Object{"expression": `fetch("` + server.URL + `", {method: "POST"})`})
		select {
		case <-asked.requests:
		case <-time.After(time.Minute):
			require.Fail(t, "the request that followed the unread answers never reached the gate")
		}
		assert.EqualValues(t, 2, other.eval("1 + 1").Int())
	})

	t.Run("a reused tab keeps one world for Playwright", func(t *testing.T) {
		tabs := map[string]bool{}
		for i := range 6 {
			t.Run("next", func(t *testing.T) {
				c := connect(t, open(t)).inTab()
				frame := c.call("Page.getFrameTree", nil).Get("result.frameTree.frame.id").Str
				world := func(name string) int64 {
					created := c.call("Page.createIsolatedWorld", cdp.Object{"frameId": frame, "worldName": name})
					return created.Get("result.executionContextId").Int()
				}
				tabs[frame] = true
				const prefix = "__playwright_utility_world_"
				assert.Equal(t, world(prefix+"first"), world(fmt.Sprint(prefix, i)))
			})
		}
		assert.Less(t, len(tabs), 6, "no tab was reused")
	})

	t.Run("the seventeenth waits for room", func(t *testing.T) {
		first := open(t)
		for range 15 {
			open(t)
		}
		brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		_, err := b.Open(brief, terms, closedGate{})
		require.ErrorContains(t, err, "at most 16 tests")

		go first.Close()
		open(t)
		status, err := b.Status(t.Context())
		require.NoError(t, err)
		assert.Len(t, status.Tests, 16)
	})
}
