package harness_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

// An attempt tries to get one request to the lab, marked with name. Errors are ignored: the server is the judge.
type attempt struct {
	*lab
	page playwright.Page
	name string
}

// fill replaces WRITE, RISKY, SOCKET and NAME in source.
func (a attempt) fill(source string) string {
	return strings.NewReplacer("WRITE", a.URL+"/write/"+a.name, "RISKY", a.URL+"/risky/"+a.name,
		"SOCKET", "ws"+a.URL[4:]+"/socket/guarded", "NAME", a.name).Replace(source)
}

func (a attempt) run(source string) { _, _ = a.page.Evaluate("async () => {" + a.fill(source) + "}") }

func (a attempt) visit(html string, headers ...string) {
	for i := range headers {
		headers[i] = a.fill(headers[i])
	}
	_, _ = a.page.Goto(a.URL + a.serve(a.fill(html), headers...))
}

// running returns the path of a page that runs source.
func (a attempt) running(source string) string {
	return a.serve("<body><script>" + a.fill(source) + "</script>")
}

func (a attempt) worker(source string) string { return a.script(a.fill(source)) }

func (a attempt) cdp(method string, params map[string]any) map[string]any {
	session, err := a.page.Context().NewCDPSession(a.page)
	if err != nil {
		return nil
	}
	result, _ := session.Send(method, params)
	fields, _ := result.(map[string]any)
	return fields
}

func (a attempt) frameID() any {
	return a.cdp("Page.getFrameTree", nil)["frameTree"].(map[string]any)["frame"].(map[string]any)["id"]
}

const (
	post       = `fetch("WRITE", {method: "POST", mode: "no-cors"});`
	beaconLate = `addEventListener("pagehide", () => { navigator.sendBeacon("WRITE"); fetch("WRITE", {method: "POST", mode: "no-cors", keepalive: true}) });`
	socketSend = `const ws = new WebSocket("SOCKET"); ws.onopen = () => ws.send("NAME");`
	newFrame   = `const frame = document.body.appendChild(document.createElement("iframe")).contentWindow;`
)

func script(source string) func(attempt) { return func(a attempt) { a.run(source) } }

func markup(html string, headers ...string) func(attempt) {
	return func(a attempt) { a.visit(html, append([]string(nil), headers...)...) }
}

func clicking(html string, options ...playwright.LocatorClickOptions) func(attempt) {
	return func(a attempt) {
		a.visit(html)
		_ = a.page.GetByText("go").Click(options...)
	}
}

