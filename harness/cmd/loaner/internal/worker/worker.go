// Package worker serves one worker process of Playwright Test, through the npm package in harness/playwright.
//
// The worker calls hello once, and then start and end for each test. A loan that starts before another has ended is
// inside it. During a loan the worker is asked awaitsDownload and closePages. When its pipe closes, as it does when the
// worker is killed, every loan is rolled back.
package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/remedy"
)

const (
	// protocol is the version of the calls. The package states the one that it speaks.
	protocol = 2
	// answerTimeout bounds the wait for a worker, which may be saving a trace or be paused in a debugger.
	answerTimeout = 30 * time.Second
	// groupWait is the default wait for a private database, which another worker may have for a whole file.
	groupWait = 30 * time.Minute
	// dialTimeout bounds the check whether the app is running.
	dialTimeout = 5 * time.Second
)

var errNoLoan = errors.New("the test's loan has ended")

type server struct {
	ctx  context.Context // ends when the worker is gone
	peer *peer

	mu     sync.Mutex // held for each call
	lender *loan.Lender
	loans  []*held // the outermost first
	// left has, by name, how to undo the loans whose data has been left in place.
	left map[string]func(context.Context) error
	// roster is this worker's entry in the run's. It stays if failed is set, by a call or a loan that ended badly.
	roster *flock.Flock
	failed bool
}

// held is a loan that has not ended.
type held struct {
	*loan.Loan
	// chosen says that its options name its account.
	chosen   bool
	profiles map[string]*loan.Separate // by URL
}

// params holds the parameters of all calls.
type params struct {
	Protocol        int
	Folder          string // where the search for the policy begins
	File, Test      string
	Options         json.RawMessage
	Began           int64 // when the run did, in Unix milliseconds
	State           *asked
	Stays           bool // the data of a loan inside another is undone with that one's
	IfRunning       bool // no loan starts unless the app is running
	Depth           int  // which loan is meant; the outermost is 0
	Client, Crowded bool // a venue is for an API client; the lent browser has a context already
	URL, Act        string
	Failed, Skipped bool
}

// Serve answers a worker until its input or ctx ends. The error tells of a test that was still running then.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{ctx: ctx, peer: newPeer(out), left: map[string]func(context.Context) error{}}
	listened := make(chan error, 1)
	go func() { listened <- s.peer.listen(in, s.answer) }()
	var err error
	select {
	case err = <-listened:
	case <-ctx.Done():
	}
	cancel()

	s.mu.Lock() // for good, so that no further call starts a loan
	for _, l := range slices.Backward(s.loans) {
		l.Abort(gate.StopInterrupt, "the run was interrupted, or its worker was killed")
		_, endErr := l.End(true, false)
		err = errors.Join(err, fmt.Errorf("%s: %w", l.Test(), endErr))
	}
	for _, undo := range s.left {
		err = errors.Join(err, undo(context.WithoutCancel(ctx)))
	}
	if err == nil && !s.failed {
		leaveRoster(s.roster)
	}
	return err
}

func (s *server) answer(method string, text json.RawMessage) (result any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var p params
	switch err = json.Unmarshal(text, &p); {
	case err != nil:
	case method == "hello":
		result, err = s.hello(p)
	case s.lender == nil:
		err = errors.New("the first call must be hello")
	case method == "start":
		result, err = s.start(p)
	case method == "remember" && p.State != nil:
		_, _, err = s.lender.Whose(s.ctx, p.State.State)
	case method == "undo" && s.left[p.Test] != nil:
		err = s.left[p.Test](context.WithoutCancel(s.ctx))
		delete(s.left, p.Test)
	case p.Depth < 0 || p.Depth >= len(s.loans):
		err = errNoLoan
	default:
		result, err = s.answerFor(s.loans[p.Depth], method, p)
	}
	end, _ := result.(ending)
	s.failed = s.failed || err != nil || end.Problem != ""
	return result, err
}

