package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/guess"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
)

const maxDocument = 8 << 20

// FindLogin visits start as a stranger and describes the login page that it is sent to or offered.
// It stays on start's origin. The result is empty if there is no such page, and has no steps if
// scripts draw the form.
func FindLogin(ctx context.Context, start *url.URL) (sandbox.Login, error) {
	jar, _ := cookiejar.New(nil) // fails only on options
	checkRedirect := func(next *http.Request, via []*http.Request) error {
		if Origin(next.URL) != Origin(start) || len(via) >= 10 {
			return http.ErrUseLastResponse
		}
		return nil
	}
	client := &http.Client{Jar: jar, Timeout: 30 * time.Second, CheckRedirect: checkRedirect}
	document, err := visit(ctx, client, start)
	if err != nil {
		return sandbox.Login{}, fmt.Errorf("the application does not answer; start it, or check the address: %w", err)
	}
	lasting := func(document *goquery.Document) *goquery.Document {
		if again, err := visit(ctx, client, document.Url); err == nil {
			dropGenerated(document, again)
		}
		return document
	}
	if loginOn(document, start).Page != "" {
		return loginOn(lasting(document), start), nil
	}
	for _, link := range document.Find("a[href]").EachIter() {
		target, err := document.Url.Parse(link.AttrOr("href", ""))
		if err != nil || Origin(target) != Origin(start) {
			continue
		}
		if _, named := loginAddress(target); !named && !guess.LoginLink.MatchString(link.Text()) {
			continue
		}
		if linked, err := visit(ctx, client, target); err == nil {
			return loginOn(lasting(linked), start), nil
		}
	}
	return sandbox.Login{}, nil
}

// usualLogin looks for a login form where applications usually have one. A page that loads by a POST, as by a server
// action, leads a stranger there only if that is sent.
func usualLogin(ctx context.Context, start *url.URL) sandbox.Login {
	for _, path := range guess.LoginPaths {
		if login, _ := FindLogin(ctx, start.ResolveReference(&url.URL{Path: path})); len(login.Fill) > 0 {
			return login
		}
	}
	return sandbox.Login{}
}

// dropGenerated takes the ids and classes out of a page that another visit to it does not have.
func dropGenerated(page, again *goquery.Document) {
	for _, attribute := range []string{"id", "class"} {
		lasting := map[string]bool{}
		for _, element := range again.Find("[" + attribute + "]").EachIter() {
			for word := range strings.FieldsSeq(element.AttrOr(attribute, "")) {
				lasting[word] = true
			}
		}
		for _, element := range page.Find("[" + attribute + "]").EachIter() {
			words := strings.Fields(element.AttrOr(attribute, ""))
			element.SetAttr(attribute, strings.Join(slices.DeleteFunc(words, func(w string) bool { return !lasting[w] }), " "))
		}
	}
}

// Origin returns the scheme, host and port of an address.
func Origin(address *url.URL) string { return address.Scheme + "://" + address.Host }

func visit(ctx context.Context, client *http.Client, address *url.URL) (*goquery.Document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/html")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	document, err := goquery.NewDocumentFromReader(io.LimitReader(response.Body, maxDocument))
	if err != nil {
		return nil, err
	}
	document.Url = response.Request.URL
	return document, nil
}

// loginOn describes the login that a page offers, if any. start is the page that a logged-in person uses.
func loginOn(document *goquery.Document, start *url.URL) sandbox.Login {
	password := document.Find("input[type=password]").First()
	page, named := loginAddress(document.Url)
	if password.Length() == 0 && !named {
		return sandbox.Login{}
	}
	// Landing on the login page stops a test, so it cannot be a page that shows the form only to strangers.
	if own, _ := loginAddress(start); page == own && !named {
		page = "/"
	}
	login := sandbox.Login{Page: page}
	const names, buttons = "input[type=text], input[type=email], input:not([type])", "[type=submit], button"
	form := password.Closest("form")
	if form.Length() == 0 { // a script needs none
		form = password.Parents().Has(names).Has(buttons).First()
	}
	submit := form.Find("[type=submit]").AddSelection(form.Find(buttons).FilterFunction(
		func(_ int, button *goquery.Selection) bool { return guess.LoginLink.MatchString(button.Text()) },
	)).AddSelection(form.Find("button:not([type])"))
	user, secret := selector(document, form.Find(names).First(), ""), selector(document, password, "")
	if user != "" && secret != "" {
		login.Fill = []sandbox.LoginField{
			{Selector: user, Value: "{account}"}, {Selector: secret, Value: passwordReference},
		}
		login.Click = selector(document, submit.First(), "") // without one, Enter is pressed
	}
	return login
}

// loginAddress returns a page's address without what differs from one visit to the next, and whether it says "login".
// Where one script serves every page, the query says which this is.
func loginAddress(u *url.URL) (page string, named bool) {
	page, named = cmp.Or(u.EscapedPath(), "/"), guess.LoginWord.MatchString(u.Path)
	if route, _, _ := strings.Cut(u.Fragment, "?"); guess.LoginWord.MatchString(route) {
		return page + "#" + route, true
	}
	if named || page != "/" && !strings.Contains(page, ".") {
		return page, named
	}
	var lasting, naming []string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, _, _ := strings.Cut(pair, "="); name != "" && !guess.PerVisit.MatchString(name) {
			lasting = append(lasting, pair)
			if guess.LoginWord.MatchString(pair) || guess.Routing.MatchString(name) {
				naming = append(naming, pair)
			}
		}
	}
	if named = guess.LoginWord.MatchString(strings.Join(naming, "&")); named {
		lasting = naming
	}
	return strings.TrimSuffix(page+"?"+strings.Join(lasting, "&"), "?"), named
}

// drawnLogin finds a login form that scripts draw, in a new browser that is logged in to nothing.
func drawnLogin(
	ctx context.Context, lender *loan.Lender, launcher provider.Launcher, account string, start *url.URL,
) (login sandbox.Login, err error) {
	browser, err := launcher.Launch(ctx, lender.App)
	if err != nil {
		return login, err
	}
	defer browser.Close()
	_, err = look(ctx, lender, browser, account, start.String(), func(page playwright.Page) {
		password := page.Locator("input[type=password]")
		offer := page.Locator("a, button", playwright.PageLocatorOptions{HasText: guess.LoginLink})
		// What does not come in time is a gap in the policy.
		patience := new(quietTimeout)
		_ = password.Or(offer).First().WaitFor(playwright.LocatorWaitForOptions{Timeout: patience})
		n, _ := password.Count()
		if n == 0 && offer.First().Click(playwright.LocatorClickOptions{Timeout: patience}) == nil {
			_ = password.First().WaitFor(playwright.LocatorWaitForOptions{Timeout: patience})
		}
		drawn := func() (*goquery.Document, error) {
			content, _ := page.Content()
			return goquery.NewDocumentFromReader(strings.NewReader(content))
		}
		document, err := drawn()
		if err != nil {
			return
		}
		if document.Url, err = url.Parse(page.URL()); err != nil || Origin(document.Url) != Origin(start) {
			return
		}
		if n, _ = password.Count(); n > 0 {
			_, err = page.Reload()
			if err == nil && password.First().WaitFor(playwright.LocatorWaitForOptions{Timeout: patience}) == nil {
				again, _ := drawn()
				dropGenerated(document, cmp.Or(again, document))
			}
		}
		login = loginOn(document, start)
	})
	return login, err
}
