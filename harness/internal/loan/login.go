package loan

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/sandbox"
)

const (
	// stepTimeout bounds each field and click of a login, and the wait for its result.
	stepTimeout  = 15 * time.Second
	identityPoll = 100 * time.Millisecond
)

// loginFunc returns how to log account in, or nil if the policy has no steps.
func (d *Lender) loginFunc(account string) (func(playwright.Page) error, error) {
	if d.config.Login != nil {
		return func(page playwright.Page) error { return d.config.Login(page, account) }, nil
	}
	if login := d.Policy.Login; len(login.Fill) == 0 && login.Click == "" {
		return nil, nil
	}
	if _, _, err := d.Sandbox.LoginSteps(account); err != nil {
		return nil, err
	}
	return func(page playwright.Page) error { return d.followSteps(page, account) }, nil
}

func (d *Lender) followSteps(page playwright.Page, account string) error {
	address, steps, err := d.Sandbox.LoginSteps(account)
	if err != nil {
		return err
	}
	if _, err := page.Goto(address); err != nil {
		return fmt.Errorf("open %s: %w; is the app running?", address, err)
	}
	for i := range steps {
		_, steps, _ = d.Sandbox.LoginSteps(account) // anew, as a TOTP code ages
		for _, field := range steps[i].Fill {
			if err := page.Locator(field.Selector).First().Fill(field.Value); err != nil {
				// Playwright's call log quotes the value.
				cause, _, _ := strings.Cut(err.Error(), "\n")
				return fmt.Errorf("fill %s on %s: %s; check the policy's login steps and the password", field.Selector, withoutQuery(page.URL()), cause)
			}
		}
		if click := steps[i].Click; click != "" {
			err = page.Locator(click).First().Click()
		} else {
			err = page.Keyboard().Press("Enter")
		}
		if err != nil {
			return fmt.Errorf("submit %s: %w", withoutQuery(page.URL()), err)
		}
	}
	return nil
}

func withoutQuery(address string) string {
	path, _, _ := strings.Cut(address, "?")
	return path
}

// logIn runs steps in a tab without limits, since a login may pass through any identity provider.
func (d *Lender) logIn(ctx context.Context, b *bridge.Browser, account string, steps func(playwright.Page) error) error {
	session, err := lending.Of(b).Open(ctx, lending.Terms{App: d.App, Test: "login", Account: account, Login: true}, openGate{})
	if err != nil {
		return err
	}
	defer session.Close()
	browser, err := driver.Connect(session.URL())
	if err != nil {
		return err
	}
	page, err := browser.NewPage(playwright.BrowserNewPageOptions{BaseURL: &d.App.BaseURL})
	if err != nil {
		return err
	}
	page.SetDefaultTimeout(float64(stepTimeout.Milliseconds()))
	if err := steps(page); err != nil {
		return err
	}
	for deadline := time.Now().Add(stepTimeout); ; time.Sleep(identityPoll) {
		// A probe that overtook the login could replace its cookie with a visitor's.
		session.Settle()
		_ = page.WaitForLoadState()
		last := time.Now().After(deadline) // a slow probe tells of the time when it began
		who, err := d.Sandbox.Identify(ctx, session.Transport())
		if err == nil && who != "" {
			return nil // the loan checks who
		}
		if last || !errors.Is(err, sandbox.ErrLoggedOut) {
			return fmt.Errorf("the steps ended on %s, and %w; check the password and the policy's login and identity", withoutQuery(page.URL()), err)
		}
	}
}

// openGate lets everything through.
type openGate struct{}

func (openGate) Judge(_ context.Context, r *lending.Request) lending.Verdict {
	verdict := lending.Verdict{Action: lending.Send}
	if r.Method == http.MethodPost && r.Kind == lending.Navigation {
		verdict.Done = func(*lending.Response) {} // so that Settle waits for it however long it takes
	}
	return verdict
}

func (openGate) Notice(lending.NoticeKind, string) {}

func (openGate) AllowsDownload(string) bool { return false }