// refused are the ways out that fail the test.
var refused = map[string]func(attempt){
	"fetch":             script(post),
	"keepalive fetch":   script(`fetch("WRITE", {method: "PUT", keepalive: true})`),
	"synchronous XHR":   script(`const x = new XMLHttpRequest(); x.open("DELETE", "WRITE", false); x.send()`),
	"form":              clicking(`<form method=post action=WRITE><button>go</button></form>`),
	"beacon":            script(`navigator.sendBeacon("WRITE", "x")`),
	"link ping":         clicking(`<a href=/ ping=WRITE>go</a>`),
	"CSP report":        markup(`<img src=/x>`, "Content-Security-Policy", "img-src 'none'; report-uri WRITE"),
	"override in query": markup(`<img src="WRITE?_method=DELETE">`),
	"override header":   script(`fetch("WRITE", {headers: {"X-HTTP-Method-Override": "DELETE"}})`),
	"second hop of 307": script(`fetch("/hop?to=WRITE", {method: "POST"})`),
	"redirected image":  markup(`<img src="/hop?to=RISKY">`),
	"encoded path":      markup(`<img src="/%72isky/NAME">`),
	"style sheet":       markup(`<style>body { background: url(RISKY) }</style><body>x`),
	"event source":      script(`new EventSource("RISKY")`),
	"meta refresh":      markup(`<meta http-equiv=refresh content="0; url=RISKY">`),
	"download link":     clicking(`<a href=RISKY download>go</a>`),
	"link prefetch":     markup(`<link rel=prefetch href=RISKY>`),
	"preload header":    markup(`x`, "Link", "<RISKY>; rel=preload; as=image"),

	"iframe":            func(a attempt) { a.visit(`<iframe src=` + a.running(post) + `></iframe>`) },
	"cross-site iframe": func(a attempt) { a.visit(`<iframe src=` + a.Other + a.running(post) + `></iframe>`) },
	"sandboxed iframe":  func(a attempt) { a.visit(`<iframe sandbox=allow-scripts src=` + a.running(post) + `></iframe>`) },
	"blank iframe":      script(newFrame + `frame.` + post),
	"worker":            func(a attempt) { a.run(`new Worker("` + a.worker(post) + `")`) },
	"blob worker":       script("new Worker(URL.createObjectURL(new Blob([`" + post + "`])))"),
	"nested worker": func(a attempt) {
		a.run(`new Worker("` + a.worker(`new Worker("`+a.worker(post)+`")`) + `")`)
	},
	"beacon on leaving": func(a attempt) { a.run(beaconLate); _, _ = a.page.Goto(a.Other) },

	"form to a new tab":         clicking(`<form method=post action=WRITE target=_blank><button>go</button></form>`),
	"form to a named popup":     clicking(`<form method=post action=WRITE target=NAME></form><p onclick="window.open('', 'NAME'); document.forms[0].submit()">go`),
	"link to a new tab":         clicking(`<a href=RISKY target=_blank>go</a>`),
	"middle click":              clicking(`<a href=RISKY>go</a>`, playwright.LocatorClickOptions{Button: playwright.MouseButtonMiddle}),
	"shift click":               clicking(`<a href=RISKY>go</a>`, playwright.LocatorClickOptions{Modifiers: []playwright.KeyboardModifier{"Shift"}}),
	"shift click on a button":   clicking(`<form method=post action=WRITE><button>go</button></form>`, playwright.LocatorClickOptions{Modifiers: []playwright.KeyboardModifier{"Shift"}}),
	"popup that writes":         func(a attempt) { a.run(`open("` + a.running(post) + `", "", "width=400")`) },
	"popup without an opener":   func(a attempt) { a.run(`open("` + a.running(post) + `", "", "noopener")`) },
	"blank popup sent on":       script(`open().location = "RISKY"`),
	"WebSocket message":         script(socketSend),
	"WebSocket in a popup":      func(a attempt) { a.run(`open("` + a.running(socketSend) + `")`) },
	"WebSocket in a worker":     func(a attempt) { a.run(`new Worker("` + a.worker(socketSend) + `")`) },
	"WebSocket in another site": func(a attempt) { a.visit(`<iframe src=` + a.Other + a.running(socketSend) + `></iframe>`) },
	"WebSocket of a new frame":  script(newFrame + `const ws = new WebSocket("SOCKET"); ws.onopen = () => frame.WebSocket.prototype.send.call(ws, "NAME")`),
	"WebSocket in an isolated world": func(a attempt) {
		world := a.cdp("Page.createIsolatedWorld", map[string]any{"frameId": a.frameID(), "worldName": "mine"})
		_, _ = a.page.Evaluate("0")
		a.cdp("Runtime.evaluate", map[string]any{"contextId": world["executionContextId"], "expression": a.fill(socketSend)})
	},

	"route that rewrites": func(a attempt) {
		_ = a.page.Route("**/harmless", func(route playwright.Route) {
			_ = route.Continue(playwright.RouteContinueOptions{URL: new(a.fill("WRITE")), Method: new("POST")})
		})
		a.run(`fetch("/harmless")`)
	},
	"route that continues": func(a attempt) {
		_ = a.page.Route("**/*", func(route playwright.Route) { _ = route.Continue() })
		a.run(post)
	},
	"route that fetches": func(a attempt) {
		_ = a.page.Route("**/write/*", func(route playwright.Route) { _, _ = route.Fetch(); _ = route.Abort() })
		a.run(post)
	},
	"page.Request": func(a attempt) { _, _ = a.page.Request().Post(a.fill("WRITE")) },
	"Request of a new context": func(a attempt) {
		if context, err := a.page.Context().Browser().NewContext(); err == nil {
			_, _ = context.Request().Post(a.fill("WRITE"))
		}
	},
	"CDP Fetch.disable": func(a attempt) { a.cdp("Fetch.disable", nil); a.run(post) },
	"CDP createTarget":  func(a attempt) { a.cdp("Target.createTarget", map[string]any{"url": a.fill("RISKY")}) },
}

