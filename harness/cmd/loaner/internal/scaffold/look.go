package scaffold

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mxschmitt/playwright-go"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/guess"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/guard"
)

const (
	maxSeen = 40
	// quietTimeout, in milliseconds, bounds the wait for a page whose requests never stop.
	quietTimeout = 5000.0
)

// sight is what a page did while it loaded.
type sight struct {
	landed                                  string
	reads, pass, drop, undecided, elsewhere []string
	// asks has the POSTs that may only ask who is logged in, and queries the GraphQL queries.
	asks    []string
	queries []Document
}

// onlooker is a gate that lets reads of the application through, and notes everything.
type onlooker struct {
	lender *loan.Lender
	// allowed has the URLs of POSTs that are sent, since they only ask who is logged in.
	allowed []string
	mu      sync.Mutex
	sight
	turnedAway string // a page of the application that it was not let into, such as the login page
}

// look opens a page in a tab that can only read, and calls then, if given, once the page is quiet.
func look(
	ctx context.Context, lender *loan.Lender, browser *bridge.Browser, account, address string,
	then func(playwright.Page), allowed ...string,
) (sight, error) {
	gate := &onlooker{lender: lender, allowed: allowed}
	terms := lending.Terms{App: lender.App, Test: "loaner init", Account: account, Level: guard.ReadOnly.String()}
	session, err := browser.Open(ctx, terms, gate)
	if err != nil {
		return sight{}, err
	}
	landed, err := load(session.URL(), address, then)
	session.Settle()
	session.Stop("loaner init has seen the page")
	if storageErr := session.RestoreStorage(ctx); err == nil {
		err = storageErr
	}
	session.Close()

	gate.mu.Lock()
	defer gate.mu.Unlock()
	if gate.turnedAway != "" {
		err = fmt.Errorf("it is sent to %s; log in as %s, and try again", gate.turnedAway, account)
	} else if err != nil && len(gate.elsewhere) > 0 {
		err = fmt.Errorf("%s leads to %s; log in first, or name that origin with --origin",
			address, strings.Join(gate.elsewhere, ", "))
	}
	gate.landed = landed
	return gate.sight, err
}

func load(endpoint, address string, then func(playwright.Page)) (landed string, err error) {
	browser, err := driver.Connect(endpoint)
	if err != nil {
		return "", err
	}
	page, err := browser.NewPage()
	if err != nil {
		return "", err
	}
	if _, err := page.Goto(address); err != nil {
		return "", err
	}
	if awaitQuiet(page); then != nil {
		then(page)
	}
	return page.URL(), nil
}

func awaitQuiet(page playwright.Page) {
	quiet := playwright.PageWaitForLoadStateOptions{State: playwright.LoadStateNetworkidle, Timeout: new(quietTimeout)}
	_ = page.WaitForLoadState(quiet) // a page that polls has drawn itself by then
}

func (o *onlooker) Judge(_ context.Context, r *lending.Request) lending.Verdict {
	o.mu.Lock()
	defer o.mu.Unlock()
	note := func(list *[]string, item string) {
		if len(*list) < maxSeen && !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	switch origin := Origin(r.URL); {
	case o.lender.App.Harmless(r):
		if r.Kind == lending.Script && r.Method == http.MethodGet {
			note(&o.reads, r.URL.String())
		} else if query := gjson.GetBytes(r.Body, "query").Str; query != "" && !strings.Contains(query, "$") &&
			len(o.queries) < maxSeen {
			o.queries = append(o.queries, Document{From: r.URL.String(), Query: query})
		}
		return lending.Verdict{Action: lending.Send}
	case r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions:
		if !slices.Contains(o.lender.App.Origins, origin) {
			note(&o.elsewhere, origin)
		} else if r.Kind == lending.Navigation {
			o.turnedAway = r.URL.Path
		}
	default:
		if body := string(r.Body); r.Method == http.MethodPost && (body == "" || body == "{}") &&
			guess.AsksWho.MatchString(r.URL.Path) && slices.Contains(o.lender.App.Origins, origin) {
			if note(&o.asks, r.URL.String()); slices.Contains(o.allowed, r.URL.String()) {
				note(&o.pass, "POST "+r.URL.EscapedPath())
				return lending.Verdict{Action: lending.Send}
			}
		}
		pass, drop, unclear := o.lender.LinesFor(r)
		for _, pattern := range slices.Concat(pass, drop, unclear) {
			switch {
			case slices.Contains(pass, pattern):
				note(&o.pass, pattern)
			case slices.Contains(unclear, pattern) || r.Kind != lending.Socket && guess.KeepsLogin.MatchString(pattern):
				note(&o.undecided, pattern)
			default:
				note(&o.drop, pattern)
			}
		}
	}
	return lending.Verdict{Action: lending.Fail, Reason: "loaner init only reads"}
}

func (*onlooker) Notice(lending.NoticeKind, string) {}

func (*onlooker) AllowsDownload(string) bool { return false }
