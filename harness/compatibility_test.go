package harness_test

import (
	"archive/zip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func TestFurtherContextsShareTheLogin(t *testing.T) {
	l := sharedLab()
	browser := l.open(t, "/").Context.Browser()
	phone := must(browser.NewContext(playwright.BrowserNewContextOptions{
		Viewport: &playwright.Size{Width: 390, Height: 844}, IsMobile: new(true), HasTouch: new(true), DeviceScaleFactor: new(3.0),
		UserAgent: new("Phone"), Locale: new("de-DE"), TimezoneId: new("Asia/Tokyo"), ColorScheme: playwright.ColorSchemeDark,
	}))(t)
	pages := []playwright.Page{must(phone.NewPage())(t), must(browser.NewPage())(t)}
	for _, page := range pages {
		must(page.Goto(l.URL + "/me"))(t)
		assert.Equal(t, "qa-alice", eval(t, page, "who.textContent"))
	}
	assert.Equal(t, "390,3,1,Phone,de-DE,-540,true", eval(t, pages[0], `[screen.width, devicePixelRatio, navigator.maxTouchPoints, navigator.userAgent,
		navigator.language, new Date().getTimezoneOffset(), matchMedia("(prefers-color-scheme: dark)").matches].join()`))
	require.NoError(t, phone.Close())
	assert.Equal(t, []bool{true, false}, []bool{pages[0].IsClosed(), pages[1].IsClosed()})
}

func TestANavigationLooksTyped(t *testing.T) {
	s := sharedLab().open(t, "/echo")
	headers := eval(t, s.Page, "document.body.innerText")
	assert.Contains(t, headers, `"Sec-Fetch-Site":["none"]`)
	assert.Contains(t, headers, "sid=", "a SameSite=Strict cookie")
}

func TestRoutesAndHAR(t *testing.T) {
	l := sharedLab()
	s := l.open(t, "/")
	require.NoError(t, s.Page.Route("**/write/mocked", func(route playwright.Route) { _ = route.Fulfill(playwright.RouteFulfillOptions{Body: "mock"}) }))
	assert.Equal(t, "mock", eval(t, s.Page, `fetch("/write/mocked", {method: "POST"}).then(r => r.text())`))
	assert.False(t, l.saw("mocked"))

	har, counted := filepath.Join(t.TempDir(), "site.har"), l.URL+"/write/recorded"
	recorder := must(s.Context.Browser().NewContext(playwright.BrowserNewContextOptions{RecordHarPath: &har}))(t)
	must(must(recorder.NewPage())(t).Goto(counted))(t)
	require.NoError(t, recorder.Close())
	assert.NotContains(t, string(must(os.ReadFile(har))(t)), labSecret)
	require.NoError(t, s.Page.RouteFromHAR(har))
	must(s.Page.Goto(counted))(t)
	assert.Equal(t, "arrived", eval(t, s.Page, "document.body.innerText"))
	assert.Equal(t, 1, l.count("recorded"))
}

func TestPopupsFramesWorkersAndDialogs(t *testing.T) {
	l := sharedLab()
	framed := l.serve(`<button onclick="this.textContent = prompt('Name?')">ask</button>`)
	s := l.open(t, l.serve(`<a href=/me target=_blank>open</a><iframe src=`+l.Other+framed+`></iframe>`))

	popup := must(s.Page.ExpectPopup(func() error { return s.Page.GetByText("open").Click() }))(t)
	assert.Equal(t, "qa-alice", must(popup.Locator("#who").TextContent())(t))
	require.NoError(t, popup.Close())

	s.Page.OnDialog(func(dialog playwright.Dialog) { _ = dialog.Accept("Ann") })
	frame := s.Page.FrameLocator("iframe")
	require.NoError(t, frame.GetByText("ask").Click())
	require.NoError(t, frame.GetByText("Ann").WaitFor())

	worker := must(s.Page.ExpectWorker(func() error {
		_, err := s.Page.Evaluate(`url => { new Worker(url) }`, l.script(""))
		return err
	}))(t)
	assert.Contains(t, must(worker.Evaluate(`fetch("/me").then(r => r.text())`))(t), "qa-alice")
}

func TestUploads(t *testing.T) {
	l, policy := sharedLab(), sharedLab().policy()
	receiver := l.handle(func(w http.ResponseWriter, r *http.Request) {
		if file, _, err := r.FormFile("file"); err == nil {
			_, _ = io.Copy(w, file)
		}
	})
	policy.Pass = []string{"POST " + receiver}
	s := l.open(t, l.serve(`<form method=post enctype=multipart/form-data action=`+receiver+`><input type=file name=file><button>Send</button></form>
		<input id=folder type=file webkitdirectory>`), harness.Policy(policy))
	path := filepath.Join(t.TempDir(), "note.txt")
	require.NoError(t, os.WriteFile(path, []byte("the bytes"), 0o600))

	require.NoError(t, s.Page.Locator("#folder").SetInputFiles(filepath.Dir(path)))
	assert.Equal(t, "the bytes", eval(t, s.Page, "folder.files[0].text()"))
	require.NoError(t, s.Page.Locator("[name=file]").SetInputFiles(path))
	require.NoError(t, s.Page.GetByText("Send").Click())
	require.NoError(t, s.Page.GetByText("the bytes").WaitFor())
}

func TestTracingClockAndCDP(t *testing.T) {
	s := sharedLab().open(t, "/")
	trace := filepath.Join(t.TempDir(), "trace.zip")
	require.NoError(t, s.Context.Tracing().Start(playwright.TracingStartOptions{Snapshots: new(true), Screenshots: new(true)}))
	require.NoError(t, s.Page.Clock().SetFixedTime("2001-02-03T12:00:00Z"))
	must(s.Page.Goto("/me"))(t)
	assert.Equal(t, 2001, eval(t, s.Page, "new Date().getFullYear()"))
	require.NoError(t, s.Context.Tracing().Stop(trace))

	archive := must(zip.OpenReader(trace))(t)
	defer archive.Close()
	network := string(must(io.ReadAll(must(archive.Open("trace.network"))(t)))(t))
	assert.Contains(t, network, "/me")
	assert.NotContains(t, network, labSecret)

	raw := must(s.Context.NewCDPSession(s.Page))(t)
	assert.Contains(t, must(raw.Send("Accessibility.getFullAXTree", nil))(t), "nodes")
	require.NoError(t, raw.Detach())
	assert.Equal(t, "qa-alice", eval(t, s.Page, "who.textContent"))
}

func TestWhatCannotWorkSaysWhatToUse(t *testing.T) {
	s := sharedLab().open(t, "/")
	_, err := s.Context.Browser().NewContext(playwright.BrowserNewContextOptions{Proxy: &playwright.Proxy{Server: "http://127.0.0.1:1"}})
	assert.ErrorContains(t, err, "set the proxy in the browser")
	_, err = s.Page.Goto("file:///")
	assert.ErrorContains(t, err, "serve the page over HTTP")
}
