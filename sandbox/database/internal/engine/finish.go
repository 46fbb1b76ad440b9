package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/rows"
)

// maxSweeps bounds how often the undo starts over for rows that changed while it ran.
const maxSweeps = 3

// finish undoes a record's rows and reads them back. Unless the test goes on, it then ends the record.
// settle is nil for a test that is no longer running.
func (u *undo) finish(ctx context.Context, keep bool, settle func() error) rows.Report {
	var err error
	if u.Phase == running || u.Phase == deferred {
		err = u.sweeps(ctx, keep, settle)
	}
	var leftAlone []rows.Row
	if err == nil {
		leftAlone, err = u.leftAlone(ctx)
	}
	if err != nil {
		return u.pending(err)
	}
	report := u.report(u.outcome())
	if report.LeftAlone, report.Strays = leftAlone, u.strays; u.goesOn {
		return report
	}
	u.Phase = ended
	if err := u.tidy(ctx, u.record); err != nil {
		report.Err = fmt.Errorf(
			"it still has Loaner's triggers or tables, and `loaner recover` removes them: %w", err)
		_ = u.save(ctx, u.record) // otherwise the next run finds the test dead, which comes to the same
	} else if !strings.HasSuffix(u.id, deferredSuffix) {
		for _, later := range u.finishDeferred(ctx) {
			merge(&report, later)
		}
	}
	return report
}

// merge adds to a test's report what has gone back with its end.
func merge(report *rows.Report, later rows.Report) {
	report.Undone, report.Assumed = append(report.Undone, later.Undone...), append(report.Assumed, later.Assumed...)
	report.Err = cmp.Or(report.Err, later.Err)
	if report.State == rows.Untouched && later.State == rows.Restored {
		report.State = rows.Restored
	} else if later.State == rows.Unrestored {
		report.Err = cmp.Or(report.Err, fmt.Errorf("rows that %s left for later are not back; "+
			"see `loaner recover --preview %s`", later.Test.Name, later.ID))
	}
}

// sweeps goes on until the log has nothing more of the test's.
func (u *undo) sweeps(ctx context.Context, keep bool, settle func() error) error {
	if needed, err := u.needsSweep(ctx); err != nil || !needed {
		return err
	}
	for round := 1; ; round++ {
		if round == maxSweeps {
			u.settled = nil
		}
		steps, err := u.sweepAndConclude(ctx, keep)
		if errors.Is(err, errJobMoved) {
			if err = settle(); err == nil {
				continue
			}
		}
		if err != nil {
			return err
		}
		if u.strays == nil {
			u.strays = u.findStrays()
		}
		wrong, err := u.readBack(ctx, steps)
		if err != nil {
			return err
		}
		var late []*change
		if !keep && (steps != nil || u.clean()) {
			if late, err = u.late(ctx); err != nil {
				return err
			}
		}
		if len(late) > 0 && round < maxSweeps {
			if u.goesOn {
				u.Left = nil // their entries are still in the log
			}
			continue
		}
		for _, c := range late {
			u.lose(c.Table, errRestless.Error())
		}
		if u.Left = append(u.Left, wrong...); len(wrong)+len(late) > 0 && !u.goesOn {
			u.Phase = ended
			return u.retryIfLocked(ctx, func() error { return u.save(ctx, u.record) })
		}
		return nil
	}
}

// needsSweep spares a reading test the transaction, and the blame for a changed schema, unless a row is its own.
func (u *undo) needsSweep(ctx context.Context) (bool, error) {
	if u.Test.Writes || u.Reopened || !u.clean() {
		return true, nil
	} else if last, err := u.mark(ctx); err != nil || last <= u.From || u.Shapes == nil {
		return false, err
	}
	err := u.survey(ctx)
	if err == nil {
		_, err = u.sort(ctx)
	}
	if _, large := errors.AsType[tooLarge](err); large {
		err = nil
	}
	u.Lost = nil
	return len(u.ours) > 0, err
}

// sweepAndConclude ends the record in the undo's own transaction, so that a kill leaves either the log or the
// leftovers. While the test goes on, the entries stay in the log unless their rows are back.
func (u *undo) sweepAndConclude(ctx context.Context, keep bool) ([]*step, error) {
	var next record
	steps, err := u.sweep(ctx, keep, func(left []leftover) error {
		next = *u.record
		if next.Left = left; u.goesOn && len(left) > 0 {
			return nil
		} else if err := u.account(ctx); err != nil || u.goesOn {
			return err
		}
		next.Phase, next.Samples = ended, nil
		return u.save(ctx, &next)
	})
	if err == nil {
		u.Left, u.Samples = next.Left, next.Samples
		if steps != nil {
			u.taken = append(u.taken, u.taking...)
		}
	}
	return steps, err
}

// late returns the test's changes that the last sweep has not seen.
func (u *undo) late(ctx context.Context) ([]*change, error) {
	swept := map[int64]bool{}
	for _, c := range u.log.all() {
		swept[c.Seq] = true
	}
	log, err := u.attribute(ctx)
	return slices.DeleteFunc(slices.Clone(log.all()), func(c *change) bool {
		return swept[c.Seq] || !c.open || c.owner != seen && c.owner != assumed
	}), err
}

// findStrays returns the accepted writes that changed other people's rows, and none of the test's then or later.
func (u *undo) findStrays() []string {
	labels := []string{}
	for i, w := range u.Writes {
		end := int64(forever)
		if i+1 < len(u.Writes) {
			end = max(w.To, u.Writes[i+1].From)
		}
		ours := func(c *change) bool { return c.owner.mayBeTest() && c.open && c.Seq > w.From && c.Seq <= end }
		theirs := func(c *change) bool {
			return c.owner == outsider && c.write == w && c.Seq > u.reported && !slices.Equal(c.Old, c.New)
		}
		if u.Config.Owned != nil && w.label != "" && w.answered() && w.Status < http.StatusBadRequest &&
			slices.ContainsFunc(u.log.all(), theirs) && !slices.ContainsFunc(u.log.all(), ours) {
			labels = append(labels, w.label)
		}
	}
	return labels
}
