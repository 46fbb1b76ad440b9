// Package worker serves one worker process of Playwright Test, through the npm package in harness/playwright.
//
// The worker calls hello once, and then start, drafts and end for each test. During a loan it is asked awaitsDownload
// and closePages. When its pipe closes, as it does when the worker is killed, the loan is rolled back.
package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/remedy"
)

const (
	// protocol is the version of the calls. The package states the one that it speaks.
	protocol = 1
	// answerTimeout bounds the wait for a worker, which may be saving a trace or be paused in a debugger.
	answerTimeout = 30 * time.Second
)

var errNoLoan = errors.New("the test's loan has ended")

type server struct {
	ctx  context.Context // ends when the worker is gone
	peer *peer

	mu     sync.Mutex // held for each call
	policy *sandbox.Policy
	loan   *loan.Loan
}

// params holds the parameters of all calls.
type params struct {
	Protocol        int
	Folder          string // where the search for the policy begins
	File, Test      string
	Options         json.RawMessage
	Began           int64 // when the run did, in Unix milliseconds
	Failed, Skipped bool
}

// Serve answers a worker until its input or ctx ends. The error tells of a test that was still running then.
func Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{ctx: ctx, peer: newPeer(out)}
	listened := make(chan error, 1)
	go func() { listened <- s.peer.listen(in, s.answer) }()
	var err error
	select {
	case err = <-listened:
	case <-ctx.Done():
	}
	cancel()

	s.mu.Lock() // for good, so that no further call starts a loan
	if s.loan == nil {
		return err
	}
	s.loan.Abort(gate.StopInterrupt, "the run was interrupted, or its worker was killed")
	_, endErr := s.loan.End(true, false)
	return errors.Join(err, fmt.Errorf("%s: %w", s.loan.Test(), endErr))
}

func (s *server) answer(method string, text json.RawMessage) (result any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var p params
	switch err = json.Unmarshal(text, &p); {
	case err != nil:
	case method == "hello":
		result, err = s.hello(p)
	case method == "start":
		result, err = s.start(p)
	case s.loan == nil:
		err = errNoLoan
	case method == "drafts":
		result = s.drafts()
	case method == "end":
		result = describeEnd(s.loan.End(p.Failed, p.Skipped))
		s.loan = nil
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
	if s.policy, err = sandbox.LoadPolicy(path); err != nil {
		return nil, err
	}
	lender, err := loan.NewLender(loan.Config{Policy: s.policy})
	if err != nil {
		return nil, err
	}
	hook, err := driver.Hook()
	return map[string]string{"baseURL": lender.App.BaseURL, "hook": hook}, err
}

func (s *server) start(p params) (any, error) {
	if s.loan != nil {
		return nil, fmt.Errorf("%s still has this worker's loan", s.loan.Test())
	}
	options, err := parseOptions(p.Options)
	if err != nil {
		return nil, err
	}
	config := loan.ForTest(p.File, p.Test)
	config.Policy, config.Scope.Dialect = s.policy, remedy.PlaywrightTest
	options.apply(&config)
	config.AllowDownload = func() bool { return options.Downloads || s.ask("awaitsDownload") == true }
	config.BeforeCut = func() { s.ask("closePages") }
	if s.loan, err = loan.Start(s.ctx, config); err != nil {
		return nil, err
	}
	// By now, this loan has finished what it could of a killed attempt's rollback.
	if err := checkEarlierAttempts(s.ctx, s.loan.Sandbox, p.Test, time.UnixMilli(p.Began)); err != nil && p.Began > 0 {
		_, endErr := s.loan.End(true, false)
		s.loan = nil
		return nil, errors.Join(err, endErr)
	}
	return map[string]string{"url": s.loan.URL(), "account": s.loan.Account}, nil
}

func (s *server) ask(method string) any {
	ctx, cancel := context.WithTimeout(s.ctx, answerTimeout)
	defer cancel()
	return s.peer.call(ctx, method)
}

func (s *server) drafts() []map[string]any {
	s.loan.Settle()
	drafts := []map[string]any{}
	for _, w := range s.loan.Guard.Drafts() {
		draft := map[string]any{"method": w.Verb, "url": w.URL, "fields": w.Fields, "body": string(w.Body)}
		drafts = append(drafts, draft)
	}
	return drafts
}
