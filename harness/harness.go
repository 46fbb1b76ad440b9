// Package harness lends an end-to-end test a browser that is already logged in, and gives everything back as it was.
//
//	func TestRename(t *testing.T) {
//		s := harness.New(t, harness.Writes("profile"))
//		_, err := s.Page.Goto("/settings/profile")
//		require.NoError(t, err)
//		require.NoError(t, s.Page.GetByLabel("Display name").Fill("Edited"))
//		require.NoError(t, s.Page.GetByText("Save").Click())
//	} // the old name is back, and was read back to prove it
//
// The nearest loaner.yaml says where the app is, which accounts tests may use, and which data they may change.
package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/epilogue"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/sandbox"
)

// Session is one test's use of a browser.
type Session struct {
	// Page is a blank tab of the test's own. Relative URLs resolve against base_url.
	Page playwright.Page
	// Context holds Page, and any further tab or popup. Its cookies are the profile's.
	Context playwright.BrowserContext
	// Account is who the browser is logged in as. It is empty with [LoggedOut].
	Account string

	t      testing.TB
	loan   *loan.Loan
	client *http.Client

	mu      sync.Mutex
	browser playwright.Browser // once it is connected
	traced  playwright.BrowserContext
}

// New borrows a browser for t, or fails t. Without options the test is read-only.
//
// When t ends, however it ends, its writes are undone and read back. A refused request, or a rollback that is not
// verified, fails it. The subtest of a writing test begins with that test's data, and goes back to it.
// Call t.Parallel before New, not after: a paused test would keep its account.
func New(t testing.TB, opts ...Option) *Session {
	t.Helper()
	avoidCache()
	s := &Session{t: t}
	settings := s.settings(opts)
	if err := watchSignals(); err != nil {
		t.Fatalf("loaner: %v", err)
	}
	go driver.Start() //nolint:errcheck // meanwhile; Connect reports its error

	ctx, cancel := beforeDeadline(t)
	t.Cleanup(cancel)
	var err error
	if s.loan, err = borrow(ctx, settings.Config); err != nil {
		t.Fatalf("loaner: %v", err)
	}
	s.Account = s.loan.Account
	cancelAbort := context.AfterFunc(ctx, func() {
		abort(s.loan, "the test was about to pass the `go test -timeout` deadline")
	})
	t.Cleanup(func() {
		t.Helper()
		cancelAbort()
		s.end()
	})
	if err := s.open(ctx, settings); err != nil {
		t.Fatalf("loaner: %v", err)
	}
	return s
}

// borrow starts a loan: inside that of a parent test that writes, or else on its own.
func borrow(ctx context.Context, config loan.Config) (*loan.Loan, error) {
	parent := loan.Enclosing(config)
	if parent == nil {
		return loan.Start(ctx, config)
	}
	l, err := parent.Nest(ctx, config, false)
	if errors.Is(err, loan.ErrApart) {
		return loan.Start(ctx, config)
	}
	return l, err
}

// choose returns the address of the browser that has the login which the test asked for.
func (s *Session) choose(ctx context.Context, loggedOut bool) (string, error) {
	var profile *loan.Separate
	var err error
	switch {
	case loggedOut:
		s.Account = ""
		profile, err = s.loan.Separate(ctx, "")
	case !s.loan.Lends(s.Account):
		profile, err = s.loan.OwnProfile()
	default:
		s.client = s.loan.Client()
		return s.loan.URL(), nil
	}
	if err != nil {
		return "", err
	}
	s.client = profile.Client()
	return profile.Session().URL(), nil
}

