package loan

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/rows"
)

// Lasting names a loan whose data may be left in place until a process of this machine ends.
// The name is stored with the data, so that a later run can undo what a killed one has left.
func Lasting(test string, pid int) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s (for process %d on %s)", test, pid, host)
}

var lasting = regexp.MustCompile(` \(for process (\d+) on .*\)$`)

// Orphaned reports whether test has a name from [Lasting], and its process is gone or is the one that is ending.
func Orphaned(test string, ending int) bool {
	match := lasting.FindStringSubmatch(test)
	if match == nil {
		return false
	}
	pid, _ := strconv.Atoi(match[1])
	return match[0] == Lasting("", pid) && (pid == ending || !Runs(pid))
}

// Runs reports whether a process of this machine has not ended.
func Runs(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // it only frees a handle
	return runtime.GOOS == "windows" || !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}

// Leave ends the loan like End, but its data stays for [Lender.UndoLeft], and other tests may run meanwhile.
func (l *Loan) Leave() (*sandbox.Evidence, error) {
	l.outcome.Keep = true
	return l.End(false, false)
}

// UndoLeft undoes the data that the chosen loans have left, the newest first. It waits so long for a running test.
func (d *Lender) UndoLeft(ctx context.Context, wait time.Duration, chosen func(test string) bool) error {
	pending, err := d.Sandbox.Pending(ctx)
	slices.SortStableFunc(pending, func(a, b guard.PendingJournal) int { return b.Started.Compare(a.Started) })
	for _, left := range pending {
		switch {
		case left.App != d.Sandbox.Name:
		case left.Problem != "" && strings.HasPrefix(left.ID, rows.IDPrefix):
			err = errors.Join(err, errors.New(left.Problem))
		case left.Kept && chosen(left.Test):
			if undoErr := d.undo(ctx, left, wait); undoErr != nil {
				err = errors.Join(err, fmt.Errorf("the data of %s is not restored: %w", left.Test, undoErr))
			}
		}
	}
	return err
}

func (d *Lender) undo(ctx context.Context, left guard.PendingJournal, wait time.Duration) error {
	var via guard.Browser = onDemand{d, left.Account}
	if d.Sandbox.Private() { // rows and files need no login, but their turn
		scope := guard.Scope{Test: "the undo of " + left.Test, Level: guard.ControlledWrite, Wait: wait}
		lease, err := d.Sandbox.Lease(ctx, []string{left.Account}, scope)
		if err != nil {
			return err
		}
		defer lease.Release()
	} else {
		browser, _, err := d.Browser(ctx, left.Account)
		if err != nil {
			return err
		}
		defer launched.giveBack(browser)
		via = d.Reach(browser)
	}
	evidence, err := d.Sandbox.Recover(ctx, left.ID, via)
	if evidence == nil {
		pending, listErr := d.Sandbox.Pending(ctx)
		if listErr == nil && !slices.ContainsFunc(pending, func(j guard.PendingJournal) bool { return j.ID == left.ID }) {
			return nil // another process has undone it
		}
	} else if err == nil && report.Unrestored(evidence) {
		err = errors.New("see `loaner recover --preview`")
	}
	return err
}

// onDemand reaches the app through a browser that is found only when a request needs it.
type onDemand struct {
	lender  *Lender
	account string
}

func (o onDemand) RoundTrip(r *http.Request) (*http.Response, error) {
	browser, _, err := o.lender.Browser(r.Context(), o.account)
	if err != nil {
		return nil, err
	}
	defer launched.giveBack(browser)
	return o.lender.Reach(browser).RoundTrip(r)
}
