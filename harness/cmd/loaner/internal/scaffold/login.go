package scaffold

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/loaner/loaner/sandbox"
)

const maxDocument = 8 << 20

var loginLink = regexp.MustCompile(`(?i)\b(log|sign)[ _-]?(in|on)\b`)

// FindLogin visits start as a stranger and describes the login page that it is sent to or offered.
// It stays on start's origin. The result is empty if there is no such page, and has no steps if
// scripts draw the form.
func FindLogin(ctx context.Context, start *url.URL) (sandbox.Login, error) {
	jar, _ := cookiejar.New(nil) // fails only on options
	client := &http.Client{Jar: jar, Timeout: 30 * time.Second, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if Origin(next.URL) != Origin(start) || len(via) >= 10 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	document, err := visit(ctx, client, start)
	if err != nil {
		return sandbox.Login{}, fmt.Errorf("the application does not answer; start it, or check the address: %w", err)
	}
	if login := loginOn(document); login.Page != "" {
		return login, nil
	}
	for _, link := range document.Find("a[href]").EachIter() {
		target, err := document.Url.Parse(link.AttrOr("href", ""))
		if err != nil || Origin(target) != Origin(start) || !loginLink.MatchString(link.Text()+" "+target.Path) {
			continue
		}
		if linked, err := visit(ctx, client, target); err == nil {
			return loginOn(linked), nil
		}
	}
	return sandbox.Login{}, nil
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

func loginOn(document *goquery.Document) sandbox.Login {
	password := document.Find("form input[type=password]").First()
	if password.Length() == 0 && !loginLink.MatchString(document.Url.Path) {
		return sandbox.Login{}
	}
	login := sandbox.Login{Page: document.Url.EscapedPath()}
	form := password.Closest("form")
	user := selector(document, form.Find("input[type=text], input[type=email], input:not([type])").First(), "")
	click := selector(document, form.Find("[type=submit], button:not([type])").First(), "")
	if secret := selector(document, password, ""); user != "" && secret != "" && click != "" {
		login.Fill = []sandbox.LoginField{{Selector: user, Value: "{account}"}, {Selector: secret, Value: passwordReference}}
		login.Click = click
	}
	return login
}
