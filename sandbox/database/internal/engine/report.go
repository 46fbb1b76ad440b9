package engine

import (
	"context"
	"slices"

	"github.com/loaner/loaner/sandbox/rows"
)

func (u *undo) pending(err error) rows.Report {
	report := u.report(rows.Pending)
	report.Err = err
	return report
}

func (u *undo) outcome() rows.State {
	switch {
	case u.Kept && !u.clean():
		return rows.Kept
	case !u.clean():
		return rows.Unrestored
	case u.postponed:
		return rows.Deferred
	case len(u.undone) > 0:
		return rows.Restored
	}
	return rows.Untouched
}

func (u *undo) report(state rows.State) rows.Report {
	report := rows.Report{ID: u.id, Test: u.Test, Host: u.Host, Started: u.Started, State: state, Assumed: u.taken}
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

// leftAlone describes what has changed during the test and stays, where it might have been taken for the test's.
func (u *undo) leftAlone(ctx context.Context) (listed []rows.Row, err error) {
	var all histories
	for _, c := range u.log.all() {
		by := outsider
		if c.named && c.owner == outsider && c.Seq > u.reported {
			by = seen
		}
		all.add(c.table, c.Entry, by)
	}
	places := slices.DeleteFunc(all.list, func(h *history) bool { return !h.isOurs() })
	places = places[:min(len(places), maxListed)]
	now, err := u.read(ctx, places, false)
	for _, h := range places {
		s := span{After: now[h.place]}
		var clash *span
		if s.Before, clash = h.want(s.After, u.Traits().Exact); clash != nil {
			s = *clash
		}
		if !s.Before.equal(s.After) {
			listed = append(listed, u.describe(h.table.Name, s))
		}
	}
	return listed, err
}
