package harness_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
)

// devServer is a real development server in front of the lab.
type devServer struct {
	*lab
	dir    string
	policy harness.Option
}

// startDevServer installs packages, and runs a script of testdata/devservers.
func startDevServer(t *testing.T, script string, packages ...string) devServer {
	d := devServer{lab: sharedLab(), dir: t.TempDir()}
	require.NoError(t, os.CopyFS(d.dir, os.DirFS("testdata/devservers")))
	harnesstest.NPM(t, d.dir, append([]string{"install", "--prefix", "."}, packages...)...)
	d.edit(t, `document.querySelector("h1").textContent = "first"`)

	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	server := exec.CommandContext(t.Context(), "node", script, strconv.Itoa(free.Addr().(*net.TCPAddr).Port), d.URL)
	server.Dir, server.Stderr = d.dir, t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the context has killed it

	policy := d.lab.policy()
	policy.BaseURL, policy.Origins = "http://"+free.Addr().String(), nil
	d.policy = harness.Policy(policy)
	require.Eventually(t, func() bool {
		response, err := http.Get(policy.BaseURL + "/main.js")
		return err == nil && response.Body.Close() == nil
	}, 2*time.Minute, 50*time.Millisecond)
	return d
}

func (d devServer) edit(t *testing.T, source string) {
	require.NoError(t, os.WriteFile(filepath.Join(d.dir, "main.js"), []byte(source), 0o600))
}

// reloadsAndShowsErrors edits the source of an open page, and then breaks it.
func (d devServer) reloadsAndShowsErrors(t *testing.T, s *harness.Session, overlay string) {
	require.NoError(t, s.Page.GetByText("first").WaitFor())
	d.edit(t, `document.querySelector("h1").textContent = "second"`)
	require.NoError(t, s.Page.GetByText("second").WaitFor())
	d.edit(t, `import "./missing.js"`)
	require.NoError(t, s.Page.Locator(overlay).WaitFor())
}

func (d devServer) guardsTheAppsSocket(t *testing.T) {
	failsWith(t, func(inner testing.TB) {
		s := d.open(inner, "/me", d.policy)
		eval(inner, s.Page, `name => new Promise(sent => {
			const socket = new WebSocket("/socket/app");
			socket.onopen = () => sent(socket.send(name));
		})`, t.Name())
		awaitFailure(inner, s)
	}, "refused WS", "/socket/app")
	assert.False(t, d.saw(t.Name()))
}

func TestVite(t *testing.T) {
	d := startDevServer(t, "vite.mjs", "vite@8.4.6")
	t.Run("its pings, reloads and overlay fail no test", func(t *testing.T) {
		s := d.open(t, "/", d.policy)
		eval(t, s.Page, `new Promise(pinged => {
			const { send } = WebSocket.prototype;
			WebSocket.prototype.send = function (message) {
				send.call(this, message);
				if (message.includes("ping")) pinged();
			};
		})`)
		d.reloadsAndShowsErrors(t, s, "vite-error-overlay .window")
	})
	t.Run("the application's socket is guarded", d.guardsTheAppsSocket)
}

func TestWebpackDevServer(t *testing.T) {
	if testing.Short() {
		t.Skip("it installs 300 packages")
	}
	d := startDevServer(t, "webpack.mjs", "webpack@5.114.3", "webpack-dev-server@5.2.7")
	t.Run("its reloads and overlay fail no test", func(t *testing.T) {
		d.reloadsAndShowsErrors(t, d.open(t, "/", d.policy), "#webpack-dev-server-client-overlay")
	})
	t.Run("the application's socket is guarded", d.guardsTheAppsSocket)
}

// A development server compiles a route when it is first asked for.
func TestALoginOutlastsAProbeThatOvertookIt(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out the login's time limit")
	}
	l := newLab()
	var asked atomic.Bool
	policy := l.policy()
	policy.Identity.From = l.handle(func(w http.ResponseWriter, r *http.Request) {
		if asked.Swap(true) {
			http.Redirect(w, r, "/me", http.StatusSeeOther)
			return
		}
		time.Sleep(16 * time.Second)
		http.Redirect(w, r, "/login", http.StatusSeeOther)
	})
	assert.Equal(t, "qa-alice", l.open(t, "/", harness.Policy(policy)).Account)
}