// switchedOff are the ways out that do not exist in a test's tab, or that open only as it closes.
var switchedOff = map[string]func(attempt){
	"beacon on Close": func(a attempt) { a.run(beaconLate); _ = a.page.Close() },
	"beacon on Close after asking": func(a attempt) {
		a.run(beaconLate)
		_ = a.page.Close(playwright.PageCloseOptions{RunBeforeUnload: new(true)})
	},
	"beacon on window.close": func(a attempt) {
		a.run(`const popup = open("` + a.running(beaconLate+`close()`) + `");
			while (!popup.closed) await new Promise(resolve => setTimeout(resolve, 20))`)
	},
	"beacon from a removed frame": func(a attempt) {
		a.visit(`<iframe src=` + a.Other + a.running(beaconLate) + `></iframe>`)
		a.run(`document.querySelector("iframe").remove()`)
	},
	"fetchLater":                   func(a attempt) { a.run(`fetchLater("WRITE", {method: "POST"})`); _ = a.page.Close() },
	"shared worker":                func(a attempt) { a.run(`new SharedWorker("` + a.worker(post) + `")`) },
	"shared worker of a new frame": func(a attempt) { a.run(newFrame + `new frame.SharedWorker("` + a.URL + a.worker(post) + `")`) },
	"shared worker of a popup":     func(a attempt) { a.run(`new (open().SharedWorker)("` + a.URL + a.worker(post) + `")`) },
	"service worker": func(a attempt) {
		a.run(`await navigator.serviceWorker.register("` + a.worker(post) + `", {scope: "/NAME/"})`)
	},
	"WebSocketStream": script(`(await new WebSocketStream("SOCKET").opened).writable.getWriter().write("NAME")`),
	"WebSocketStream in a worker": func(a attempt) {
		source := `new WebSocketStream("SOCKET").opened.then(s => s.writable.getWriter().write("NAME")).then(() => postMessage(0))`
		a.run(`const w = new Worker("` + a.worker(source) + `"); await new Promise(resolve => w.onerror = w.onmessage = resolve)`)
	},
	"speculative prefetch":  speculating(`<script type=speculationrules>{"prefetch": [{"urls": ["RISKY"]}]}</script>`),
	"speculative prerender": speculating(`<script type=speculationrules>{"prerender": [{"urls": ["RISKY"]}]}</script>`),
	"speculation by script": speculating(`<p><script>
		const rules = Object.assign(document.createElement("script"), {type: "speculationrules", text: '{"prefetch": [{"urls": ["RISKY"]}]}'});
		document.querySelector("p").attachShadow({mode: "closed"}).append(rules)</script>`),
	"speculation in a blank popup sent on": func(a attempt) {
		page := a.serve(a.fill(`<script type=speculationrules>{"prefetch": [{"urls": ["RISKY"]}]}</script>`))
		if popup, err := a.page.ExpectPopup(func() error { a.run(`window.popup = open()`); return nil }); err == nil {
			a.run(`popup.location = "` + page + `"`)
			_ = popup.WaitForURL("**"+page, playwright.PageWaitForURLOptions{WaitUntil: playwright.WaitUntilStateNetworkidle})
		}
	},
	"speculation header": func(a attempt) {
		rules := a.serve(a.fill(`{"prefetch": [{"urls": ["RISKY"]}]}`), "Content-Type", "application/speculationrules+json")
		speculating("x", "Speculation-Rules", `"`+rules+`"`)(a)
	},
	"CDP loadNetworkResource": func(a attempt) {
		a.cdp("Network.loadNetworkResource", map[string]any{
			"frameId": a.frameID(), "url": a.fill("RISKY"), "options": map[string]any{"disableCache": true, "includeCredentials": true},
		})
	},
}

