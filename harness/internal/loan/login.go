package loan

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/guard"
)

const (
	// A login whose page has sent nothing for visitAfter gets a visit to the home page, which may be the first to send
	// its token. After failAfter, it has failed.
	visitAfter, failAfter = 500 * time.Millisecond, 3 * time.Second
)

// LoginPage is a page that a login's steps act on. The actions are goto, which returns the WWW-Authenticate header,
// fill, click, enter, url, and loaded, which waits for the page.
type LoginPage func(action string, args ...string) (string, error)

func (p LoginPage) address() string {
	address, _ := p("url") // it only explains an error
	path, _, _ := strings.Cut(address, "?")
	return path
}

// A loginFunc logs in at a DevTools URL, and returns the page on which it did.
type loginFunc func(url string) (LoginPage, error)

// loginFunc returns how to log account in, or nil if the policy has no steps.
func (d *Lender) loginFunc(account string) (loginFunc, error) {
	if d.config.Login != nil {
		return func(url string) (LoginPage, error) {
			page, err := d.driverPage(url)
			if err != nil {
				return nil, err
			}
			return actOn(page), d.config.Login(page, account)
		}, nil
	}
	if login := d.Policy.Login; len(login.Fill) == 0 && login.Click == "" {
		return nil, nil
	}
	if _, _, err := d.Sandbox.LoginSteps(account); err != nil {
		return nil, err
	}
	return func(url string) (LoginPage, error) {
		page, err := d.loginPage(url)
		if err != nil {
			return nil, err
		}
		return page, d.followSteps(page, account)
	}, nil
}

func (d *Lender) loginPage(url string) (LoginPage, error) {
	if d.config.LoginPage != nil {
		if page, err := d.config.LoginPage(url); err == nil {
			return page, nil
		}
	}
	page, err := d.driverPage(url)
	return actOn(page), err
}

func (d *Lender) driverPage(url string) (playwright.Page, error) {
	browser, err := driver.Connect(url)
	if err != nil {
		return nil, err
	}
	page, err := browser.NewPage(playwright.BrowserNewPageOptions{BaseURL: &d.App.BaseURL})
	if err == nil {
		page.SetDefaultTimeout(float64(timeout.LoginStep.Milliseconds()))
	}
	return page, err
}

func actOn(page playwright.Page) LoginPage {
	return func(action string, args ...string) (string, error) {
		switch action {
		case "goto":
			response, err := page.Goto(args[0])
			if err != nil || response == nil {
				return "", err
			}
			return response.Headers()["www-authenticate"], nil
		case "fill":
			return "", page.Locator(args[0]).First().Fill(args[1])
		case "click":
			return "", page.Locator(args[0]).First().Click()
		case "enter":
			return "", page.Keyboard().Press("Enter")
		case "loaded":
			return "", page.WaitForLoadState()
		}
		return page.URL(), nil
	}
}

func (d *Lender) followSteps(page LoginPage, account string) error {
	address, steps, err := d.Sandbox.LoginSteps(account)
	if err != nil {
		return err
	}
	if err := openLoginPage(page, address); err != nil {
		return err
	}
	for i := range steps {
		_, steps, _ = d.Sandbox.LoginSteps(account) // anew, as a TOTP code ages
		for _, field := range steps[i].Fill {
			if _, err := page("fill", field.Selector, field.Value); err != nil {
				// Playwright's call log quotes the value.
				cause, _, _ := strings.Cut(err.Error(), "\n")
				return fmt.Errorf("fill %s on %s: %s; check the policy's login steps and the password",
					field.Selector, page.address(), cause)
			}
		}
		if click := steps[i].Click; click != "" {
			_, err = page("click", click)
		} else {
			_, err = page("enter")
		}
		if err != nil {
			return fmt.Errorf("submit %s: %w", page.address(), err)
		}
	}
	return nil
}

func openLoginPage(page LoginPage, address string) error {
	const challenged = "it asks for HTTP authentication; check basic_auth in the policy"
	challenge, err := page("goto", address)
	switch {
	case strings.HasPrefix(challenge, "Basic"):
		return fmt.Errorf("open %s: %s", address, challenged)
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "ERR_CERT_"):
		return fmt.Errorf("open %s: %w; to accept that certificate, add `ignore_https_errors: true` to the policy",
			address, err)
	case strings.Contains(err.Error(), "AUTH_"):
		return fmt.Errorf("open %s: %w; %s", address, err, challenged)
	}
	return fmt.Errorf("open %s: %w; is the app running?", address, err)
}

// logIn runs steps in a tab without limits, since a login may pass through any identity provider.
func (d *Lender) logIn(ctx context.Context, b *bridge.Browser, account string, steps loginFunc) error {
	g := &openGate{}
	session, err := b.Open(ctx, lending.Terms{App: d.App, Test: "login", Account: account, Login: true}, g)
	if err != nil {
		return err
	}
	defer session.Close()
	page, err := steps(session.URL())
	if err != nil {
		return err
	}
	g.touch()
	var visited bool
	var outcome error
	for deadline := time.Now().Add(timeout.LoginStep); ; time.Sleep(timeout.IdentityPoll) {
		// A probe that overtook the login could replace its cookie with a visitor's.
		session.Settle()
		_, _ = page("loaded")
		if session.Loading() {
			g.touch()
		}
		quiet := g.quiet() // a slow probe tells of the time when it began
		last := time.Now().After(deadline) || visited && quiet > failAfter
		visit := !visited && (last || quiet > visitAfter)
		visited = visited || visit
		who, err := d.Sandbox.Identify(ctx, visitor{Transport: session.Transport(), stays: !visit})
		if err == nil && who != "" {
			return nil // the loan checks who
		}
		loggedOut := errors.Is(err, guard.ErrLoggedOut)
		if visit || !loggedOut {
			outcome = err // a visit's names what was blocked
		}
		if last || !loggedOut {
			return fmt.Errorf("the steps ended on %s, and %w; check the password and the policy's login and identity",
				page.address(), outcome)
		}
	}
}

// openGate lets everything through, and knows when it last did.
type openGate struct{ last atomic.Pointer[time.Time] }

func (g *openGate) touch() { g.last.Store(new(time.Now())) }

func (g *openGate) quiet() time.Duration { return time.Since(*g.last.Load()) }

func (g *openGate) Judge(_ context.Context, r *lending.Request) lending.Verdict {
	g.touch()
	verdict := lending.Verdict{Action: lending.Send}
	if r.Method == http.MethodPost && r.Kind == lending.Navigation {
		verdict.Done = func(*lending.Response) {} // so that Settle waits for it however long it takes
	}
	return verdict
}

func (*openGate) Notice(lending.NoticeKind, string) {}

func (*openGate) AllowsDownload(string) bool { return false }
