package harnesstest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/extension"
)

const (
	patience = 30 * time.Second
	// maxOutput is how much of the browser's output a failed test shows.
	maxOutput = 2000
	poll      = 25 * time.Millisecond
)

// Person is someone at a headed Chromium with a profile of their own and none of Playwright's flags.
// Their hands are a DevTools connection that attaches only to the tab it is using.
type Person struct {
	// DevToolsURL is the browser's own debugging endpoint.
	DevToolsURL string
	// Downloads is their downloads folder.
	Downloads string

	t       testing.TB
	browser *exec.Cmd
	*hands
}

type hands struct {
	mu     sync.Mutex
	ws     *websocket.Conn
	lastID int64
	// answered holds the sessions in which a document's request has had its response.
	answered map[string]bool
}

// In returns the same person for use in the subtest t.
func (p *Person) In(t testing.TB) *Person {
	same := *p
	same.t = t
	return &same
}

// NewPerson starts the browser on a display of its own. It ends with t.
func NewPerson(t testing.TB, flags ...string) *Person {
	t.Helper()
	executable, err := provider.FindBrowser()
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "loaner-person-")
	require.NoError(t, err)
	// The browser's helpers write to the profile for a moment after it has exited.
	t.Cleanup(func() { Await(t, "the profile to be removed", func() bool { return os.RemoveAll(dir) == nil }) })
	p := &Person{t: t, Downloads: filepath.Join(dir, "Downloads")}
	preferences := fmt.Sprintf(
		`{"download": {"default_directory": %q}, "extensions": {"ui": {"developer_mode": true}}}`, p.Downloads)
	require.NoError(t, errors.Join(os.Mkdir(p.Downloads, 0o700), os.Mkdir(filepath.Join(dir, "Default"), 0o700),
		os.WriteFile(filepath.Join(dir, "Default", "Preferences"), []byte(preferences), 0o600)))

	flags = append(flags, "--user-data-dir="+dir, "--remote-debugging-port=0",
		"--enable-unsafe-extension-debugging", "--no-first-run",
		"--password-store=basic", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "about:blank",
		// The address bar's own web pages would double the time of every test.
		"--disable-features=InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,"+
			"WebUIOmniboxFullPopup,WebUIReloadButton,AimEnabled,LensOverlay")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	p.browser = exec.CommandContext(context.Background(), executable, flags...)
	p.browser.Env = append(os.Environ(), display(t)...)
	p.DevToolsURL = startAndRead(t, p.browser, p.browser.StderrPipe, "DevTools listening on ")
	ws, response, err := websocket.DefaultDialer.Dial(p.DevToolsURL, nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	p.hands = &hands{ws: ws, answered: map[string]bool{}}
	t.Cleanup(p.Quit)
	return p
}

// display starts Xvfb where windows need one, and returns the variables that select it.
func display(t testing.TB) []string {
	if _, err := exec.LookPath("Xvfb"); err != nil {
		return nil // the desktop's own; without one the browser says so
	}
	xvfb := exec.CommandContext(context.Background(), "Xvfb",
		"-displayfd", "1", "-screen", "0", "1440x1000x24", "-nolisten", "tcp", "-terminate")
	return []string{"DISPLAY=:" + startAndRead(t, xvfb, xvfb.StdoutPipe, ""), "WAYLAND_DISPLAY="}
}

// startAndRead starts cmd, and returns the rest of the first line with prefix on one of its outputs.
func startAndRead(t testing.TB, cmd *exec.Cmd, pipe func() (io.ReadCloser, error), prefix string) string {
	output, err := pipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var later bytes.Buffer
	var copying sync.WaitGroup
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		if copying.Wait(); t.Failed() {
			t.Logf("%s: %s\n%s", cmd.Path, cmd.ProcessState, later.Bytes()[max(0, later.Len()-maxOutput):])
		}
	})
	var printed []string
	for lines := bufio.NewScanner(output); lines.Scan(); printed = append(printed, lines.Text()) {
		if rest, ok := strings.CutPrefix(lines.Text(), prefix); ok {
			copying.Go(func() { _, _ = later.ReadFrom(output) })
			return rest
		}
	}
	t.Fatalf("%s did not start; `make setup` installs Chromium and Xvfb:\n%s", cmd.Path, strings.Join(printed, "\n"))
	return ""
}

// Await waits until done is true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Quit closes the browser as its menu would.
func (p *Person) Quit() {
	_, _ = p.try("", "Browser.close", nil)
	_ = p.ws.Close()
}

// Kill ends the browser as a crash would.
func (p *Person) Kill() { _ = p.browser.Process.Kill() }