func (s *Session) open(ctx context.Context, settings settings) error {
	address, err := s.choose(ctx, settings.loggedOut)
	if err != nil {
		return err
	}
	browser, err := driver.Connect(address)
	if err != nil {
		return fmt.Errorf("attach Playwright: %w", err)
	}
	options := settings.context
	if options.BaseURL == nil {
		options.BaseURL = new(s.loan.Sandbox.URL(""))
	}
	if s.Context, err = browser.NewContext(options); err != nil {
		return fmt.Errorf("create the test's context: %w", err)
	}
	if settings.Handover { // a call that runs into the login page waits for the person
		s.Context.SetDefaultTimeout(float64(timeout.Handover.Milliseconds()))
	}
	if settings.trace {
		tracing := playwright.TracingStartOptions{Screenshots: new(true), Snapshots: new(true)}
		if err := s.Context.Tracing().Start(tracing); err != nil {
			return fmt.Errorf("start the trace: %w", err)
		}
	}
	s.mu.Lock()
	s.browser, s.traced = browser, s.Context
	s.mu.Unlock()
	if s.Page, err = s.Context.NewPage(); err != nil {
		return fmt.Errorf("open the test's tab: %w", err)
	}
	return nil
}

func (s *Session) end() {
	s.t.Helper()
	evidence, err := s.loan.End(s.t.Failed(), s.t.Skipped())
	if err != nil {
		s.t.Errorf("loaner: %v", err)
	}
	if evidence == nil {
		return
	}
	if err := epilogue.AfterTest(s.loan.Sandbox, evidence); err != nil {
		s.t.Logf("loaner: %v", err)
	}
	for _, line := range report.Summary(evidence, "the test's writes") {
		s.t.Logf("loaner: %s", line)
	}
	if !s.t.Failed() {
		return
	}
	if s.Account != "" {
		s.t.Logf("loaner: the test ran as %s", s.Account)
	}
	for _, note := range evidence.Notes[:min(len(evidence.Notes), maxNotes)] {
		s.t.Logf("loaner: note: %s", note)
	}
	files := [][2]string{{"screenshot", evidence.Screenshot}, {"trace", evidence.Trace}, {"evidence", evidence.Path}}
	for _, file := range files {
		if file[1] != "" {
			s.t.Logf("loaner: %s: %s", file[0], file[1])
		}
	}
}

// maxNotes bounds the notes that a failed test prints. The evidence has them all.
const maxNotes = 10

// awaitsDownload reports whether the test is waiting for a download, which is as good as allowing it.
func (s *Session) awaitsDownload() bool {
	s.mu.Lock()
	browser := s.browser
	s.mu.Unlock()
	for _, context := range browser.Contexts() {
		if context.ListenerCount("download") > 0 {
			return true
		}
		for _, page := range context.Pages() {
			if page.ListenerCount("download") > 0 {
				return true
			}
		}
	}
	return false
}

func (s *Session) saveTrace(path string) error {
	s.mu.Lock()
	context := s.traced
	s.mu.Unlock()
	if context == nil || path == "" {
		return nil
	}
	return context.Tracing().Stop(path)
}

// URL resolves path against base_url.
func (s *Session) URL(path string) string { return s.loan.Sandbox.URL(path) }

// Client returns a client for the app's API. Its requests pass the gate as a page's do, and leave from inside the
// browser with its login. A relative URL resolves against base_url.
func (s *Session) Client() *http.Client { return new(*s.client) }

// Drafts returns the writes that a [Draft] test has made so far, oldest first.
func (s *Session) Drafts() []sandbox.Write {
	s.loan.Settle()
	return s.loan.Guard.Drafts()
}

// Approve has a person approve the high-risk write that action makes, and sends it once. It needs [HighRisk].
//
// action runs twice, so it must be repeatable and must not wait for the write's result. The first time, the write is
// only described to the person, with reason. If they agree, action runs again, and the write is sent if it and its
// object are still the same. A refusal, a time-out and an unattended run each return an error and fail the test.
func (s *Session) Approve(reason string, action func() error) error {
	s.t.Helper()
	err := s.loan.Approve(s.t.Context(), reason, action)
	if err != nil {
		s.t.Errorf("loaner: %v", err)
	}
	return err
}
