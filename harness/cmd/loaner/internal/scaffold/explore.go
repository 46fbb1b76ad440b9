package scaffold

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// maxProbes bounds the candidates that are tried against the application.
const maxProbes = 10

// loginTimeout, in milliseconds, bounds each step of the login. A development server compiles its pages at the first.
const loginTimeout = 60_000

// ErrNoBrowser means that there is no logged-in browser to look through.
var ErrNoBrowser = errors.New("no logged-in browser")

// ErrNoLoginPage means that no browser is paired, and that the start page leads a stranger to no login.
var ErrNoLoginPage = errors.New("give init a page that needs the login, such as a dashboard or an admin page")

// Explore fills in the project from the page at start. It needs Account, and sends no write but a managed browser's
// login. Where the application answers and yet it cannot get in, the reason is the project's Gap.
func (p *Project) Explore(ctx context.Context, start *url.URL) (err error) {
	p.BaseURL, p.Start = Origin(start), start.RequestURI()
	if p.Login, err = FindLogin(ctx, start); err != nil {
		return err
	}
	if p.resume(Origin(start)); len(p.Login.Fill) == 0 {
		stranger := *p
		stranger.Login = sandbox.Login{} // so that its page may be visited
		lender, err := stranger.lender()
		if err != nil {
			return err
		}
		// A paired browser is logged in, and needs no form.
		if launcher, ok := lender.Provider.(provider.Launcher); ok {
			if drawn, _ := drawnLogin(ctx, lender, launcher, p.Account, start); drawn.Page != "" {
				p.Login = drawn
			} else if p.Login.Page == "" && p.Start != "/" { // a home page may well be public
				p.Login = usualLogin(ctx, start)
			}
		}
	}
	lender, err := p.lender()
	if err != nil {
		return err
	}
	if p.Gap = p.getIn(ctx, lender); p.Gap != nil {
		p.Identity = sandbox.Probe{From: p.Start, CSS: gapSelector}
	}
	return ctx.Err()
}

// lender takes any page but the login page for a login, until the real probe is known.
func (p *Project) lender() (*loan.Lender, error) {
	anyPage := sandbox.Probe{From: p.Start, Regex: `(?i)<(html|head|body|div|script)`}
	config := loan.Config{Policy: p.policy(anyPage), Login: p.logIn}
	if p.repaired != nil && (len(p.Login.Fill) != 2 || len(p.Login.Then) > 0) {
		config.Policy.Login, config.Policy.Accounts, config.Login = p.Login, p.repaired.Accounts, nil
	}
	return loan.NewLender(config)
}

// logIn waits for the form to go, since that probe cannot tell when a script has logged in.
func (p *Project) logIn(page playwright.Page, account string) error {
	page.SetDefaultTimeout(loginTimeout)
	if _, err := page.Goto(p.Login.Page); err != nil {
		return err
	}
	user, password := page.Locator(p.Login.Fill[0].Selector).First(), page.Locator(p.Login.Fill[1].Selector).First()
	// Playwright's call log would quote the password.
	if user.Fill(cmp.Or(p.LoginName, account)) != nil || password.Fill(os.Getenv(PasswordVariable)) != nil {
		return fmt.Errorf("the form on %s could not be filled in", p.Login.Page)
	}
	submit := func() error { return password.Press("Enter") }
	if p.Login.Click != "" {
		submit = func() error { return page.Locator(p.Login.Click).First().Click() }
	}
	if err := submit(); err != nil {
		return err
	}
	if password.WaitFor(playwright.LocatorWaitForOptions{State: playwright.WaitForSelectorStateHidden}) != nil {
		return fmt.Errorf("the form on %s is still there; check the name and %s", p.Login.Page, PasswordVariable)
	}
	return nil
}

func (p *Project) getIn(ctx context.Context, lender *loan.Lender) error {
	browsers, err := p.browsers(ctx, lender)
	if err != nil {
		return err
	}
	var problems error
	for _, browser := range browsers {
		defer browser.Close()
		if err = p.exploreIn(ctx, lender, browser); err == nil {
			return nil
		}
		problems = errors.Join(problems, fmt.Errorf("browser %q: %w", browser.Name(), err))
	}
	return problems
}

func (p *Project) policy(identity sandbox.Probe) *sandbox.Policy {
	login := p.Login
	if login.Fill = slices.Clone(login.Fill); len(login.Fill) > 0 {
		login.Fill[len(login.Fill)-1].Value = "{password}"
	}
	return &sandbox.Policy{
		BaseURL: p.BaseURL, Origins: p.Origins, Assets: p.Assets, Identity: identity, Login: login,
		Accounts: []sandbox.Account{{Name: p.Account, Password: os.Getenv(PasswordVariable)}},
	}
}

