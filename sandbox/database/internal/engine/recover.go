package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/rows"
)

// remains is the id for tables or triggers that no record accounts for.
const remains = rows.IDPrefix + "remains"

func (d *Database) Status(ctx context.Context) (status rows.Status, err error) {
	err = d.withBooks(ctx, func(l *link, records []*record) error {
		all, err := l.Tables(ctx)
		if err != nil {
			return err
		}
		for _, t := range all {
			status.Tables, status.Triggers = append(status.Tables, t.Name), status.Triggers+len(t.Triggers)
			if t.Refusal != "" {
				status.Uncapturable = append(status.Uncapturable, t.Name)
			}
		}
		if status.Installed, err = l.Installed(ctx); err != nil {
			return err
		}
		slices.Sort(status.Installed)
		if len(records) == 0 && len(status.Installed)+status.Triggers > 0 {
			status.Tests = []rows.Report{
				{ID: remains, Test: rows.Test{Name: "an unfinished set-up"}, State: rows.Pending},
			}
		}
		for _, r := range records {
			report, err := l.preview(ctx, r)
			if err != nil {
				return err
			}
			status.Tests = append(status.Tests, report)
		}
		return nil
	})
	status.Name = d.Name
	return status, err
}

// preview lists as leftovers the rows that a recovery would put back.
func (l *link) preview(ctx context.Context, r *record) (rows.Report, error) {
	u := l.deadUndo(r)
	switch alive, err := l.alive(ctx, r); {
	case alive || err != nil:
		return u.report(rows.Running), err
	case r.Phase == ended && !r.clean():
		return u.report(u.outcome()), nil
	case r.Phase != running || !r.Test.Writes && r.crowded:
		return u.report(rows.Pending), nil
	}
	var steps []*step
	err := u.survey(ctx)
	if err == nil {
		steps, err = u.plan(ctx, false)
	}
	u.Left = u.leftovers(steps, "the test was killed")
	report := u.report(rows.Pending)
	report.Err = err
	return report, nil
}

// claim runs work on a record whose test is not running, with its turn taken and the books locked.
// The record is nil for remains.
func (d *Database) claim(ctx context.Context, id string, work func(*link, *record) error) error {
	return d.withBooks(ctx, func(l *link, records []*record) error {
		r := find(records, id)
		if id == remains {
			return work(l, nil)
		} else if r == nil {
			return fmt.Errorf("it has no %s; `loaner status` lists what is pending", id)
		}
		if alive, err := l.alive(ctx, r); alive || err != nil {
			return cmp.Or(err, fmt.Errorf("%s is still running", r.Test.Name))
		}
		// A test takes its turn before the books, so waiting the other way round could deadlock.
		test := r.Test
		test.Writes = true
		err := l.unlock(ctx, booksLock)
		for _, name := range []string{turnLock(r.Config, test), booksLock} {
			err = cmp.Or(err, l.lock(ctx, name))
		}
		if err == nil {
			records, err = l.records(ctx)
		}
		if r = find(records, id); err != nil || r == nil {
			return cmp.Or(err, fmt.Errorf("another run has dealt with %s meanwhile", id))
		}
		return work(l, r)
	})
}

func (d *Database) Recover(ctx context.Context, id string) (report rows.Report, err error) {
	report = rows.Report{ID: id, State: rows.Untouched}
	err = d.claim(ctx, id, func(l *link, r *record) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTimeout)
		defer cancel()
		if r == nil {
			return l.tidy(ctx, nil, false)
		}
		if r.Phase == ended && len(r.Left) > 0 {
			if err := l.reopen(ctx, r); err != nil {
				return err
			}
		}
		report = l.finishFor(ctx, r)
		return nil
	})
	report.Err = d.wrap(report.Err)
	return report, err
}

// reopen installs the triggers again for the undo of stored rows, which must see what else it changes.
func (l *link) reopen(ctx context.Context, r *record) error {
	err := l.prepare(ctx)
	if err == nil {
		_, err = l.install(ctx, r.Config, nil)
	}
	if err == nil {
		r.From, err = l.mark(ctx)
	}
	if err != nil {
		_ = l.tidy(ctx, r, false) // the next run tries again
		return err
	}
	r.Phase, r.Reopened, r.Kept, r.crowded = running, true, false, false
	return l.retryIfLocked(ctx, func() error {
		return l.statement(ctx, "UPDATE tests SET crowded = 1 WHERE id <> ?", r.id)
	})
}

func (d *Database) Discard(ctx context.Context, id string) error {
	return d.claim(ctx, id, func(l *link, r *record) error {
		if r != nil {
			r.Left, r.Lost = nil, nil
		}
		return l.tidy(ctx, r, false)
	})
}
