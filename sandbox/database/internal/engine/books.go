package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/rows"
)

// version is the format of the records, the log and the triggers that this build writes, and the newest it reads.
const version = 1

type phase string

const (
	starting phase = "starting" // the triggers may be incomplete, and the test has sent nothing
	running  phase = "running"
	ended    phase = "ended" // the log has nothing more for it
)

// record is one test's line in the database. It has all that an undo needs, so the state folder plays no part.
type record struct {
	id      string
	seen    int64 // when the test was last known to be alive
	crowded bool  // whether another test ran beside it

	Test    rows.Test   `json:"test"`
	Config  rows.Config `json:"config"`
	Host    string      `json:"host"`
	Started time.Time   `json:"started"`
	Phase   phase       `json:"phase"`
	// From is the last entry of the log before the test.
	From int64 `json:"from"`
	// Shapes holds the columns of each captured table when the test began.
	Shapes map[string][]schema.Column `json:"shapes,omitempty"`
	// Witnesses is nil where TRUNCATE fires a trigger.
	Witnesses *witnesses `json:"witnesses,omitempty"`

	// Kept says that the test asked for its rows to stay. Reopened says that only Left is to be undone.
	Kept     bool `json:"kept,omitempty"`
	Reopened bool `json:"reopened,omitempty"`
	// Left holds the rows that can still be put back, and Lost what cannot.
	Left []leftover `json:"left,omitempty"`
	Lost []loss     `json:"lost,omitempty"`
}

// leftover is a row that the test changed, and that is not back.
type leftover struct {
	Table string `json:"table"`
	span
	Reason   string `json:"reason"`
	Conflict bool   `json:"conflict,omitempty"`
}

// loss is a table that cannot be put back, with some of its old rows for a person to go by.
type loss struct {
	Table  string       `json:"table"`
	Reason string       `json:"reason"`
	Old    []schema.Row `json:"old,omitempty"`
}

func newRecord(config rows.Config, test rows.Test) *record {
	host, _ := os.Hostname() // it only helps a person find the test
	id := rows.IDPrefix + strings.ToLower(rand.Text()[:12])
	return &record{id: id, Test: test, Config: config, Host: host, Started: time.Now(), Phase: starting}
}

func (r *record) clean() bool { return len(r.Left)+len(r.Lost) == 0 }

func (r *record) lose(table, reason string, old ...schema.Row) {
	if !slices.ContainsFunc(r.Lost, func(l loss) bool { return l.Table == table }) {
		r.Lost = append(r.Lost, loss{table, reason, old})
	}
}

// records reads the books, oldest first.
func (l *link) records(ctx context.Context) (records []*record, err error) {
	installed, err := l.Installed(ctx)
	if err != nil || !slices.Contains(installed, schema.TestsTable) {
		return nil, err
	}
	query := "SELECT id, version, seen, crowded, body FROM " + l.Own(schema.TestsTable)
	err = l.Each(ctx, query, nil, func(row *sql.Rows) error {
		r := new(record)
		var stored int
		var body []byte
		if err := row.Scan(&r.id, &stored, &r.seen, &r.crowded, &body); err != nil {
			return err
		} else if stored > version {
			return fmt.Errorf("it has a capture of version %d, and this Loaner reads up to %d; upgrade it",
				stored, version)
		}
		records = append(records, r)
		return json.Unmarshal(body, r)
	})
	slices.SortFunc(records, func(a, b *record) int { return a.Started.Compare(b.Started) })
	return records, err
}

// statement runs SQL in which each "?" is an argument, and "tests" the table of records.
func (l *link) statement(ctx context.Context, query string, values ...any) error {
	parts := strings.Split(strings.Replace(query, "tests", l.Own(schema.TestsTable), 1), "?")
	var args []any
	for i, value := range values {
		parts[i] += l.Bind(&args, value)
	}
	return l.Exec(ctx, strings.Join(parts, ""), args...)
}

// enter adds a record, and marks it and all others as crowded if there are running ones.
func (l *link) enter(ctx context.Context, r *record, crowded bool) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return l.retryIfLocked(ctx, func() error {
		if crowded {
			if err := l.statement(ctx, "UPDATE tests SET crowded = 1"); err != nil {
				return err
			}
		}
		return l.statement(ctx, fmt.Sprintf("INSERT INTO tests VALUES (?, %d, %s, %d, ?)",
			version, l.Traits().Now, map[bool]int{true: 1}[crowded]), r.id, string(body))
	})
}

func (l *link) save(ctx context.Context, r *record) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return l.statement(ctx, "UPDATE tests SET seen = "+l.Traits().Now+", body = ? WHERE id = ?", string(body), r.id)
}

// alive reports whether a record's test is still running. It is called with the books locked.
func (l *link) alive(ctx context.Context, r *record) (bool, error) {
	// A dying process may let go of its locks one by one.
	if r.Phase == ended || l.held[turnLock(r.Config, r.Test)] {
		return false, nil
	}
	free, err := l.TryLock(ctx, r.id)
	if err != nil || !free {
		return true, err
	}
	return false, l.Unlock(ctx, r.id)
}

// needed reports whether a test other than r still needs the triggers, and whether it has a record at all.
func (l *link) needed(ctx context.Context, r *record) (triggers, books bool, err error) {
	records, err := l.records(ctx)
	for _, other := range records {
		if r == nil || other.id != r.id {
			triggers, books = triggers || other.Phase != ended, true
		}
	}
	return triggers, books, err
}

// tidy takes r, which may be nil, off the books if nothing is left of it, and removes all that no test needs.
// The record goes last, so that there is something to recover for as long as anything is installed.
func (l *link) tidy(ctx context.Context, r *record, released bool) error {
	return l.retryIfLocked(ctx, func() error {
		triggers, books, err := l.needed(ctx, r)
		if err == nil && !triggers && !released {
			err = l.Release(ctx)
		}
		installed, errInstalled := l.Installed(ctx)
		if err != nil || errInstalled != nil || len(installed) == 0 {
			return cmp.Or(err, errInstalled)
		}
		gone := r == nil || r.clean()
		if !triggers {
			if err := l.Drop(ctx, gone && !books); err != nil || gone && !books {
				return err
			}
		}
		if r == nil || !gone {
			return nil
		}
		return l.statement(ctx, "DELETE FROM tests WHERE id = ?", r.id)
	})
}