func (p *Project) browsers(ctx context.Context, lender *loan.Lender) ([]*bridge.Browser, error) {
	browsers, err := lender.Provider.Browsers(ctx, lender.App)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNoBrowser, err)
	case len(browsers) > 0:
		return browsers, nil
	case p.Login.Page == "":
		return nil, fmt.Errorf("%w: %s leads to no login form, and no browser is paired",
			ErrNoLoginPage, p.BaseURL+p.Start)
	case len(p.Login.Fill) == 0:
		return nil, fmt.Errorf("%w: none is paired, and no login form was found for a managed one", ErrNoBrowser)
	case os.Getenv(PasswordVariable) == "":
		return nil, fmt.Errorf("%w: none is paired, and %s holds no password for a managed one",
			ErrNoBrowser, PasswordVariable)
	}
	browser, _, err := lender.Browser(ctx, p.Account)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoBrowser, err)
	}
	return []*bridge.Browser{browser}, nil
}

// lookInside looks at the start page, and fails if that leads to the login.
func (p *Project) lookInside(
	ctx context.Context, lender *loan.Lender, browser *bridge.Browser, allowed ...string,
) (sight, error) {
	seen, err := look(ctx, lender, browser, p.Account, p.BaseURL+p.Start, nil, allowed...)
	if landed, parseErr := url.Parse(seen.landed); err == nil && parseErr == nil {
		if page, _ := loginAddress(landed); page == p.Login.Page && page != "/" {
			err = fmt.Errorf("it is sent to the login page; log in to %s as %s, and try again", p.BaseURL, p.Account)
		}
	}
	return seen, err
}

func (p *Project) exploreIn(ctx context.Context, lender *loan.Lender, browser *bridge.Browser) error {
	seen, err := p.lookInside(ctx, lender, browser)
	if err != nil && len(seen.asks) > 0 { // the page may show its login until it has an answer
		seen, err = p.lookInside(ctx, lender, browser, seen.asks...)
	}
	if err != nil {
		return err
	}
	p.Pass, p.Drop, p.Undecided, p.Elsewhere = seen.pass, seen.drop, seen.undecided, seen.elsewhere

	transport := browser.Transport(lender.App)
	var documents []Document
	for _, address := range append([]string{seen.landed}, seen.reads...) {
		address, _, _ = strings.Cut(address, "#")
		if body, err := read(ctx, transport, http.MethodGet, address, ""); err == nil {
			documents = append(documents, Document{From: p.probeAddress(address), Body: body})
		}
	}
	for _, q := range seen.queries {
		query, _ := json.Marshal(map[string]string{"query": q.Query})
		if body, err := read(ctx, transport, http.MethodPost, q.From, string(query)); err == nil {
			documents = append(documents, Document{From: p.probeAddress(q.From), Query: q.Query, Body: body})
		}
	}
	if p.tryProbes(ctx, transport, documents) {
		return nil
	}
	// The page itself sends these whenever it loads.
	for _, address := range seen.asks {
		body, err := read(ctx, transport, http.MethodPost, address, "")
		from := "POST " + p.probeAddress(address)
		if err == nil && p.tryProbes(ctx, transport, []Document{{From: from, Body: body}}) {
			line, _, _ := strings.Cut(from, "?")
			isIt := func(pattern string) bool { return strings.HasPrefix(pattern+" ", line+" ") }
			p.Pass = append(slices.DeleteFunc(p.Pass, isIt), line)
			p.Drop, p.Undecided = slices.DeleteFunc(p.Drop, isIt), slices.DeleteFunc(p.Undecided, isIt)
			return nil
		}
	}
	problem := fmt.Sprintf("neither %s nor the data that it loads shows that %q is logged in; check who is, "+
		"spell the name as the application does (with --login for the name that logs in), "+
		"give the address of a page that shows it, or write the policy's identity by hand", seen.landed, p.Account)
	if len(seen.elsewhere) > 0 {
		problem += ". It was kept from " + strings.Join(seen.elsewhere, ", ") +
			"; name what it needs with --origin or --asset"
	}
	return errors.New(problem)
}

// tryProbes sets the identity to a probe that reads the account's name from one of the documents, if one does.
func (p *Project) tryProbes(ctx context.Context, transport http.RoundTripper, documents []Document) bool {
	probes := IdentityProbes(documents, p.Account)
	for _, probe := range probes[:min(len(probes), maxProbes)] {
		box, err := guard.New(p.policy(probe))
		if err != nil {
			continue
		}
		if name, _ := box.Identify(ctx, transport); name != p.Account {
			continue
		}
		// What a stranger sees too is only a mention.
		if name, _ := box.Identify(ctx, http.DefaultTransport); name != p.Account {
			p.Identity = probe
			return true
		}
	}
	return false
}

// probeAddress makes an address relative, and drops the parameter with which scripts get around caches.
func (p *Project) probeAddress(address string) string {
	if u, err := url.Parse(address); err == nil && u.Query().Has("_") {
		query := u.Query()
		query.Del("_")
		u.RawQuery = query.Encode()
		address = u.String()
	}
	if path, ok := strings.CutPrefix(address, p.BaseURL+"/"); ok {
		return "/" + path
	}
	return address
}

func read(ctx context.Context, transport http.RoundTripper, method, address, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, maxDocument))
}
