package engine

import (
	"context"

	"github.com/loaner/loaner/sandbox/rows"
)

func (c *capture) Mark(ctx context.Context) (mark rows.Mark, err error) {
	err = c.use(ctx, func(ctx context.Context) error {
		if err := c.settle(ctx, 0); err != nil {
			return err
		}
		seq, err := c.link.mark(ctx)
		mark = rows.Mark(seq)
		return err
	})
	return mark, c.database.wrap(err)
}

func (c *capture) RollBack(ctx context.Context, to rows.Mark) rows.Report {
	since := *c.record
	since.From = max(since.From, int64(to))
	u := &undo{record: &since, until: forever, owned: map[place]bool{}}
	if err := c.use(ctx, func(ctx context.Context) error {
		if _, err := c.resume(ctx, 0); err != nil {
			return err
		}
		u.link = c.link
		defer func() { _ = u.unlock(ctx, booksLock) }() // it ends with the connection
		return u.rollBack(ctx)
	}); err != nil {
		report := u.report(rows.Pending)
		report.Err = c.database.wrap(err)
		return report
	}
	return u.report(u.outcome())
}

// rollBack leaves the entries in the log unless all rows are back, so that the capture's end finds them.
func (u *undo) rollBack(ctx context.Context) error {
	if err := u.survey(ctx); err != nil {
		return err
	}
	var steps []*step
	if err := u.transaction(ctx, u.id, func() (commit bool, err error) {
		if steps, err = u.passes(ctx); err == nil && len(u.leftovers(steps, "")) == 0 {
			err = u.markDone(ctx, u.ours)
		}
		return true, err
	}); err != nil {
		return err
	}
	left := u.leftovers(steps, "")
	wrong, err := u.readBack(ctx, steps)
	u.Left = append(left, wrong...)
	return err
}
