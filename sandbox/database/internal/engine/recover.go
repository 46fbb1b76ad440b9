package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/rows"
)

const (
	// remains is the id for tables or triggers that no test and no helper process accounts for.
	remains = rows.IDPrefix + "remains"
	// deferredSuffix ends the id of a deferred record.
	deferredSuffix = "-later"
)

// finishDead undoes what killed tests left, newest first. It returns the records that live, and reports on all others.
// What had been kept or left over before stays as it is.
func (l *link) finishDead(ctx context.Context) (live []*record, reports []rows.Report, err error) {
	for finished := map[string]bool{}; ; {
		records, err := l.records(ctx)
		if err != nil {
			return nil, reports, err
		}
		var dead *record
		var left []rows.Report
		live = nil
		for _, r := range records {
			switch alive, err := l.alive(ctx, r, records); {
			case err != nil:
				return nil, reports, err
			case alive:
				live = append(live, r)
			case finished[r.id]:
			case r.Phase == ended && !r.clean():
				u := &undo{record: r}
				left = append(left, u.report(u.outcome()))
			default:
				dead = r
			}
		}
		if dead == nil {
			return live, append(reports, left...), nil
		}
		began := dead.Phase != waiting
		report := l.finishFor(ctx, dead)
		if report.Fresh, finished[dead.id] = true, true; report.State == rows.Pending {
			return nil, reports, fmt.Errorf("cannot undo what %s left (%s): %w", dead.Test.Name, dead.id, report.Err)
		} else if began {
			reports = append(reports, report)
		}
	}
}

// finishDeferred undoes what was left for tests that have all ended.
func (l *link) finishDeferred(ctx context.Context) (reports []rows.Report) {
	for {
		records, _ := l.records(ctx) // otherwise the next test finds them
		i := slices.IndexFunc(records, func(r *record) bool {
			if r.Phase != deferred {
				return false
			}
			alive, _ := l.alive(ctx, r, records) // it asks the database nothing
			return !alive
		})
		if i < 0 {
			return reports
		}
		if reports = append(reports, l.finishFor(ctx, records[i])); reports[len(reports)-1].Err != nil {
			return reports
		}
	}
}

// deadUndo returns the undo for a test that is no longer running.
func (l *link) deadUndo(r *record) *undo {
	u := newUndo(l, r, r.seen+clock.Afterlife.Microseconds())
	u.adopts = r.Test.Writes && !r.Reopened
	return u
}

func (l *link) finishFor(ctx context.Context, r *record) rows.Report {
	u := l.deadUndo(r)
	if err := l.loadLayout(ctx, r); err != nil {
		return u.pending(err)
	}
	return u.finish(ctx, false, nil)
}

func (d *Database) Status(ctx context.Context) (status rows.Status, err error) {
	status.Jobs = map[string]string{}
	err = d.withRecords(ctx, func(l *link, records []*record) error {
		all, err := l.Tables(ctx)
		if err != nil {
			return err
		}
		for _, t := range all {
			status.Tables, status.Triggers = append(status.Tables, t.Name), status.Triggers+len(t.Triggers)
			if t.Refusal != "" {
				status.Uncapturable = append(status.Uncapturable, t.Name)
			} else if unfinished := guess.UnfinishedJobs(t.Root, columnNames(t)); unfinished != "" {
				status.Jobs[t.Root] = unfinished
			} else if guess.WorkersTable(t.Name) {
				status.Workers = append(status.Workers, t.Name)
			}
		}
		if status.Installed, err = l.Installed(ctx); err != nil {
			return err
		}
		slices.Sort(status.Installed)
		for _, r := range records {
			report, err := l.preview(ctx, r, records)
			if err != nil {
				return err
			} else if report.State != rows.Running || r.Phase == running {
				status.Tests = append(status.Tests, report)
			}
		}
		in, err := l.installation(ctx)
		helped := in != nil && in.Helper != "" && in.idle < clock.SignOfLife
		unneeded := status.Triggers > 0 || len(status.Installed) > min(1, len(records))
		if unneeded && !helped && !slices.ContainsFunc(records, (*record).unfinished) {
			status.Tests = append(status.Tests,
				rows.Report{ID: remains, Test: rows.Test{Name: "an unfinished clean-up"}, State: rows.Pending})
		}
		return err
	})
	status.Name = d.Name
	return status, err
}

