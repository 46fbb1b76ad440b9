package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/rows"
)

// maxSweeps bounds how often the undo starts over for rows that changed while it ran.
const maxSweeps = 3

// finish undoes a record's rows, reads them back, and removes what is no longer needed.
// first sees the entries as the first sweep sorted them.
func (u *undo) finish(ctx context.Context, keep bool, first func()) rows.Report {
	released := false
	var err error
	// What changed while another test ran may not be a reading test's.
	if u.Phase == running && (u.Test.Writes || !u.crowded) {
		released, err = u.sweeps(ctx, keep, first)
	}
	if err != nil {
		report := u.report(rows.Pending)
		report.Err = err
		return report
	}
	u.Phase = ended
	report := u.report(u.outcome())
	if err := u.tidy(ctx, u.record, released); err != nil {
		report.Err = fmt.Errorf(
			"it still has Loaner's triggers or tables, and `loaner recover` removes them: %w", err)
		_ = u.save(ctx, u.record) // otherwise the next run finds the test dead, which comes to the same
	}
	return report
}

// sweeps goes on until the log has nothing more of the test's. Removing the triggers waits for open transactions,
// so only a look at the log after that is final.
func (u *undo) sweeps(ctx context.Context, keep bool, first func()) (released bool, err error) {
	for round := 1; ; round++ {
		steps, err := u.sweep(ctx, keep)
		if err != nil {
			return false, err
		}
		if round == 1 {
			first()
		}
		wrong, err := u.readBack(ctx, steps)
		if err != nil {
			return false, err
		}
		shared, _, err := u.needed(ctx, u.record)
		if err != nil {
			return false, err
		}
		// If this fails, tidy says so.
		released = !shared && u.retryIfLocked(ctx, func() error { return u.Release(ctx) }) == nil
		late := steps != nil || u.clean()
		if late {
			if _, err := u.sort(ctx); err != nil {
				return released, err
			}
			late = len(u.ours) > 0
		}
		if late && round < maxSweeps && !keep {
			if _, err := u.install(ctx, u.Config, nil); err != nil {
				return false, err
			}
			continue
		}
		for _, e := range u.ours {
			if late && !keep {
				u.lose(e.Table, errRestless.Error())
			}
		}
		if u.Left = append(u.Left, wrong...); len(wrong) > 0 || late {
			return released, u.save(ctx, u.record)
		}
		return released, nil
	}
}

func (u *undo) outcome() rows.State {
	switch {
	case u.Kept && !u.clean():
		return rows.Kept
	case !u.clean():
		return rows.Unrestored
	case len(u.undone) > 0:
		return rows.Restored
	}
	return rows.Untouched
}

func (u *undo) report(state rows.State) rows.Report {
	report := rows.Report{ID: u.id, Test: u.Test, Host: u.Host, Started: u.Started, State: state}
	for _, s := range u.undone {
		report.Undone = append(report.Undone, u.describe(s.table.Name, span{s.want, s.found}))
	}
	for _, l := range u.Lost {
		report.Leftovers = append(report.Leftovers, rows.Row{Table: l.Table, Reason: l.Reason})
		for _, old := range l.Old {
			row := u.describe(l.Table, span{Before: stateOf(old, 1)})
			row.Change, row.Reason = rows.Updated, "this is a row as it was before a change that cannot be undone"
			report.Leftovers = append(report.Leftovers, row)
		}
	}
	for _, l := range u.Left {
		row := u.describe(l.Table, l.span)
		row.Reason, row.Conflict = l.Reason, l.Conflict
		report.Leftovers = append(report.Leftovers, row)
	}
	return report
}

func (r *record) describe(table string, s span) rows.Row {
	row := rows.Row{Table: table, Change: rows.Updated}
	before, after := s.Before.Row, s.After.Row
	if s.Before.Copies < s.After.Copies {
		row.Change, before = rows.Inserted, nil
	} else if s.Before.Copies > s.After.Copies {
		row.Change, after = rows.Deleted, nil
	}
	for i, c := range r.Shapes[table] {
		cell := rows.Cell{Column: c.Name, Key: c.Primary}
		if before != nil {
			cell.Old = before[i].Show()
		}
		if after != nil {
			cell.New = after[i].Show()
		}
		if !c.Hidden {
			row.Cells = append(row.Cells, cell)
		}
	}
	return row
}

// leftAlone describes what some of the other people's entries did. It is only for a person to read,
// so it goes by the entries alone.
func (u *undo) leftAlone(picks func(schema.Entry) bool) (listed []rows.Row) {
	for _, e := range u.theirs {
		if picks(e) && !slices.Equal(e.Old, e.New) && len(listed) < maxListed {
			listed = append(listed, u.describe(e.Table, span{stateOf(e.Old, 1), stateOf(e.New, 1)}))
		}
	}
	return listed
}