func (s *server) answerFor(l *held, method string, p params) (result any, err error) {
	switch method {
	case "drafts":
		result = drafts(l.Loan)
	case "venue":
		result, err = s.venue(l, p)
	case "release":
		if profile := l.profiles[p.URL]; profile != nil {
			profile.Close()
			delete(l.profiles, p.URL)
		}
	case "takeOver":
		err = l.TakeOver(s.ctx, p.Act)
	case "leave":
		s.left[l.Test()], err = l.Leave()
		s.loans = s.loans[:p.Depth]
	case "end":
		result = describeEnd(l.End(p.Failed, p.Skipped))
		s.loans = s.loans[:p.Depth]
	default:
		err = fmt.Errorf("there is no call %q", method)
	}
	return result, err
}

func (s *server) hello(p params) (any, error) {
	if p.Protocol != protocol {
		return nil, fmt.Errorf("loaner-playwright speaks version %d and the command version %d; update the older one",
			p.Protocol, protocol)
	}
	path, err := sandbox.FindPolicy(p.Folder)
	if err != nil {
		return nil, err
	}
	policy, err := sandbox.LoadPolicy(path)
	if err != nil {
		return nil, err
	}
	if s.lender, err = loan.NewLender(loan.Config{Policy: policy}); err != nil {
		return nil, err
	}
	if s.roster, err = enrol(path); err != nil {
		return nil, err
	}
	hook, err := driver.Hook()
	return map[string]string{"baseURL": s.lender.App.BaseURL, "hook": hook}, err
}

// started is the answer to start. Without a URL there is no loan: the app is not running, or else Apart says why the
// test cannot run inside the loans that are open.
type started struct {
	URL     string `json:"url,omitempty"`
	Account string `json:"account"`
	Apart   string `json:"apart,omitempty"`
}

func (s *server) start(p params) (started, error) {
	options, err := parseOptions(p.Options)
	if err != nil || p.IfRunning && !s.appRuns() {
		return started{}, err
	}
	config, depth := loan.ForTest(p.File, p.Test), len(s.loans)
	config.Policy, config.Scope.Dialect = s.lender.Policy, remedy.PlaywrightTest
	options.apply(&config)
	config.AllowDownload = func() bool { return options.Downloads || s.ask("awaitsDownload", depth) == true }
	config.BeforeCut = func() { s.ask("closePages", depth) }
	config.OneContext, config.ExpectsLogin = true, p.State != nil
	if s.lender.Sandbox.Private() {
		config.Scope.Wait = cmp.Or(config.Scope.Wait, groupWait)
	}
	l := &held{chosen: config.Account != "" || config.Role != "", profiles: map[string]*loan.Separate{}}
	if !l.chosen {
		if config.Account, err = s.accountOf(p.State); err != nil {
			return started{}, err
		}
	}
	if depth == 0 {
		l.Loan, err = loan.Start(s.ctx, config)
	} else {
		l.Loan, err = s.loans[depth-1].Nest(s.ctx, config, p.Stays)
	}
	if errors.Is(err, loan.ErrApart) {
		return started{Apart: err.Error()}, nil
	} else if err != nil {
		return started{}, err
	}
	// By now, this loan has finished what it could of a killed attempt's rollback.
	if err := checkEarlierAttempts(s.ctx, l.Sandbox, p.Test, time.UnixMilli(p.Began)); err != nil && p.Began > 0 {
		_, endErr := l.End(true, false)
		return started{}, errors.Join(err, endErr)
	}
	s.loans = append(s.loans, l)
	return started{URL: l.URL(), Account: l.Account}, nil
}

func (s *server) appRuns() bool {
	u, _ := url.Parse(s.lender.App.BaseURL) // the policy has been checked
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)), dialTimeout)
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, syscall.ECONNREFUSED)
}

func (s *server) ask(method string, depth int) any {
	ctx, cancel := context.WithTimeout(s.ctx, answerTimeout)
	defer cancel()
	return s.peer.call(ctx, method, depth)
}

func drafts(l *loan.Loan) []map[string]any {
	l.Settle()
	drafts := []map[string]any{}
	for _, w := range l.Guard.Drafts() {
		draft := map[string]any{"method": w.Verb, "url": w.URL, "fields": w.Fields, "body": string(w.Body)}
		drafts = append(drafts, draft)
	}
	return drafts
}
