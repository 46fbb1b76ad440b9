package loan

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/sandbox/gate"
)

const (
	// grace is how long a failed loan's clients stay connected. A call that the refusal itself answers gets to
	// return its own result; one that waits for something that will now never happen is then cut short.
	grace     = time.Second
	yieldPoll = 100 * time.Millisecond
)

// watch cuts the clients off after a failure, and reaps an idle loan.
func (l *Loan) watch() {
	var idle <-chan time.Time
	if limit := l.config.IdleLimit; limit > 0 {
		ticker := time.NewTicker(limit / 10)
		defer ticker.Stop()
		idle = ticker.C
	}
	var look <-chan time.Time
	if l.config.YieldFile != "" {
		look = time.Tick(yieldPoll)
	}
	for failure := l.failure; ; {
		select {
		case <-l.ending:
			return
		case <-look:
			if _, err := os.Stat(l.config.YieldFile); err == nil {
				l.takeDown(false)
				return
			}
		case <-idle:
			if l.idle() > l.config.IdleLimit {
				reason := fmt.Sprintf("the browser was not used for %s, so it was taken back", l.config.IdleLimit)
				l.Abort(gate.StopInterrupt, reason)
			}
		case <-failure:
			select {
			case <-l.ending:
				return
			case <-time.After(grace):
			}
			l.gate.handover.Lock()
			l.gate.handover.Unlock() // waits for a handover, which may lift the stop
			if !l.failed() {
				failure = l.Guard.Failed()
				continue
			}
			l.takeDown(true)
			if kind, _ := l.Guard.Stopped(); kind == gate.StopPerson {
				_, _ = l.End(true, false) // at once, whatever the test is doing; its own End reports the result
			}
			return
		}
	}
}

func (l *Loan) failed() bool { return isClosed(l.Guard.Failed()) }

// Abort stops the loan and rolls it back now. [Loan.End] then returns the result.
func (l *Loan) Abort(kind gate.StopKind, detail string) {
	if !isClosed(l.ending) {
		l.Guard.Stop(kind, detail)
	}
	_, _ = l.End(true, false)
}

// takeDown keeps what explains a failure, then cuts the clients off and closes the pages.
func (l *Loan) takeDown(failed bool) {
	l.stopPages.Do(func() {
		defer close(l.cut)
		l.Settle()
		l.noticeOtherLogin()
		reason, trace := "the test has ended", ""
		if failed || l.failed() {
			reason = "Loaner stopped this test; the cause is at the end of its output"
			base, err := l.artifactBase()
			if err == nil {
				trace, err = base+".trace.zip", l.saveScreenshot(base+".png")
			}
			if err != nil {
				l.Guard.Note("no screenshot: " + err.Error())
			}
		}
		if l.config.SaveTrace != nil {
			if err := l.config.SaveTrace(trace); err != nil {
				l.Guard.Note("no trace: " + err.Error())
			} else {
				l.outcome.Trace = trace
			}
		}
		if l.config.BeforeCut != nil {
			l.config.BeforeCut()
		}
		for _, s := range l.separates() {
			s.session.Stop(reason)
			s.Close()
		}
		l.session.Stop(reason)
	})
}

func (l *Loan) saveScreenshot(path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout.Screenshot)
	defer cancel()
	var png []byte
	var err error
	for _, session := range slices.Backward(l.sessions()) {
		if png, err = session.Screenshot(ctx); png != nil {
			break
		}
	}
	if err != nil || png == nil {
		return err
	}
	if err = os.WriteFile(path, png, 0o600); err == nil {
		l.outcome.Screenshot = path
	}
	return err
}

var unsafeInFileName = regexp.MustCompile(`[^\w.-]+`)

// artifactBase returns a path without an extension, in a folder that exists.
func (l *Loan) artifactBase() (string, error) {
	dir := cmp.Or(l.config.ArtifactDir, filepath.Join(l.lender.home, "evidence", l.config.Scope.Run))
	test := unsafeInFileName.ReplaceAllString(l.config.Scope.Test, "_")
	name := fmt.Sprintf("%.80s-%.6s", test, strings.ToLower(rand.Text()))
	return filepath.Join(dir, name), os.MkdirAll(dir, 0o700)
}

var buildDir = regexp.MustCompile(`go-build(\d+)[/\\].*\.test(\.exe)?$`)

// runID names the run. The packages of one `go test` share its build folder, and so the name.
func runID() string {
	if id := os.Getenv("LOANER_RUN"); id != "" {
		return strings.Trim(unsafeInFileName.ReplaceAllString(id, "_"), ".")
	}
	return defaultRunID()
}

var defaultRunID = sync.OnceValue(func() string {
	if match := buildDir.FindStringSubmatch(os.Args[0]); match != nil {
		return "test-" + match[1]
	}
	return fmt.Sprintf("%s-%d", time.Now().Format("20060102-150405"), os.Getpid())
})