func (p *Person) try(session, method string, params map[string]any) (gjson.Result, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastID++
	command := map[string]any{"id": p.lastID, "method": method}
	if session != "" {
		command["sessionId"] = session
	}
	if params != nil {
		command["params"] = params
	}
	err := errors.Join(p.ws.SetReadDeadline(time.Now().Add(patience)), p.ws.WriteJSON(command))
	for err == nil {
		var frame json.RawMessage
		if err = p.ws.ReadJSON(&frame); err != nil {
			break
		}
		if m := gjson.ParseBytes(frame); m.Get("id").Int() == p.lastID {
			if !m.Get("error").Exists() {
				return m.Get("result"), nil
			}
			err = errors.New(m.Get("error.message").Str)
		} else if m.Get("method").Str == "Target.detachedFromTarget" && session != "" &&
			m.Get("params.sessionId").Str == session {
			err = errors.New("the tab closed")
		} else if m.Get("method").Str == "Network.responseReceived" && m.Get("params.type").Str == "Document" {
			p.answered[m.Get("sessionId").Str] = true
		}
	}
	return gjson.Result{}, fmt.Errorf("%s: %w", method, err)
}

// Call sends a command to the browser itself.
func (p *Person) Call(method string, params map[string]any) gjson.Result {
	p.t.Helper()
	result, err := p.try("", method, params)
	require.NoError(p.t, err)
	return result
}

// Pair pairs the browser under home as the person would: they load the extension and click Pair.
func (p *Person) Pair(home, name string, origins ...string) provider.Pairing {
	p.t.Helper()
	var pairing provider.Pairing
	written, paired := make(chan string, 1), make(chan error, 1)
	go func() {
		var err error
		pairing, err = provider.Pair(p.t.Context(), home, name, origins, func(p provider.Pairing) {
			written <- p.ExtensionDir()
		})
		close(written)
		paired <- err
	}()
	if dir, ok := <-written; ok {
		if len(p.targets("service_worker", extension.ID)) == 0 {
			p.LoadExtension(dir)
		}
		p.Question().Click("#yes")
	}
	require.NoError(p.t, <-paired)
	return pairing
}

// LoadExtension does what "Load unpacked" does, and returns the extension's id.
func (p *Person) LoadExtension(dir string) string {
	return p.Call("Extensions.loadUnpacked", map[string]any{"path": dir}).Get("id").Str
}

// Question waits for the extension to ask something, until its buttons work.
func (p *Person) Question() *Tab {
	p.t.Helper()
	tab := p.Find(extension.ID + "/ask.html")
	tab.Await(`document.querySelector("#yes:enabled")`)
	return tab
}

// Popup opens the extension's toolbar popup, in a tab.
func (p *Person) Popup() *Tab { return p.Open("chrome-extension://" + extension.ID + "/popup.html") }

// Worker returns the extension's service worker, where Eval can use the chrome.* APIs.
func (p *Person) Worker() *Tab { return p.await("service_worker", extension.ID) }

// StopWorker stops the extension's service worker, as Chrome may at any time.
func (p *Person) StopWorker() { p.Worker().Close() }

// Tabs returns the URLs of all tabs.
func (p *Person) Tabs() []string {
	var urls []string
	for _, target := range p.targets("page", "") {
		urls = append(urls, target.Get("url").Str)
	}
	return urls
}

// Open opens a new tab, enters url, and waits for it to load.
func (p *Person) Open(url string) *Tab {
	p.t.Helper()
	tab := &Tab{person: p, id: p.Call("Target.createTarget", map[string]any{"url": "about:blank"}).Get("targetId").Str}
	tab.Await(`document.readyState == "complete"`)
	_, err := tab.try("Page.navigate", map[string]any{"url": url})
	require.NoError(p.t, err)
	tab.Await(`location.href != "about:blank" && document.readyState == "complete"`)
	return tab
}

// OpenManyTabs covers the screen with a window of 50 more tabs, most of them discarded, and returns its id.
func (p *Person) OpenManyTabs() string {
	worker := p.Worker()
	const create = `chrome.windows.create({left: 0, top: 0, width: 1440, height: 1000, focused: true}).then(w => w.id)`
	window := worker.Eval(create).Raw
	for i := range 50 {
		worker.Eval(fmt.Sprintf(`chrome.tabs.create({windowId: %s, url: "about:blank", active: false})
			.then(tab => %t && chrome.tabs.discard(tab.id).catch(() => {}))`, window, i%5 != 0))
	}
	return window
}

// Find waits for a tab whose URL contains part.
func (p *Person) Find(part string) *Tab { return p.await("page", part) }

func (p *Person) await(kind, part string) *Tab {
	p.t.Helper()
	var found []gjson.Result
	Await(p.t, "a "+kind+" at "+part, func() bool { found = p.targets(kind, part); return len(found) > 0 })
	return &Tab{person: p, id: found[0].Get("targetId").Str}
}

func (p *Person) targets(kind, part string) []gjson.Result {
	var found []gjson.Result
	for _, target := range p.Call("Target.getTargets", nil).Get("targetInfos").Array() {
		if target.Get("type").Str == kind && strings.Contains(target.Get("url").Str, part) {
			found = append(found, target)
		}
	}
	return found
}
