// Package engine undoes a test's changes in a database, whatever its dialect.
//
// Triggers write each changed row to a log, in the application's own transaction. When the test ends, the log says
// what each row was; the rows are put back in one transaction, and read again for the judge. All that this needs is
// in the database, so any later run can finish for a test that was killed.
package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/rows"
)

// Server is a database that can be connected to, and what this process has learnt about its application.
type Server struct {
	// Name stands for it in errors, and Secrets never appear in them.
	Name    string
	Secrets []string
	Connect func(context.Context) (schema.Dialect, error)

	prompt sync.Map // by the kind of write: whether its rows are all there when it is answered

	mu       sync.Mutex
	prepared bool
	finished []rows.Report // by Prepare
}

// Database is a Server under one policy. It implements rows.Database.
type Database struct {
	*Server
	Config rows.Config
}

// workTimeout bounds the start of a capture, which the end of the wait for other tests must not cut short.
const workTimeout = 5 * time.Minute

func (d *Database) wrap(err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, secret := range d.Secrets {
		text = strings.ReplaceAll(text, secret, "[masked]")
	}
	return fmt.Errorf("the database %s: %s", d.Name, text)
}

func (d *Database) link(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	dialect, err := d.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot connect; check database.url: %w", err)
	}
	return &link{dialect, map[string]bool{}}, nil
}

// withBooks runs work on a new connection, with the books locked.
func (d *Database) withBooks(ctx context.Context, work func(*link, []*record) error) error {
	l, err := d.link(ctx)
	if err != nil {
		return d.wrap(err)
	}
	defer l.Close()
	if err := l.lock(ctx, booksLock); err != nil {
		return d.wrap(err)
	}
	records, err := l.records(ctx)
	if err == nil {
		err = work(l, records)
	}
	return d.wrap(err)
}

func (d *Database) Prepare(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.prepared {
		return nil
	}
	return d.withBooks(ctx, func(l *link, _ []*record) error {
		_, reports, err := l.finishDead(context.WithoutCancel(ctx))
		d.prepared, d.finished = err == nil, slices.DeleteFunc(reports, func(r rows.Report) bool { return !r.Fresh })
		return err
	})
}

// withFinished adds what Prepare has done to the reports of earlier tests, in place of the older news of them.
func (d *Database) withFinished(earlier []rows.Report) []rows.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, fresh := range d.finished {
		earlier = append(slices.DeleteFunc(earlier, func(r rows.Report) bool { return r.ID == fresh.ID }), fresh)
	}
	d.finished = nil
	return earlier
}

func (d *Database) Begin(ctx context.Context, test rows.Test) (rows.Capture, []rows.Report, error) {
	work, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTimeout)
	defer cancel()
	l, err := d.link(work)
	if err != nil {
		return nil, nil, d.wrap(err)
	}
	r := newRecord(d.Config, test)
	var earlier []rows.Report
	var others []*record
	if err = l.lock(ctx, turnLock(d.Config, test)); err == nil {
		err = l.lock(work, booksLock)
	}
	if err == nil {
		others, earlier, err = l.finishDead(work)
		earlier = d.withFinished(earlier)
	}
	if err != nil || !test.Writes && d.Config.Owned != nil {
		l.Close()
		return nil, earlier, d.wrap(err)
	}
	if err = l.start(work, r, others); err == nil {
		err = l.unlock(work, booksLock)
	}
	if err != nil {
		_ = l.tidy(work, r, false) // the next run tries again
		l.Close()
		return nil, earlier, d.wrap(err)
	}
	c := &capture{database: d, link: l, record: r, stop: make(chan struct{})}
	go c.beat()
	return c, earlier, nil
}

// finishDead undoes what killed tests left, newest first. It returns the running tests, and reports on all others.
// What had been kept or left over before stays as it is.
func (l *link) finishDead(ctx context.Context) (live []*record, reports []rows.Report, err error) {
	records, err := l.records(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range slices.Backward(records) {
		switch alive, err := l.alive(ctx, r); {
		case err != nil:
			return nil, reports, err
		case alive:
			live = append(live, r)
		case r.Phase == ended && !r.clean():
			u := &undo{record: r}
			reports = append(reports, u.report(u.outcome()))
		default:
			report := l.finishFor(ctx, r)
			if report.Fresh = true; report.State == rows.Pending {
				return nil, reports, fmt.Errorf("cannot undo what %s left (%s): %w", r.Test.Name, r.id, report.Err)
			}
			reports = append(reports, report)
		}
	}
	return live, reports, nil
}

// deadUndo returns the undo for a test that is no longer running.
func (l *link) deadUndo(r *record) *undo {
	return &undo{link: l, record: r, until: r.seen + int64(afterlife.Seconds()), owned: map[place]bool{}}
}

func (l *link) finishFor(ctx context.Context, r *record) rows.Report {
	u := l.deadUndo(r)
	var leftAlone []rows.Row
	report := u.finish(ctx, false, func() {
		leftAlone = u.leftAlone(func(e schema.Entry) bool { return e.Time > u.until && r.Config.Owned == nil })
	})
	report.LeftAlone = leftAlone
	return report
}

// start enters a test in the books before it installs anything, so that a kill leaves nothing unaccounted for.
func (l *link) start(ctx context.Context, r *record, others []*record) error {
	for _, other := range others {
		if (other.Config.Owned == nil) != (r.Config.Owned == nil) {
			return fmt.Errorf("one of this policy and that of %s, which is running, says private and the other owned; "+
				"make them agree", other.Test.Name)
		}
	}
	all, err := l.Tables(ctx)
	if err == nil {
		err = l.check(ctx, r.Config, all)
	}
	if err != nil {
		return err
	}
	if len(others) == 0 && slices.ContainsFunc(all, func(t *schema.Table) bool { return len(t.Triggers) > 0 }) {
		if err, all = l.tidy(ctx, nil, false), nil; err != nil { // they may be older than the tables' columns
			return err
		}
	}
	if err := l.prepare(ctx); err != nil {
		return err
	}
	if err := l.lock(ctx, r.id); err != nil {
		return err
	}
	if err := l.enter(ctx, r, len(others) > 0); err != nil {
		return err
	}
	captured, err := l.install(ctx, r.Config, all)
	if err != nil {
		return err
	}
	r.Shapes = map[string][]schema.Column{}
	for _, t := range captured {
		r.Shapes[t.Name] = t.Columns
	}
	if r.From, err = l.mark(ctx); err == nil && l.Traits().Truncations != "" {
		r.Witnesses, err = l.witnesses(ctx, captured)
	}
	if err != nil {
		return err
	}
	r.Phase = running
	return l.retryIfLocked(ctx, func() error { return l.save(ctx, r) })
}

func (l *link) prepare(ctx context.Context) error {
	if err := l.retryIfLocked(ctx, func() error { return l.Prepare(ctx) }); err != nil {
		return fmt.Errorf("cannot make Loaner's two tables, which takes the rights to create and drop them: %w", err)
	}
	return nil
}

func (d *Database) Check(ctx context.Context) error {
	return d.withBooks(ctx, func(l *link, _ []*record) error {
		all, err := l.Tables(ctx)
		if err != nil {
			return err
		}
		return l.check(ctx, d.Config, all)
	})
}
