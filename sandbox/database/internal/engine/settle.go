package engine

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// How long after a write its rows are waited for: usually, and when its answer leaves the outcome open.
// Rows that keep coming prolong the wait by at most maxDelay.
const (
	usualWait    = 500 * time.Millisecond
	doubtfulWait = 2 * time.Second
	maxDelay     = 5 * time.Second
)

// wait is zero for a kind of write that this process has watched before, and that left nothing for later.
func (c *capture) wait(w *write) time.Duration {
	if w.status == 0 || w.status == http.StatusAccepted || w.status >= 500 {
		return doubtfulWait
	}
	if prompt, _ := c.database.prompt.Load(w.kind); prompt == true {
		return 0
	}
	return usualWait
}

// settle waits until late writes are unlikely. quiet, if not zero, replaces Loaner's own judgement.
func (c *capture) settle(ctx context.Context, quiet time.Duration) error {
	last, deadline := c.record.From, time.Now()
	if len(c.writes) == 0 && c.record.Test.Writes {
		deadline = deadline.Add(quiet)
	}
	for _, w := range c.writes {
		since := time.Now()
		if w.status != 0 {
			last, since = max(last, w.to), w.answered
		}
		deadline = later(deadline, since.Add(cmp.Or(quiet, c.wait(w))))
	}
	for limit := deadline.Add(maxDelay); ; {
		mark, err := c.link.mark(ctx)
		if err != nil {
			return err
		}
		// In a shared database the log never rests, and a crowded reader has nothing to wait for.
		if mark > last && c.record.Config.Owned == nil && (c.record.Test.Writes || !c.isCrowded(ctx)) {
			last, deadline = mark, later(deadline, time.Now().Add(cmp.Or(quiet, usualWait)))
		}
		left := min(time.Until(deadline), time.Until(limit))
		if left <= 0 {
			return nil
		} else if err := sleep(ctx, min(left, 50*time.Millisecond)); err != nil {
			return err
		}
	}
}

func (c *capture) isCrowded(ctx context.Context) bool {
	records, _ := c.link.records(ctx) // the caller's next query meets the same error
	r := find(records, c.record.id)
	return r != nil && r.crowded
}

// learn remembers whether the last write's rows were all there at its answer. One late row counts for good.
func (c *capture) learn(ours []schema.Entry) {
	if len(c.writes) == 0 {
		return
	}
	w := c.writes[len(c.writes)-1]
	late := slices.ContainsFunc(ours, func(e schema.Entry) bool { return e.Undoer == "" && e.Seq > w.to })
	if late {
		c.database.prompt.Store(w.kind, false)
	} else if slices.ContainsFunc(ours, w.covers) {
		c.database.prompt.LoadOrStore(w.kind, true)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
