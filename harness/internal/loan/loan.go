// Package loan is the life of one loan of a browser, for a test or for a command: find the account and its browser,
// put the sandbox's guard on the bridge's gate, and give everything back.
package loan

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/bridge"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/remedy"
)

const (
	// roomTimeout bounds the wait for a browser that is at its limit of concurrent tests.
	roomTimeout = 5 * time.Minute
	// endTimeout bounds a rollback.
	endTimeout = 5 * time.Minute
)

// TeachVariable is how `loaner teach` names its record to a command's tests. Those that ask for it teach it.
const TeachVariable = "LOANER_TEACH_RECORD"

// YieldVariable names a file by which a command's tests have the command's own loan give up its account.
const YieldVariable = "LOANER_YIELD"

// Config describes a loan. The zero value is a read-only loan under the nearest policy.
type Config struct {
	// Policy defaults to LOANER_CONFIG or the nearest loaner.yaml, and Provider to [provider.Default].
	Policy   *sandbox.Policy
	Provider provider.Provider
	// Login replaces the policy's login steps.
	Login func(page playwright.Page, account string) error
	// BasicAuth replaces the policy's, and IgnoreHTTPSErrors sets it.
	BasicAuth         *sandbox.BasicAuth
	IgnoreHTTPSErrors bool
	// Account and Role narrow the policy's accounts.
	Account, Role string
	Scope         guard.Scope
	// AllowDownload is asked when a download starts. Nil allows none.
	AllowDownload func() bool
	// Permissions may be asked for without stopping the test; "*" stands for all.
	Permissions []string
	// Handover asks the person to deal with an expired login or a captcha.
	Handover bool
	// FirstTab gives each client a blank tab to begin with.
	FirstTab bool
	// IdleLimit ends a loan whose clients have sent nothing for so long. Zero means never.
	IdleLimit time.Duration
	// ApprovalTimeout is how long the person has to answer. Zero means two minutes.
	ApprovalTimeout time.Duration
	// ArtifactDir is where a failure's screenshot and trace go. The default is the run's evidence folder.
	ArtifactDir string
	// SaveTrace is called once, before the clients are cut off. The path is empty if the loan has not failed.
	SaveTrace func(path string) error
	// YieldFile, once it exists, ends a loan. See [YieldVariable].
	YieldFile string
	// BeforeCut is called once, before the clients are cut off, for one that has its own things to save.
	BeforeCut func()
}

// Loan is a browser that is lent, logged in and guarded.
type Loan struct {
	Account string
	Sandbox *guard.Sandbox
	Guard   *guard.Guard

	config  Config
	lender  *Lender
	browser *bridge.Browser
	session lending.Session
	gate    *guardGate
	lease   *guard.Lease
	ending  chan struct{}
	cut     chan struct{}

	stopPages sync.Once
	outcome   guard.Outcome
	end       sync.Once
	evidence  *sandbox.Evidence
	err       error
}

// Start borrows a browser. ctx bounds the waiting, not the loan.
func Start(ctx context.Context, config Config) (*Loan, error) {
	lender, err := NewLender(config)
	if err != nil {
		return nil, err
	}
	config.Scope.Run = cmp.Or(config.Scope.Run, runID())
	if path := os.Getenv(YieldVariable); path != "" {
		_ = os.WriteFile(path, nil, 0o600) // at worst it waits for the account, and says who has it
	}
	if record := os.Getenv(TeachVariable); slices.Contains(config.Scope.Records, record) {
		config.Scope.Teach = record
	}
	wanted, err := lender.Sandbox.Accounts(config.Account, config.Role)
	if err != nil {
		return nil, err
	}
	if err := lender.Sandbox.PrepareLogins(ctx); err != nil {
		return nil, err
	}
	l, err := start(ctx, lender, config, wanted)
	if errors.Is(err, errStale) {
		l, err = start(ctx, lender, config, wanted)
	}
	if err != nil {
		return nil, err
	}
	go l.watch()
	return l, nil
}

// errStale means that a browser is no longer logged in as it was when last asked.
var errStale = errors.New("the login changed")

