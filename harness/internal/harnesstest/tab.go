package harnesstest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/testsite"
)

// Tab is a tab, or the extension's worker, as a [Person] uses it.
type Tab struct {
	person *Person
	id     string
}

// attach opens a protocol session on the tab. detach ignores errors, as the tab may have closed.
func (t *Tab) attach() (session string, detach func(), err error) {
	attached, err := t.person.try("", "Target.attachToTarget", map[string]any{"targetId": t.id, "flatten": true})
	session = attached.Get("sessionId").Str
	detach = func() { _, _ = t.person.try("", "Target.detachFromTarget", map[string]any{"sessionId": session}) }
	return session, detach, err
}

// try attaches for one command only, so that the tab is otherwise as a person's would be.
func (t *Tab) try(method string, params map[string]any) (gjson.Result, error) {
	session, detach, err := t.attach()
	if err != nil {
		return gjson.Result{}, err
	}
	defer detach()
	return t.person.try(session, method, params)
}

func (t *Tab) eval(expression string) (gjson.Result, error) {
	result, err := t.try("Runtime.evaluate", map[string]any{
		"expression": expression, "awaitPromise": true, "returnByValue": true, "userGesture": true,
	})
	if failure := result.Get("exceptionDetails"); failure.Exists() {
		err = errors.New(failure.Get("exception.description").Str)
	}
	return result.Get("result.value"), err
}

// Eval returns the value of a JavaScript expression, or of its promise.
func (t *Tab) Eval(expression string) gjson.Result {
	t.person.t.Helper()
	value, err := t.eval(expression)
	require.NoError(t.person.t, err, expression)
	return value
}

// Await waits until a JavaScript expression, which may use await, is true.
func (t *Tab) Await(expression string) {
	t.person.t.Helper()
	Await(t.person.t, expression, func() bool {
		value, _ := t.eval("(async () => Boolean(" + expression + "))()")
		return value.Bool()
	})
}

// Text is what the tab shows.
func (t *Tab) Text() string { return t.Eval("document.body.innerText").Str }

// Click clicks the element at selector with the mouse.
func (t *Tab) Click(selector string) {
	t.person.t.Helper()
	t.Await(fmt.Sprintf("document.querySelector(%q)", selector))
	t.person.Call("Target.activateTarget", map[string]any{"targetId": t.id})
	// A page takes no input until it has been drawn.
	t.Eval(`new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(drawn))))`)
	const measure = "(e => (e.scrollIntoViewIfNeeded(), e.getBoundingClientRect().toJSON()))"
	box := t.Eval(fmt.Sprintf(measure+"(document.querySelector(%q))", selector))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		_, _ = t.try("Input.dispatchMouseEvent", map[string]any{ // the click may close the tab
			"type": kind, "button": "left", "clickCount": 1,
			"x": box.Get("x").Num + box.Get("width").Num/2, "y": box.Get("y").Num + box.Get("height").Num/2,
		})
	}
}

// Submit clicks the form's button at selector, and waits for the response, even one that leaves the page as it is.
func (t *Tab) Submit(selector string) {
	p := t.person
	p.t.Helper()
	session, detach, err := t.attach()
	require.NoError(p.t, err)
	defer detach()
	_, err = p.try(session, "Network.enable", nil)
	require.NoError(p.t, err)
	t.Click(selector)
	Await(p.t, "the form's response", func() bool {
		p.Call("Browser.getVersion", nil) // events are read only during a command
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.answered[session]
	})
}

// Fill waits for the field at selector, and sets it.
func (t *Tab) Fill(selector, value string) {
	t.person.t.Helper()
	t.Await(fmt.Sprintf("document.querySelector(%q)", selector))
	t.Eval(fmt.Sprintf(`Object.assign(document.querySelector(%q), {value: %q})
		.dispatchEvent(new Event("input", {bubbles: true}))`, selector, value))
}

// Screenshot saves name.png in the folder that LOANER_SCREENSHOTS names, if it is set, for a look at the page.
func (t *Tab) Screenshot(name string) {
	dir := os.Getenv("LOANER_SCREENSHOTS")
	if dir == "" {
		return
	}
	result, err := t.try("Page.captureScreenshot", nil)
	require.NoError(t.person.t, err)
	png, err := base64.StdEncoding.DecodeString(result.Get("data").Str)
	require.NoError(t.person.t, errors.Join(err, os.WriteFile(filepath.Join(dir, name+".png"), png, 0o600)))
}

// Close closes the tab.
func (t *Tab) Close() { t.person.Call("Target.closeTarget", map[string]any{"targetId": t.id}) }

// LogIn logs in to the test site with password and TOTP, and returns the tab.
func (p *Person) LogIn(siteURL, account string) *Tab {
	p.t.Helper()
	tab := p.Open(siteURL + "/login")
	tab.Fill("#user", account)
	tab.Fill("#password", testsite.Password)
	tab.Click("button[type=submit]")
	code, err := totp.GenerateCode(testsite.TOTPSecret, time.Now())
	require.NoError(p.t, err)
	tab.Fill("#code", code)
	tab.Click("button[type=submit]")
	tab.Await(`!location.pathname.startsWith("/login") && document.readyState == "complete"`)
	return tab
}
