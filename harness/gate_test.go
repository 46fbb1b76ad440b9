package harness_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
)

// outsider is a server that no policy lists. It counts its requests.
func outsider(t *testing.T) (string, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, "window.loaded = true")
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

func TestPassAndDrop(t *testing.T) {
	l := sharedLab()
	s := l.open(t, "/")
	assert.Equal(t, true, eval(t, s.Page, `Promise.all(["/passed/search", "/dropped/telemetry"].map(url => fetch(url, {method: "POST"}))).then(all => all.every(r => r.ok))`))
	assert.True(t, l.saw("search"))
	assert.False(t, l.saw("telemetry"))
	assert.Equal(t, "hello", eval(t, s.Page, `new Promise(resolve => {
		const ws = new WebSocket("/socket/open"); ws.onopen = () => ws.send("hello"); ws.onmessage = e => resolve(e.data) })`))
}

func TestHeldMessagesKeepTheirOrderAndContent(t *testing.T) {
	l := sharedLab()
	s := l.open(t, "/")
	const talk = `new Promise(resolve => {
		const ws = new WebSocket(origin + "/socket/open"), echoes = [], bytes = new TextEncoder().encode("[bytes]");
		ws.onopen = () => { ws.send("first"); ws.send(bytes.subarray(1, 6)); bytes.fill(0); ws.send(new Blob(["blob"])); ws.send(4) };
		ws.onmessage = ({data}) => echoes.push(new Response(data).text()) == 4 && Promise.all(echoes).then(String).then(resolve);
	})`
	assert.Equal(t, "first,bytes,blob,4", eval(t, s.Page, talk))
	assert.Equal(t, "first,bytes,blob,4", eval(t, s.Page,
		`url => new Promise(resolve => new Worker(url).onmessage = e => resolve(e.data))`, l.script(talk+".then(postMessage)")))

	eval(t, s.Page, `new Promise(open => (window.ws = new WebSocket("/socket/open")).onopen = () => open())`)
	eval(t, s.Page, `url => { ws.send("before leaving"); location = url }`, l.Other+"/next")
	require.NoError(t, s.Page.WaitForURL("**/next", playwright.PageWaitForURLOptions{Timeout: new(15_000.0)}))
	harnesstest.Await(t, "the last message", func() bool { return l.saw("before leaving") })
}

func TestTheGateKnowsWhatTheTestDid(t *testing.T) {
	l := sharedLab()
	page := l.serve(`<input type=password id=word><textarea oninput="fetch('/dropped/autosave', {method: 'POST'})"></textarea>
		<button onclick="fetch('/api/notes/typed', {method: 'PATCH', body: JSON.stringify({text: word.value})})">go</button>`)
	s := l.open(t, page, harness.Writes("note"))
	require.NoError(t, s.Page.Locator("textarea").Fill("draft"))
	require.NoError(t, s.Page.Locator("#word").Fill("open sesame"))
	_, err := s.Page.ExpectResponse("**/typed", func() error { return s.Page.GetByText("go").Click() })
	require.NoError(t, err)
	require.Equal(t, "open sesame", l.noteText("typed"))
	evidence, err := s.Loan().End(false, false)
	require.NoError(t, err)
	assert.Equal(t, "original", l.noteText("typed"))
	assert.Equal(t, "[masked]", evidence.Writes[0].Changes[0].New)
	assert.Contains(t, strings.Join(evidence.Notices, "\n"), "/dropped/autosave came after the test used the page")
}

func TestWhatAScriptFilledInIsNotLost(t *testing.T) {
	l := sharedLab()
	policy := l.policy()
	policy.Records["contact"] = sandbox.Record{Match: []string{"POST /write/contact"}}
	page := l.serve(`<form method=post action=/write/contact><input name=nick value=Ann><input name=phone>
		<button>Update</button></form><script>document.forms[0].phone.value = atob("NTU1")</script>`)
	failsWith(t, func(t testing.TB) {
		s := l.open(t, page, harness.Policy(policy), harness.Writes("contact"))
		require.NoError(t, s.Page.Locator("[name=phone]").Clear())
		_ = s.Page.GetByText("Update").Click() // the refusal may cut it short
		awaitFailure(t, s)
	}, "a script had filled it in")
	assert.False(t, l.saw("contact"))
}

func TestThirdParties(t *testing.T) {
	l := sharedLab()
	other, requests := outsider(t)
	page := l.serve(`<script src="` + other + `/x.js"></script><iframe src="` + other + `"></iframe><script>new WebSocket("ws` + other[4:] + `")</script>`)

	s := l.open(t, page)
	assert.Nil(t, eval(t, s.Page, "window.loaded"))
	evidence, err := s.Loan().End(false, false)
	require.NoError(t, err)
	assert.Contains(t, strings.Join(evidence.Notes, "\n"), other)

	for _, address := range []string{other, "/hop?to=" + other} {
		failsWith(t, func(t testing.TB) { _, _ = l.open(t, "/").Page.Goto(address) }, other)
	}
	assert.Zero(t, requests.Load())

	policy := l.policy()
	policy.Assets = []string{other}
	assert.Equal(t, true, eval(t, l.open(t, page, harness.Policy(policy)).Page, "window.loaded"))
}