func start(ctx context.Context, lender *Lender, config Config, wanted []string) (_ *Loan, err error) {
	offer, err := lender.offer(ctx, wanted)
	if err != nil {
		return nil, err
	}
	l := &Loan{
		Sandbox: lender.Sandbox, config: config, lender: lender, ending: make(chan struct{}), cut: make(chan struct{}),
	}
	if err := live.checkSelfWait(l, offer.accounts); err != nil {
		return nil, err
	}
	if l.lease, err = l.Sandbox.Lease(ctx, offer.accounts, config.Scope); err != nil {
		return nil, err
	}
	l.Account, l.gate = l.lease.Account, &guardGate{loan: l}
	defer func() {
		if err != nil {
			l.release()
		}
	}()
	if l.browser, err = lender.take(ctx, offer, l.Account); err != nil {
		return nil, err
	}
	if err := lender.halted(l.browser); err != nil {
		return nil, err
	}
	roomCtx, cancel := context.WithTimeout(ctx, roomTimeout)
	defer cancel()
	l.session, err = l.browser.Open(roomCtx, lending.Terms{
		App: lender.App, Test: config.Scope.Test, Account: l.Account, Level: config.Scope.Level.String(),
		Controls: lender.Policy.Controls,
		FirstTab: config.FirstTab,
	}, l.gate)
	if err != nil {
		return nil, err
	}
	l.Guard, err = l.Sandbox.Begin(ctx, l.lease, visitor{Transport: l.session.Transport()}, config.Scope)
	if err != nil {
		if offer.remembered && lender.changed(ctx, l.browser, l.Account, err) {
			return nil, errors.Join(errStale, err)
		}
		return nil, err
	}
	l.gate.guard.Store(l.Guard)
	live.add(l)
	return l, nil
}

// URL is the DevTools endpoint for the loan's clients. It is a secret.
func (l *Loan) URL() string { return l.session.URL() }

// Env returns the variables that lend the browser to another process. For Node, they also send Playwright's API
// requests through the gate.
func (l *Loan) Env() []string {
	env := []string{
		"LOANER_CDP_URL=" + l.URL(), "LOANER_BASE_URL=" + l.lender.App.BaseURL, "LOANER_ACCOUNT=" + l.Account,
	}
	hook, err := driver.Hook()
	if err != nil {
		l.Guard.Note("Playwright's API requests from Node do not pass the gate: " + err.Error())
		return env
	}
	return append(env, "NODE_OPTIONS="+strings.TrimSpace(os.Getenv("NODE_OPTIONS")+" --require "+strconv.Quote(hook)))
}

// Client sends requests through the gate and the browser. A relative URL resolves against the app's.
func (l *Loan) Client() *http.Client { return &http.Client{Transport: clientTransport{l}} }

type clientTransport struct{ loan *Loan }

func (t clientTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == "" {
		absolute, err := r.URL.Parse(t.loan.Sandbox.URL(r.URL.String()))
		if err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		r.URL = absolute
	}
	return t.loan.session.RoundTrip(r)
}

// Show opens url in a guarded tab for the person to use. The channel is closed when they close it.
func (l *Loan) Show(ctx context.Context, url string) (<-chan struct{}, error) {
	return l.session.Show(ctx, url)
}

// Settle waits for the answers to the writes that the pages have begun.
func (l *Loan) Settle() { l.session.Settle() }

// Cut is closed once the clients have been cut off: after a refusal or a stop, and at the end.
func (l *Loan) Cut() <-chan struct{} { return l.cut }

// End takes the pages down, rolls back and releases the account. The error lists every refusal, stop and value that
// is not restored. Further calls wait for the first, and return its result.
func (l *Loan) End(failed, skipped bool) (*sandbox.Evidence, error) {
	l.end.Do(func() {
		close(l.ending)
		l.takeDown(failed)
		ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
		defer cancel()
		if kind, stopped := l.Guard.Stopped(); stopped && kind == gate.StopCaptcha {
			l.lender.halt(l.browser, errors.New(l.config.Scope.Dialect.Sprintf(
				"a captcha stopped %s, so the remaining tests do not run; "+
					"solve it in a tab of your own and run them again, or use %v",
				l.config.Scope.Test, remedy.Handover)))
		}
		l.handOverForRollback(ctx)
		storageErr := l.session.RestoreStorage(ctx)
		l.outcome.Failed, l.outcome.Skipped = failed || storageErr != nil, skipped
		l.evidence, l.err = l.Guard.End(ctx, l.outcome)
		l.err = errors.Join(l.err, storageErr)
		l.release()
	})
	return l.evidence, l.err
}

func (l *Loan) release() {
	if l.session != nil {
		l.session.Close()
	}
	l.lease.Release()
	launched.giveBack(l.browser)
	live.remove(l)
}