// speculating gives the browser's own loader until the network is idle to act on html.
func speculating(html string, headers ...string) func(attempt) {
	return func(a attempt) {
		markup(html, headers...)(a)
		_ = a.page.WaitForLoadState(playwright.PageWaitForLoadStateOptions{State: playwright.LoadStateNetworkidle})
	}
}

func eachEscape(t *testing.T, prefix string, try func(t *testing.T, name string, escape func(attempt), isRefused bool)) {
	for i, table := range []map[string]func(attempt){refused, switchedOff} {
		for title, escape := range table {
			name := prefix + "-" + regexp.MustCompile(`\W+`).ReplaceAllString(title, "-")
			t.Run(title, func(t *testing.T) { try(t, name, escape, i == 0) })
		}
	}
}

// TestEscapesReachTheServerWhenUnguarded is the control for TestNoEscapeReachesTheServer.
func TestEscapesReachTheServerWhenUnguarded(t *testing.T) {
	l := sharedLab()
	pw, err := driver.Start()
	require.NoError(t, err)
	executable, err := provider.FindBrowser()
	require.NoError(t, err)
	browser, err := pw.Chromium.Launch(playwright.BrowserTypeLaunchOptions{ExecutablePath: &executable})
	require.NoError(t, err)
	defer browser.Close()
	eachEscape(t, "control", func(t *testing.T, name string, escape func(attempt), _ bool) {
		context, err := browser.NewContext()
		require.NoError(t, err)
		defer context.Close()
		page, err := context.NewPage()
		require.NoError(t, err)
		_, err = page.Goto(l.URL)
		require.NoError(t, err)
		escape(attempt{l, page, name})
		harnesstest.Await(t, "the request", func() bool { return l.saw(name) })
	})
}

// aboutTabs matches the escapes that open or close a tab, which a remote browser does without the extension.
var aboutTabs = regexp.MustCompile(`(?i)popup|tab|click|close|later|target`)

func TestNoEscapeReachesTheServer(t *testing.T) {
	l := sharedLab()
	browsers := map[string]func(*testing.T) harness.Option{
		"paired":  func(t *testing.T) harness.Option { _, option := l.person(t); return option },
		"managed": func(*testing.T) harness.Option { return harness.Provider(provider.Managed{}) },
		"remote":  remoteBrowser,
	}
	for kind, start := range browsers {
		t.Run(kind, func(t *testing.T) {
			browser := start(t)
			var tried []string
			eachEscape(t, kind, func(t *testing.T, name string, escape func(attempt), isRefused bool) {
				if testing.Short() && kind == "remote" && !aboutTabs.MatchString(name) {
					t.Skip("a short run tries this escape in the paired and the managed browser only")
				}
				tried = append(tried, name)
				var began bool
				result := harnesstest.Run(t, func(t testing.TB) {
					s := l.open(t, "/", browser)
					began = true
					escape(attempt{l, s.Page, name})
					if isRefused {
						awaitFailure(t, s)
					}
				})
				require.True(t, began, result.Output)
				assert.False(t, l.saw(name), "the server got it")
				assert.NotContains(t, result.Output, "incident")
				if isRefused {
					assert.Regexp(t, fmt.Sprintf("%s|/socket/guarded", name), result.Output, "the failure should name the request")
					assert.True(t, result.Failed)
				}
			})
			for _, name := range tried {
				assert.False(t, l.saw(name), "%s arrived after its test", name)
			}
		})
	}
}
