package harness_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

// hammer opens a page that has one write held by a route, sends a dropped one every millisecond,
// and sends more as it goes.
func (l *lab) hammer(t testing.TB, name string, browser harness.Option) *harness.Session {
	s := l.open(t, "/hammer-"+name, browser)
	held := make(chan struct{})
	require.NoError(t, s.Page.Route("**/write/held-*", func(playwright.Route) { close(held) }))
	eval(t, s.Page, `name => {
		const send = path => fetch(path + name, {method: "POST", keepalive: true}).catch(() => {});
		send("/write/held-");
		(async () => { for (;;) await Promise.all([send("/dropped/"), new Promise(next => setTimeout(next, 1))]) })();
		addEventListener("pagehide", () => send("/write/leaving-"));
	}`, name)
	<-held
	return s
}

// awaitClosed waits for the hammering tab and the block rules to go.
func (*lab) awaitClosed(t *testing.T, person *harnesstest.Person, name string) {
	harnesstest.Await(t, "the tab to close", func() bool {
		hammers := func(url string) bool { return strings.HasSuffix(url, "/hammer-"+name) }
		return !slices.ContainsFunc(person.Tabs(), hammers)
	})
	person.Worker().Await(`await chrome.declarativeNetRequest.getSessionRules().then(rules => rules.length == 0)`)
}

// assertClosed also checks that nothing got out.
func (l *lab) assertClosed(t *testing.T, person *harnesstest.Person, name string) {
	l.awaitClosed(t, person, name)
	l.assertNothingArrived(t, name)
}

func (l *lab) assertNothingArrived(t *testing.T, name string) {
	for _, kind := range []string{"held-", "", "leaving-"} {
		assert.Zero(t, l.count(kind+name), kind+name)
	}
}

// hammerUntilKilled is the work of the process that killWhileHammering starts.
func (l *lab) hammerUntilKilled(t *testing.T, browser provider.Provider) {
	l.hammer(t, "killed", harness.Provider(browser))
	fmt.Println("hammering")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func killWhileHammering(t *testing.T, process *exec.Cmd) {
	_, _ = process.StdinPipe()
	output, err := process.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, process.Start())
	line, _ := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, process.Process.Kill())
	_ = process.Wait()
	require.Equal(t, "hammering\n", line)
}

// A managed browser is driven over its pipe, and would send what it holds if it saw that close.
func TestAManagedBrowserFailsClosedWhenTheTestProcessIsKilled(t *testing.T) {
	if l := outerLab(); l != nil {
		l.hammerUntilKilled(t, provider.Managed{})
		return
	}
	temp, err := os.MkdirTemp("", "killed") // short, as the browser puts a socket there
	require.NoError(t, err)
	defer os.RemoveAll(temp)
	l := newLab()
	killWhileHammering(t, l.inner(t, "TMPDIR="+temp))
	harnesstest.Await(t, "the browser to end, and its profile to go", func() bool {
		profiles, _ := filepath.Glob(filepath.Join(temp, "loaner-browser-*"))
		return len(profiles) == 0
	})
	l.assertNothingArrived(t, "killed")
}

// When Chrome takes the debugger off a tab, its page is unguarded until the extension's block rule is in place.
// That takes some tens of milliseconds, and these bounds leave room for a busy machine.
const (
	maxUnguardedTime   = 2 * time.Second
	maxUnguardedWrites = 100
)

func TestFailsClosed(t *testing.T) {
	if l := outerLab(); l != nil {
		l.hammerUntilKilled(t, provider.Paired{Home: os.Getenv("PAIRED_HOME")})
		return
	}
	l, home := newLab(), t.TempDir()
	person, browser := harnesstest.NewPerson(t), harness.Provider(provider.Paired{Home: home})
	l.logIn(person, "qa-alice")
	person.Pair(home, "work", l.URL, l.Other)

	process := l.inner(t, "PAIRED_HOME="+home)
	t.Run("the test process is killed", func(t *testing.T) {
		killWhileHammering(t, process)
		l.assertClosed(t, person.In(t), "killed")
	})

	t.Run("the extension's worker is stopped", func(t *testing.T) {
		// A worker that is stopping does not hear of the last requests. This one saves none of them.
		person.In(t).Worker().Eval(`{
			const save = chrome.storage.session.set.bind(chrome.storage.session);
			chrome.storage.session.set = (saved) => save({...saved, lent: saved.lent.map(([tab]) => [tab, []])});
		}`)
		failsWith(t, func(inner testing.TB) {
			s := l.hammer(inner, "worker", browser)
			person.In(t).StopWorker()
			awaitFailure(inner, s)
		}, "the connection to browser")
		l.assertClosed(t, person.In(t), "worker")
	})

	t.Run("links for other programs", func(t *testing.T) {
		s := l.hammer(t, "scheme", browser)
		for _, source := range []string{
			`document.body.insertAdjacentHTML("beforeend", "<iframe src=myapp://x></iframe>");
				while (document.querySelector("iframe").src != "about:blank")
					await new Promise(next => setTimeout(next, 10))`,
			`await new Promise(next => { navigation.onnavigateerror = next; location = "mailto:ann@example.com" })`,
		} {
			eval(t, s.Page, "async () => {"+source+"}")
		}
		_, err := s.Page.Goto("/hop?to=myapp://x")
		require.Error(t, err)
		assert.Equal(t, 200, eval(t, s.Page, `fetch("/me").then(r => r.status)`))
		require.NoError(t, s.Page.Close())
		_, err = s.Loan().End(false, false)
		require.NoError(t, err)
		l.assertClosed(t, person.In(t), "scheme")
	})

	t.Run("another extension's frame", func(t *testing.T) {
		dir := t.TempDir()
		for name, content := range map[string]string{
			"manifest.json": `{"manifest_version": 3, "name": "Passwords", "version": "1",
				"content_scripts": [{"matches": ["http://127.0.0.1/*"], "js": ["fill.js"]}],
				"web_accessible_resources": [{"resources": ["menu.html"], "matches": ["<all_urls>"]}]}`,
			"fill.js": `addEventListener("focusin", () => document.body.appendChild(document.createElement("div"))
				.attachShadow({mode: "closed"})
				.append(Object.assign(document.createElement("iframe"), {src: chrome.runtime.getURL("menu.html")})))`,
			"menu.html": "menu",
		} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		person.In(t).LoadExtension(dir)
		var first, last, escaped atomic.Int64
		l.mux.HandleFunc("/dropped/extension", func(http.ResponseWriter, *http.Request) {
			last.Store(time.Now().UnixMilli())
			first.CompareAndSwap(0, last.Load())
			escaped.Add(1)
		})
		failsWith(t, func(inner testing.TB) {
			s := l.hammer(inner, "extension", browser)
			_, _ = s.Page.Evaluate(`document.body.appendChild(document.createElement("input")).focus()`)
			awaitFailure(inner, s)
		}, "another extension's frame", "boundary incident: POST "+l.URL+"/write/held-extension")
		l.awaitClosed(t, person.In(t), "extension")
		unguarded := time.Duration(last.Load()-first.Load()) * time.Millisecond
		t.Logf("before the block, %d writes left, over %v", escaped.Load(), unguarded)
		assert.LessOrEqual(t, unguarded, maxUnguardedTime)
		assert.LessOrEqual(t, escaped.Load(), int64(maxUnguardedWrites))
	})
}