func TestDraftsAreKeptAndNeverSent(t *testing.T) {
	l := sharedLab()
	s := l.open(t, l.serve(`<form method=post action=/write/draft><input name=to value=ann><button>Send</button></form>`), harness.Draft())
	require.NoError(t, s.Page.GetByText("Send").Click())
	eval(t, s.Page, patchNote("draft", "edited"))

	drafts := s.Drafts()
	require.Len(t, drafts, 2)
	assert.Equal(t, []string{"POST", l.URL + "/write/draft", "ann"}, []string{drafts[0].Verb, drafts[0].URL, drafts[0].Fields.Get("to")})
	assert.Equal(t, "edited", drafts[1].Fields.Get("text"))
	assert.False(t, l.saw("draft"))
	assert.NotEqual(t, "edited", l.noteText("draft"))
}

func TestStopConditions(t *testing.T) {
	// After each stop the page tries a write that the test has asked for.
	for _, c := range []struct {
		name, says string
		cause      func(*lab, playwright.Page)
	}{
		{"login", "login page", func(_ *lab, page playwright.Page) { _, _ = page.Goto("/hop?to=/login") }},
		{"permission", "AllowPermissions(\"geolocation\")", func(_ *lab, page playwright.Page) {
			_, _ = page.Evaluate(`navigator.geolocation.getCurrentPosition(() => {})`)
		}},
		{"download", "AllowDownloads", func(l *lab, page playwright.Page) {
			_, _ = page.Evaluate(`url => { location = url }`, l.serve("bytes", "Content-Disposition", "attachment"))
		}},
		{"budget", "harness.Budget", func(_ *lab, page playwright.Page) {
			_, _ = page.Evaluate(patchNote("stop-budget", "1") + ".then(() => " + patchNote("stop-budget", "2") + ")")
		}},
		{"control", `"Wipe" (.forbidden)`, func(l *lab, page playwright.Page) {
			_, _ = page.Goto(l.serve(`<button class=forbidden onclick='fetch("/passed/wiped", {method: "POST"})'><b>Wipe</b></button>`))
			_ = page.GetByText("Wipe").Click()
			_ = page.Locator("button").Press("Enter")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l, id := sharedLab(), "stop-"+c.name
			var after any
			output := failsWith(t, func(t testing.TB) {
				s := l.open(t, "/", harness.Writes("note"), harness.Budget(1, 1))
				c.cause(l, s.Page)
				awaitFailure(t, s)
				_, _ = s.Page.Evaluate(patchNote(id, "after"))
				after = l.noteText(id)
			}, c.says)
			assert.NotEqual(t, "after", after)
			assert.Contains(t, []any{nil, "original"}, l.noteText(id))
			assert.False(t, l.saw("wiped"))
			assert.FileExists(t, printedPath(t, output, "screenshot"))
		})
	}
}

func TestAnAllowedPermissionIsDeniedQuietly(t *testing.T) {
	s := sharedLab().open(t, "/", harness.AllowPermissions("notifications"))
	assert.Equal(t, "denied", eval(t, s.Page, "Notification.requestPermission()"))
}

func TestAfterACaptchaTheRemainingTestsFailFast(t *testing.T) {
	l := newLab()
	failsWith(t, func(t testing.TB) { awaitFailure(t, l.open(t, l.serve(`<div class=g-recaptcha>Not a robot</div>`))) }, "a captcha appeared")
	failsWith(t, func(t testing.TB) { l.open(t, "/") }, "the remaining tests do not run")
}

func TestAWriteSeenPastTheGateIsAnIncident(t *testing.T) {
	l := sharedLab()
	var evidence *sandbox.Evidence
	failsWith(t, func(t testing.TB) {
		s := l.open(t, "/")
		// The guard leaves Playwright's own world alone, so a client that borrows its name has an unguarded WebSocket.
		a := attempt{l, s.Page, "incident"}
		world := a.cdp("Page.createIsolatedWorld", map[string]any{"frameId": a.frameID(), "worldName": "__playwright_utility_world_mine"})
		a.cdp("Runtime.evaluate", map[string]any{"contextId": world["executionContextId"], "expression": a.fill(socketSend)})
		awaitFailure(t, s)
		evidence, _ = s.Loan().End(false, false)
	}, "incident")
	assert.Len(t, evidence.Incidents, 1)
	harnesstest.Await(t, "the message", func() bool { return l.saw("incident") })
}
