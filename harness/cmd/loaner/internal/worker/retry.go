package worker

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/sandbox/guard"
)

var retrySuffix = regexp.MustCompile(` \(retry \d+\)$`)

// checkEarlierAttempts fails a retry whose test has left data behind since the run began. If it passed, the run would
// end well with that data still changed, and a worker that is killed cannot say so itself.
func checkEarlierAttempts(ctx context.Context, box *guard.Sandbox, test string, since time.Time) error {
	first := retrySuffix.ReplaceAllString(test, "")
	isEarlier := func(app, other string, at time.Time) bool {
		return app == box.Name && other != test && retrySuffix.ReplaceAllString(other, "") == first && !at.Before(since)
	}
	for deadline := time.Now().Add(timeout.Orphan); first != test; time.Sleep(timeout.OrphanPoll) {
		leases, err := box.Leases(ctx)
		if err != nil || ctx.Err() != nil {
			return err
		}
		running := func(l guard.HeldLease) bool { return l.Exclusive && isEarlier(l.App, l.Test, l.Since) }
		if slices.ContainsFunc(leases, running) && time.Now().Before(deadline) {
			continue
		}
		pending, err := box.Pending(ctx)
		for _, j := range pending {
			if isEarlier(j.App, j.Test, j.Started) && !j.Kept {
				return fmt.Errorf("this test is not retried, because the data of its last attempt is not restored; "+
					"`loaner recover` shows what is left, and tries again (journal %s)", j.ID)
			}
		}
		return err
	}
	return nil
}
