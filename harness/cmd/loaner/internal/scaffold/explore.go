package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/sandbox"
)

// maxProbes bounds the candidates that are tried against the application.
const maxProbes = 10

// ErrNoBrowser means that there is no logged-in browser to look through.
var ErrNoBrowser = errors.New("no logged-in browser")

// Explore fills in the project from the page at start. It needs Account, and sends no write but a managed browser's login.
func (p *Project) Explore(ctx context.Context, start *url.URL) (err error) {
	p.BaseURL, p.Start = Origin(start), start.RequestURI()
	if p.Login, err = FindLogin(ctx, start); err != nil {
		return err
	}
	// Until the real probe is known, any page that is not the login page counts as a login.
	lender, err := loan.NewLender(loan.Config{Policy: p.policy(sandbox.Probe{From: p.Start, CSS: "html"})})
	if err != nil {
		return err
	}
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
	case len(p.Login.Fill) == 0:
		return nil, fmt.Errorf("%w: none is paired, and no login form was found for a managed one", ErrNoBrowser)
	case os.Getenv(PasswordVariable) == "":
		return nil, fmt.Errorf("%w: none is paired, and %s holds no password for a managed one", ErrNoBrowser, PasswordVariable)
	}
	browser, _, err := lender.Browser(ctx, p.Account)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoBrowser, err)
	}
	return []*bridge.Browser{browser}, nil
}

func (p *Project) exploreIn(ctx context.Context, lender *loan.Lender, browser *bridge.Browser) error {
	seen, err := look(ctx, lender, browser, p.Account, p.BaseURL+p.Start)
	if err != nil {
		return err
	}
	p.Drop, p.Undecided, p.Elsewhere = seen.drop, seen.undecided, seen.elsewhere
	if landed, err := url.Parse(seen.landed); err == nil && landed.EscapedPath() == p.Login.Page {
		return fmt.Errorf("it is sent to the login page; log in to %s as %s, and try again", p.BaseURL, p.Account)
	}

	transport := lending.Of(browser).Transport(lender.App)
	var documents []Document
	for _, address := range append([]string{seen.landed}, seen.reads...) {
		address, _, _ = strings.Cut(address, "#")
		if body, err := read(ctx, transport, address); err == nil {
			documents = append(documents, Document{From: p.probeAddress(address), Body: body})
		}
	}
	probes := IdentityProbes(documents, p.Account)
	for _, probe := range probes[:min(len(probes), maxProbes)] {
		box, err := sandbox.New(p.policy(probe))
		if err != nil {
			continue
		}
		if name, _ := box.Identify(ctx, transport); name != p.Account {
			continue
		}
		if name, _ := box.Identify(ctx, http.DefaultTransport); name != p.Account { // what a stranger sees too is only a mention
			p.Identity = probe
			return nil
		}
	}
	problem := fmt.Sprintf("neither %s nor the data that it loads shows that %q is logged in; check who is, "+
		"spell the name as the application does, or give the address of a page that shows it", seen.landed, p.Account)
	if len(seen.elsewhere) > 0 {
		problem += ". It was kept from " + strings.Join(seen.elsewhere, ", ") + "; name what it needs with --origin or --asset"
	}
	return errors.New(problem)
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

func read(ctx context.Context, transport http.RoundTripper, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, maxDocument))
}
