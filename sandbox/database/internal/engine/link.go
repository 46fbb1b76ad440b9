package engine

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/rows"
)

// booksLock is held while triggers or records change, and during an undo.
const booksLock = "books"

// patience is how long Loaner keeps trying while the application's transactions are in its way.
var patience = 30 * time.Second

// link is one connection, and the locks that it holds.
type link struct {
	schema.Dialect
	held map[string]bool
}

// turnLock names the lock that keeps out the writing tests whose rows could be this one's. A reading test has none.
func turnLock(config rows.Config, test rows.Test) string {
	forAll := func(condition string) bool { return !accountMark.MatchString(condition) }
	switch {
	case !test.Writes:
		return ""
	case config.Owned == nil || slices.ContainsFunc(slices.Collect(maps.Values(config.Owned)), forAll):
		return "writer"
	}
	digest := sha256.Sum256([]byte(strings.ToLower(test.Account)))
	return fmt.Sprintf("account-%x", digest[:8])
}

// lock waits for a lock until the context ends.
func (l *link) lock(ctx context.Context, name string) error {
	for pause := time.Millisecond; name != "" && !l.held[name]; pause = min(2*pause, 25*time.Millisecond) {
		// A query that is cancelled would end the connection.
		taken, err := l.TryLock(context.WithoutCancel(ctx), name)
		if l.held[name] = taken; err != nil || taken {
			return err
		}
		if err := sleep(ctx, pause); err != nil {
			return l.busy(ctx, err)
		}
	}
	return nil
}

// busy names the writing tests that are on the books.
func (l *link) busy(ctx context.Context, cause error) error {
	records, _ := l.records(context.WithoutCancel(ctx)) // the names are only a help
	holder := "another test"
	records = slices.DeleteFunc(records, func(r *record) bool { return r.Phase == ended || !r.Test.Writes })
	if len(records) > 0 {
		holder = schema.Join(records, " and ", func(r *record) string { return r.Test.Name + " on " + r.Host })
	}
	return fmt.Errorf("%s still holds the database; `loaner status` shows what is running: %w", holder, cause)
}

func (l *link) unlock(ctx context.Context, name string) error {
	delete(l.held, name)
	return l.Unlock(ctx, name)
}

// retryIfLocked repeats work that failed only because something else held a lock. Such work has changed nothing,
// or can be taken up where it stopped.
func (l *link) retryIfLocked(ctx context.Context, work func() error) error {
	deadline := time.Now().Add(patience)
	for {
		err := work()
		if !l.Busy(err) {
			return err
		} else if time.Now().After(deadline) || sleep(ctx, 50*time.Millisecond) != nil {
			return fmt.Errorf("%w; end the transaction that has been holding it", err)
		}
	}
}

// transaction commits if work succeeds and says so, and otherwise rolls back.
func (l *link) transaction(ctx context.Context, undoer string, work func() (commit bool, err error)) error {
	return l.retryIfLocked(ctx, func() error {
		commit, err := false, l.Begin(ctx, undoer)
		if err == nil {
			commit, err = work()
		}
		if commit && err == nil {
			if err = l.Exec(ctx, "COMMIT"); err == nil {
				return nil
			}
		}
		if rollback := l.Exec(context.WithoutCancel(ctx), "ROLLBACK"); err == nil {
			return rollback
		}
		return err
	})
}

func (l *link) number(ctx context.Context, query string, args ...any) (n int64, err error) {
	err = l.Each(ctx, query, args, func(row *sql.Rows) error { return row.Scan(&n) })
	return n, err
}

// mark returns the number of the log's newest entry.
func (l *link) mark(ctx context.Context) (int64, error) {
	return l.number(ctx, "SELECT coalesce(max(seq), 0) FROM "+l.Own(schema.LogTable))
}

// install puts triggers on the tables that are not kept, and returns those tables.
func (l *link) install(
	ctx context.Context, config rows.Config, all []*schema.Table,
) (captured []*schema.Table, err error) {
	err = l.retryIfLocked(ctx, func() (err error) {
		if all == nil {
			if all, err = l.Tables(ctx); err != nil {
				return err
			}
		}
		captured = slices.DeleteFunc(slices.Clone(all), func(t *schema.Table) bool {
			return t.In(config.Keep) || t.Refusal != ""
		})
		err, all = l.Capture(ctx, all, captured), nil // another try starts from what this one has made
		return err
	})
	return captured, err
}

// check returns all that keeps the tables from being captured as config says.
func (l *link) check(ctx context.Context, config rows.Config, all []*schema.Table) error {
	var errs []error
	if len(all) == 0 {
		errs = append(errs, errors.New("it has no tables; is it the application's?"))
	}
	errs = append(errs, l.refusals(ctx, all, config.Keep)...)
	for _, name := range slices.Sorted(maps.Keys(config.Owned)) {
		i := slices.IndexFunc(all, func(t *schema.Table) bool { return t.Name == name || t.Root == name })
		if i < 0 {
			errs = append(errs, fmt.Errorf("database.owned names the table %s, which does not exist", name))
		} else if all[i].In(config.Keep) {
			errs = append(errs,
				fmt.Errorf("table %s is in both database.owned and database.keep; take it out of one", name))
		} else if err := l.tryCondition(ctx, all[i], config.Owned[name]); err != nil {
			errs = append(errs, fmt.Errorf("database.owned.%s is not a condition on its rows: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
