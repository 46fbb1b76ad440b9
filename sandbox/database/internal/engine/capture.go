package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/rows"
)

// A running test says so every heartbeat. What changes later than afterlife after the last time is not a dead test's.
const (
	heartbeat = 10 * time.Second
	afterlife = 3 * heartbeat
)

// queryTimeout bounds the small queries of a running test.
const queryTimeout = 30 * time.Second

// capture is a running test.
type capture struct {
	database *Database
	stop     chan struct{}

	mu     sync.Mutex // guards the connection too
	link   *link      // nil once the test has ended
	record *record
	writes []*write
}

// write is a request, and the entries of the log between its leaving and its answer.
type write struct {
	label    string
	kind     string // with the tables that had changed at the answer
	from, to int64
	status   int
	answered time.Time
}

func (w *write) covers(e schema.Entry) bool { return e.Seq > w.from && e.Seq <= w.to }

func (c *capture) beat() {
	for {
		select {
		case <-c.stop:
			return
		case <-time.After(heartbeat):
		}
		// A connection that is lost shows at the next write, or at the end.
		_ = c.use(context.Background(), func(ctx context.Context) error {
			return c.link.statement(ctx, "UPDATE tests SET seen = "+c.link.Traits().Now+" WHERE id = ?", c.record.id)
		})
	}
}

// use does not pass on the end of its context, since a cancelled query would end the connection and its locks.
func (c *capture) use(ctx context.Context, work func(context.Context) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		return errors.New("the capture has ended")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
	defer cancel()
	return work(ctx)
}

func (c *capture) Sending(ctx context.Context, label, kind string) (func(status int), error) {
	w := &write{label: label, kind: kind, to: forever}
	if err := c.use(ctx, func(ctx context.Context) (err error) {
		if w.from, err = c.link.mark(ctx); err == nil {
			c.writes = append(c.writes, w)
		}
		return err
	}); err != nil {
		return nil, c.database.wrap(err)
	}
	return func(status int) {
		// Without this, the write counts as unanswered.
		_ = c.use(ctx, func(ctx context.Context) error { return c.answer(ctx, w, status) })
	}, nil
}

func (c *capture) answer(ctx context.Context, w *write, status int) error {
	to, tables := w.from, ""
	query := fmt.Sprintf("SELECT tbl, max(seq) FROM %s WHERE seq > %d GROUP BY tbl ORDER BY tbl",
		c.link.Own(schema.LogTable), w.from)
	err := c.link.Each(ctx, query, nil, func(row *sql.Rows) error {
		var table string
		var last int64
		err := row.Scan(&table, &last)
		to, tables = max(to, last), tables+" "+table
		return err
	})
	if err == nil && status != 0 {
		w.to, w.kind, w.status, w.answered = to, w.kind+tables, status, time.Now()
	}
	return err
}

func (c *capture) Touched(ctx context.Context, change rows.Change, value string) (found bool, err error) {
	holds := func(v schema.Value) bool { return v != schema.Null && v.Content() == value }
	err = c.use(ctx, func(ctx context.Context) error {
		return c.link.Entries(ctx, fmt.Sprint("seq > ", c.record.From), func(e schema.Entry) error {
			for i, column := range c.record.Shapes[e.Table] {
				if change == rows.Inserted && e.Old == nil && i < len(e.New) {
					found = found || column.Primary && holds(e.New[i])
				} else if change == rows.Updated && e.New != nil && i < len(e.Old) {
					found = found || holds(e.Old[i])
				}
			}
			return nil
		})
	})
	return found, c.database.wrap(err)
}

func (c *capture) End(ctx context.Context, how rows.Ending) (report rows.Report) {
	close(c.stop)
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() {
		c.link.Close()
		c.link, report.Err = nil, c.database.wrap(report.Err)
	}()
	u := &undo{record: c.record, until: forever}
	r, err := c.resume(ctx, how.Settle)
	if err != nil {
		report = u.report(rows.Pending)
		report.Err = err
		return report
	}
	if u.link = c.link; r == nil || r.Phase != running {
		u.lose("", "the capture was taken out of the database during the test, by a reset or by a run that found "+
			"this one's connection gone; reseed the database")
		report = u.report(rows.Unrestored)
		report.Err = c.link.tidy(ctx, nil, false)
		return report
	}
	u.record = r
	var leftAlone []rows.Row
	var strays []string
	report = u.finish(ctx, how.Keep, func() {
		strays = c.strays(u)
		leftAlone = u.leftAlone(func(e schema.Entry) bool {
			return slices.ContainsFunc(c.writes, func(w *write) bool { return w.covers(e) })
		})
		c.learn(u.ours)
	})
	report.LeftAlone, report.Strays = leftAlone, strays
	return report
}

// resume waits for late writes, locks the books, and returns the record as they have it.
// A restart of the database ends the connection and not the triggers, so a new connection can go on.
func (c *capture) resume(ctx context.Context, settle time.Duration) (*record, error) {
	if c.settle(ctx, settle) != nil {
		l, err := c.database.link(ctx)
		if err != nil {
			return nil, err
		}
		c.link.Close()
		c.link = l
		if err := l.lock(ctx, turnLock(c.record.Config, c.record.Test)); err != nil {
			return nil, err
		}
	}
	if err := c.link.lock(ctx, booksLock); err != nil {
		return nil, err
	}
	records, err := c.link.records(ctx)
	return find(records, c.record.id), err
}

func find(records []*record, id string) *record {
	if i := slices.IndexFunc(records, func(r *record) bool { return r.id == id }); i >= 0 {
		return records[i]
	}
	return nil
}

// strays returns the accepted writes that changed other people's rows, and none of the test's then or later.
func (c *capture) strays(u *undo) (labels []string) {
	for i, w := range c.writes {
		end := int64(forever)
		if i+1 < len(c.writes) {
			end = max(w.to, c.writes[i+1].from)
		}
		ours := func(e schema.Entry) bool { return e.Undoer == "" && e.Seq > w.from && e.Seq <= end }
		theirs := func(e schema.Entry) bool { return w.covers(e) && !slices.Equal(e.Old, e.New) }
		accepted := w.status > 0 && w.status < 400
		if accepted && slices.ContainsFunc(u.theirs, theirs) && !slices.ContainsFunc(u.ours, ours) {
			labels = append(labels, w.label)
		}
	}
	return labels
}