// preview lists as leftovers the rows that a recovery would put back.
func (l *link) preview(ctx context.Context, r *record, all []*record) (rows.Report, error) {
	u := l.deadUndo(r)
	switch alive, err := l.alive(ctx, r, all); {
	case alive || err != nil:
		return u.report(rows.Running), err
	case r.Phase == ended && !r.clean():
		return u.report(u.outcome()), nil
	case r.Phase == ended || r.Phase == waiting || !r.Test.Writes && !r.Reopened:
		return u.report(rows.Pending), nil
	}
	var steps []*step
	err := l.loadLayout(ctx, r)
	if err == nil {
		err = u.survey(ctx)
	}
	if err == nil {
		steps, err = u.plan(ctx, false)
	}
	u.Left = u.leftovers(steps, "the test was killed")
	report := u.report(rows.Pending)
	report.Err = err
	return report, nil
}

// withTurn runs work with a test's turn taken and the records locked, in that order as a test does.
func (d *Database) withTurn(ctx context.Context, r *record, work func(context.Context, *link) error) error {
	l, err := d.link(ctx)
	if err != nil {
		return d.wrap(err)
	}
	defer l.Close()
	l.linger = false
	writer := *r
	writer.Test.Writes = true
	if err = l.takeTurn(ctx, &writer); err == nil {
		err = l.lock(ctx, recordsLock)
	}
	if err != nil {
		return d.wrap(err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clock.Undo)
	defer cancel()
	return d.wrap(work(ctx, l))
}

// withDead runs work on a record whose test is not running. For remains, it only tidies.
func (d *Database) withDead(ctx context.Context, id string, work func(context.Context, *link, []*record) error) error {
	var r *record
	err := d.withRecords(ctx, func(l *link, records []*record) error {
		// A deferred record may have gone with another's recovery.
		if r = find(records, id); r == nil && (id == remains || strings.HasSuffix(id, deferredSuffix)) {
			l.linger = false
			return l.tidy(ctx, nil)
		} else if r == nil {
			return fmt.Errorf("it has no %s; `loaner status` lists what is pending", id)
		}
		if alive, err := l.alive(ctx, r, records); alive || err != nil {
			return cmp.Or(err, fmt.Errorf("%s is still running", r.Test.Name))
		}
		return nil
	})
	if err != nil || r == nil {
		return err
	}
	return d.withTurn(ctx, r, func(ctx context.Context, l *link) error {
		records, err := l.records(ctx)
		if err != nil || find(records, id) == nil {
			return cmp.Or(err, fmt.Errorf("another run has dealt with %s meanwhile", id))
		}
		return work(ctx, l, records)
	})
}

func (d *Database) Recover(ctx context.Context, id string) (report rows.Report, err error) {
	report = rows.Report{ID: id, State: rows.Untouched}
	err = d.withDead(ctx, id, func(ctx context.Context, l *link, records []*record) error {
		r := find(records, id)
		if r.Phase == ended && len(r.Left) > 0 {
			others := slices.DeleteFunc(records, func(other *record) bool { return !other.unfinished() })
			if _, err := l.reopen(ctx, r, others); err != nil {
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
func (l *link) reopen(ctx context.Context, r *record, others []*record) ([]*schema.Table, error) {
	_, tables, err := l.install(ctx, r.Config, others)
	if err == nil {
		r.From, err = l.mark(ctx)
	}
	if err != nil {
		_ = l.tidy(ctx, nil) // the next run tries again
		return nil, err
	}
	r.Phase, r.Reopened, r.Kept, r.Writes = running, true, false, nil
	return tables, nil
}

func (d *Database) Discard(ctx context.Context, id string) error {
	return d.withDead(ctx, id, func(ctx context.Context, l *link, records []*record) error {
		r := find(records, id)
		r.Left, r.Lost = nil, nil
		return l.tidy(ctx, r)
	})
}

func (d *Database) Tidy(ctx context.Context) error {
	return d.withRecords(ctx, func(l *link, _ []*record) error {
		if in, err := l.installation(ctx); in == nil {
			return err
		}
		l.patience = clock.BriefTransaction
		return l.retryIfLocked(ctx, func() error { return l.uninstall(ctx) })
	})
}
