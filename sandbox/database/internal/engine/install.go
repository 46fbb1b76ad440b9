package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/rows"
)

// installationID is the line in the table of records that describes the log and the triggers, which all tests share.
const installationID = "capture"

type installation struct {
	// idle is the time since a test last ended.
	idle time.Duration

	ID string `json:"id"`
	// Digest stands for the tables that the triggers were made for. Complete says that all of them are there.
	Digest   string `json:"digest"`
	Complete bool   `json:"complete"`
	// Helper names the process that is to remove it.
	Helper string `json:"helper,omitempty"`
}

// installation returns nil unless both of Loaner's tables are there, in this version.
func (l *link) installation(ctx context.Context) (found *installation, err error) {
	if tables, err := l.Installed(ctx); err != nil || len(tables) < 2 {
		return nil, err
	}
	query := fmt.Sprintf("SELECT %s - seen, body FROM %s WHERE id = '%s'",
		l.Traits().Now, l.Own(schema.TestsTable), installationID)
	err = l.Each(ctx, query, nil, func(row *sql.Rows) error {
		var idle int64
		var body []byte
		if err := row.Scan(&idle, &body); err != nil {
			return err
		}
		found = &installation{idle: elapsed(0, idle)}
		return json.Unmarshal(body, found)
	})
	return found, err
}

func (l *link) saveInstallation(ctx context.Context, in *installation) error {
	return l.briefly(ctx, func() error { return l.put(ctx, installationID, false, in) })
}

// catalog is the application's tables as a process has last read them. Nothing changes them.
type catalog struct {
	fingerprint string
	read        time.Time
	tables      []*schema.Table
}

// Tables reads the schema only if it has changed, since that takes longer than a test where there are many tables.
func (l *link) Tables(ctx context.Context) ([]*schema.Table, error) {
	fingerprint, err := l.Fingerprint(ctx)
	if err != nil {
		return nil, err
	}
	if c := l.database.catalog.Load(); c != nil && c.fingerprint == fingerprint && time.Since(c.read) < clock.CatalogAge {
		return c.tables, nil
	}
	tables, err := l.Dialect.Tables(ctx)
	if err == nil {
		l.database.catalog.Store(&catalog{fingerprint, time.Now(), tables})
	}
	return tables, err
}

func captured(all []*schema.Table, config rows.Config) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(all), func(t *schema.Table) bool {
		return t.In(config.Keep) || t.Refusal != ""
	})
}

// digest stands for all that the triggers' text depends on.
func digest(all []*schema.Table, config rows.Config) string {
	sum := sha256.New()
	for _, t := range all {
		fmt.Fprintln(sum, t.Name, t.In(config.Keep), t.Refusal, t.Columns, t.Key, t.Unique, t.Hooks)
		for _, key := range t.Foreign {
			fmt.Fprintln(sum, key.Parent.Name, key.Columns, key.Referred, key.OnDelete, key.OnUpdate)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// install sees to it that the tables that are not kept have triggers, and returns those tables. Where an earlier test
// has left them and the schema is the same, it changes nothing. others are the tests that use the capture.
func (l *link) install(
	ctx context.Context, config rows.Config, others []*record,
) (*installation, []*schema.Table, error) {
	all, err := l.Tables(ctx)
	if err != nil {
		return nil, nil, err
	}
	in, err := l.installation(ctx)
	if err != nil {
		return nil, nil, err
	}
	tables, wanted := captured(all, config), digest(all, config)
	lacking := slices.ContainsFunc(tables, func(t *schema.Table) bool { return !t.Captured })
	if in != nil && in.Complete && in.Digest == wanted && !lacking {
		return in, tables, nil
	}
	if in, err = l.renew(ctx, in, all, wanted, others); err != nil {
		return nil, nil, err
	}
	if err := l.retryIfLocked(ctx, func() (err error) {
		if all, err = l.Dialect.Tables(ctx); err != nil { // another try starts from what this one has made
			return err
		}
		tables = captured(all, config)
		return l.Capture(ctx, all, tables)
	}); err != nil {
		return nil, nil, err
	}
	in.Complete = true
	return in, tables, l.saveInstallation(ctx, in)
}

// renew takes out what does not fit the schema, and stores an incomplete installation, so that a kill leaves nothing
// unaccounted for.
func (l *link) renew(
	ctx context.Context, in *installation, all []*schema.Table, wanted string, others []*record,
) (*installation, error) {
	if i := slices.IndexFunc(others, func(r *record) bool { return r.version < version }); i >= 0 {
		return nil, fmt.Errorf("%s is running with an older Loaner; upgrade that one, or wait", others[i].Test.Name)
	}
	alone := !slices.ContainsFunc(others, func(r *record) bool { return r.Phase != waiting })
	stale := in == nil || alone && in.Digest != wanted && !l.Traits().Adapts
	if in != nil {
		if in.Complete = false; stale {
			in.Digest = ""
		}
		if err := l.saveInstallation(ctx, in); err != nil {
			return nil, err
		}
	}
	if stale && slices.ContainsFunc(all, func(t *schema.Table) bool { return len(t.Triggers) > 0 }) {
		if err := l.retryIfLocked(ctx, func() error { return l.Release(ctx) }); err != nil {
			return nil, err
		}
	}
	if in == nil {
		in = &installation{ID: rand.Text()}
		if err := l.retryIfLocked(ctx, func() error {
			tables, err := l.Installed(ctx)
			if err == nil && slices.Contains(tables, schema.LogTable) {
				err = l.Drop(ctx, false)
			}
			return cmp.Or(err, l.Prepare(ctx))
		}); err != nil {
			return nil, fmt.Errorf("cannot make Loaner's two tables, which takes the rights to create and drop them: %w", err)
		}
	}
	if stale || l.Traits().Adapts {
		in.Digest = wanted
	}
	return in, l.saveInstallation(ctx, in)
}

// tidy takes r, which may be nil, off the records if nothing is left of it. What no test needs it then removes, or
// leaves to the helper process.
func (l *link) tidy(ctx context.Context, r *record) error {
	in, err := l.installation(ctx)
	if err != nil {
		return err
	}
	stays := false
	if l.linger && in != nil {
		in.Helper, stays = l.database.wakeHelper()
	}
	records, err := l.records(ctx)
	if err != nil {
		return err
	}
	gone := r != nil && r.clean() && find(records, r.id) != nil
	if gone || stays {
		if err := l.briefly(ctx, func() error {
			var errs [2]error
			if gone {
				errs[0] = l.remove(ctx, r.id)
			}
			if stays {
				errs[1] = l.put(ctx, installationID, false, in)
			}
			return cmp.Or(errs[:]...)
		}); err != nil || stays {
			return err
		}
	}
	return l.retryIfLocked(ctx, func() error { return l.uninstall(ctx) })
}

// uninstall removes all but the old values of leftovers, unless a test has something to finish.
func (l *link) uninstall(ctx context.Context) error {
	records, err := l.records(ctx)
	if err != nil || slices.ContainsFunc(records, (*record).unfinished) {
		return err
	}
	in, err := l.installation(ctx)
	if err == nil && in != nil && in.Complete {
		in.Complete = false
		err = l.saveInstallation(ctx, in)
	}
	if err == nil {
		err = l.Release(ctx)
	}
	tables, errTables := l.Installed(ctx)
	if err != nil || errTables != nil || len(tables) == 0 {
		return errors.Join(err, errTables)
	}
	if err := l.Drop(ctx, len(records) == 0); err != nil || len(records) == 0 {
		return err
	}
	return l.remove(ctx, installationID)
}
