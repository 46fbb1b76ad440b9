// Package doctor checks the links between a policy and a logged-in application, in the order that a test needs them.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/enterprise"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/sandbox"
)

// The values of Check.Status.
const (
	OK      = "ok"
	Failed  = "failed"
	Skipped = "skipped" // an earlier link failed
)

// Check is the state of one link.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail,omitempty"`
	Fix    string `json:"fix,omitempty"`
}

// exam holds what earlier links found for later ones.
type exam struct {
	account  string
	policy   *sandbox.Policy
	lender   *loan.Lender
	pairings []provider.Pairing
	browsers []*bridge.Browser
	portErr  error
	names    []string // of those who are logged in
}

// Run yields every check as it is made. An account narrows the identity check; progress announces a slow one.
func Run(ctx context.Context, account string, progress func(activity string) (done func())) iter.Seq[Check] {
	return func(yield func(Check) bool) {
		e := &exam{account: account}
		defer e.closeBrowsers()
		broken := false
		for _, link := range []struct {
			name  string
			check func(context.Context) (detail string, err error)
			fix   string
		}{
			{"policy", e.checkPolicy, "Correct the line that is named, or write a policy with `loaner init URL`."},
			{"database", e.checkDatabase, "Correct database in the policy, or do as the message says."},
			{"node", checkNode, "Install Node 20 or newer, or point PLAYWRIGHT_NODEJS_PATH at one."},
			{"driver", checkDriver, "Make sure that npm's registry, or the mirror in PLAYWRIGHT_GO_NPM_REGISTRY, " +
				"can be reached and the user's cache folder written."},
			{"browser", e.checkBrowser, "Pair your browser with `loaner pair`, " +
				"or install Chromium for LOANER_PROVIDER=managed."},
			{"extension", e.checkExtension, "Start the browser and switch Loaner on at chrome://extensions, " +
				"or run `loaner pair` again. A managed browser must be Chromium 126 or newer."},
			{"bridge", e.checkBridge, "Stop the program that holds the port, " +
				"or get a new port with `loaner pair --remove NAME` and `loaner pair`."},
			{"app", e.checkApp, "Start the application, or correct base_url in the policy."},
			{"login", e.checkLogin, "Log in to the application in the paired profile. " +
				"For a managed browser, check the policy's login steps and their variables. " +
				"If you are logged in, correct the identity probe."},
			{"identity", e.checkIdentity, "Log in as one of the policy's accounts, " +
				"or list this one there if it is a test account."},
			{"journals", e.checkJournals, "Run `loaner recover`. If the store cannot be reached, check LOANER_STORE."},
		} {
			if link.name == "database" && (e.policy == nil || e.policy.Database == nil) {
				continue
			}
			check := Check{Name: link.name, Status: Skipped}
			if !broken {
				done := progress("Checking the " + link.name)
				detail, err := link.check(ctx)
				done()
				check.Status, check.Detail = OK, detail
				if broken = err != nil; broken {
					check.Status, check.Detail, check.Fix = Failed, err.Error(), link.fix
					if slices.Contains([]string{"browser", "extension", "app"}, link.name) {
						// These are the first to need a browser.
						check.Fix += enterpriseAdvice()
					}
				}
			}
			if !yield(check) {
				return
			}
		}
	}
}

func enterpriseAdvice() string {
	obstacles := enterprise.Obstacles()
	if len(obstacles) == 0 {
		return ""
	}
	return " This machine's enterprise policies may be the cause: " + strings.Join(obstacles, "; ") +
		". Ask its administrator, or use a browser that they do not cover."
}

func (e *exam) checkPolicy(context.Context) (string, error) {
	path, err := sandbox.FindPolicy(".")
	if err == nil {
		e.policy, err = sandbox.LoadPolicy(path)
	}
	return path, err
}

func checkNode(context.Context) (string, error) {
	path, version, err := driver.SystemNode()
	if err == nil {
		return version + " at " + path, nil
	}
	if installed, installErr := driver.Install(); installErr == nil {
		return "Playwright's own, at " + installed.Node, nil
	}
	return "", err
}

func checkDriver(context.Context) (string, error) {
	installed, err := driver.Install()
	if err == nil {
		_, err = driver.Start()
	}
	return "Playwright " + installed.Version, err
}

func (e *exam) checkApp(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.lender.App.BaseURL, nil)
	if err != nil {
		return "", err
	}
	response, err := e.browsers[0].Transport(e.lender.App).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	detail := fmt.Sprintf("%s answers %s", request.URL.Redacted(), response.Status)
	if response.StatusCode >= http.StatusInternalServerError {
		return "", errors.New(detail)
	}
	return detail, nil
}

func (e *exam) checkLogin(ctx context.Context) (string, error) {
	err := e.identify(ctx)
	if _, launches := e.lender.Provider.(provider.Launcher); launches && len(e.names) == 0 {
		e.closeBrowsers()
		browser, _, launchErr := e.lender.Browser(ctx, e.account)
		if launchErr != nil {
			return "", launchErr
		}
		e.browsers = append(e.browsers, browser)
		err = e.identify(ctx)
	}
	if len(e.names) == 0 {
		return "", err
	}
	return "someone is logged in", nil
}

func (e *exam) identify(ctx context.Context) (problems error) {
	for _, browser := range e.browsers {
		if name, err := e.lender.Identify(ctx, browser); err != nil {
			problems = errors.Join(problems, fmt.Errorf("browser %q: %w", browser.Name(), err))
		} else {
			e.names = append(e.names, name)
		}
	}
	return problems
}

func (e *exam) checkIdentity(context.Context) (string, error) {
	wanted, err := e.lender.Sandbox.Accounts(e.account, "")
	if err != nil {
		return "", err
	}
	usable := slices.DeleteFunc(slices.Clone(e.names), func(name string) bool { return !slices.Contains(wanted, name) })
	if len(usable) == 0 {
		return "", fmt.Errorf("logged in as %s, and tests may run only as %s",
			strings.Join(e.names, " and "), strings.Join(wanted, " or "))
	}
	return strings.Join(usable, ", "), nil
}

func (e *exam) checkJournals(ctx context.Context) (string, error) {
	journals, err := e.lender.Sandbox.Pending(ctx)
	var tests []string
	for _, j := range journals {
		if j.App == e.lender.Sandbox.Name {
			tests = append(tests, j.Test)
		}
	}
	if len(tests) > 0 {
		err = fmt.Errorf("the rollback is pending for %s", strings.Join(tests, ", "))
	}
	return "none pending", err
}
