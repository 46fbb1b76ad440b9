package harness_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
	_ "github.com/loaner/loaner/sandbox/database"
	"github.com/loaner/loaner/testsite"
)

func TestWebSocketMessagesAreUndoneInTheDatabase(t *testing.T) {
	dir := t.TempDir()
	site, err := testsite.Start(testsite.Options{Database: filepath.Join(dir, "site.db")})
	require.NoError(t, err)
	defer site.Close()
	// A message is a statement, which runs after it has been acknowledged.
	var jobs sync.WaitGroup
	site.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if !strings.HasPrefix(r.URL.Path, "/socket/") {
			app.ServeHTTP(w, r)
		} else if ws, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			defer ws.Close()
			for kind, message, err := ws.ReadMessage(); err == nil; kind, message, err = ws.ReadMessage() {
				jobs.Go(func() {
					time.Sleep(200 * time.Millisecond)
					_, _ = site.DB().Exec(string(message))
				})
				_ = ws.WriteMessage(kind, message)
			}
		}
	})
	for _, pair := range site.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	text := strings.NewReplacer("risky:\n", "risky:\n  - WS /socket/pay\n", "drop: [", `drop: ["WS /socket/metrics", `).Replace(testsite.Policy)
	path := filepath.Join(dir, "loaner.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text+"database: {url: 'file:site.db', private: true, keep: sessions}"), 0o600))
	policy, err := sandbox.LoadPolicy(path)
	require.NoError(t, err)

	before := site.Dump()
	const awaited = `socket.send(SQL); await new Promise(done => { socket.onmessage = done; setTimeout(done, 1000) })`
	for _, c := range []struct{ record, socket, act, want string }{
		{"database", "edit", awaited, "were undone"},
		{"database", "edit", `socket.send(SQL)`, "were undone"},
		{"database", "edit", `socket.send(new TextEncoder().encode(SQL)); socket.close()`, "were undone"},
		{"database", "edit", `socket.send(SQL); location.reload()`, "were undone"},
		{"database", "pay", awaited, "refused WS"},
		{"database", "metrics", awaited, ""},
		{"profile", "edit", `socket.send(SQL)`, "refused WS"},
	} {
		result := harnesstest.Run(t, func(t testing.TB) {
			s := harness.New(t, harness.Policy(policy), harness.As("qa-alice"), harness.Writes(c.record))
			_, err := s.Page.Goto("/me")
			require.NoError(t, err)
			eval(t, s.Page, `name => new Promise(open => (window.socket = new WebSocket("/socket/" + name)).onopen = () => open())`, c.socket)
			_, _ = s.Page.Evaluate(`async SQL => {`+c.act+`}`, "DELETE FROM customers") // a refusal cuts it short
		})
		jobs.Wait()
		require.Contains(t, result.Output, c.want, c)
		require.Equal(t, c.want == "were undone", strings.Contains(result.Output, "were undone"), c)
		require.Equal(t, c.want == "refused WS", result.Failed, result.Output)
		require.Equal(t, before, site.Dump(), c)
	}
}
