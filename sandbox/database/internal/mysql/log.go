package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// now is when the statement began, also in its triggers.
const now = "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))"

func (d *dialect) Entries(ctx context.Context, where string, each func(schema.Entry) error) error {
	query := "SELECT * FROM " + schema.LogTable + " WHERE " + where
	return d.Each(ctx, query+" ORDER BY seq", nil, func(rows *sql.Rows) error {
		var e schema.Entry
		var before, after sql.NullString
		err := schema.ScanSome(rows, &e.Seq, &e.Time, &e.Undoer, &e.Table, &e.Copies, &before, &after, &e.Conn)
		if err != nil {
			return err
		}
		if e.Time = schema.Microseconds(e.Time); before.Valid {
			e.Old = parseImage(before.String)
		}
		if after.Valid {
			e.New = parseImage(after.String)
		}
		return each(e)
	})
}

// Uncommitted names the connections whose last entry only a dirty read can see.
func (d *dialect) Uncommitted(ctx context.Context, after int64) ([]string, error) {
	if err := d.Exec(ctx, "SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"); err != nil {
		return nil, err
	}
	const query = "SELECT CONCAT(conn, ' ', max(seq)) FROM " + schema.LogTable + " WHERE seq > %d GROUP BY conn"
	dirty, err := d.Strings(ctx, fmt.Sprintf(query, after))
	if err != nil || len(dirty) == 0 {
		return nil, err
	}
	committed, err := d.Strings(ctx, fmt.Sprintf(query, after))
	var conns []string
	for _, last := range dirty {
		if conn, _, _ := strings.Cut(last, " "); !slices.Contains(committed, last) {
			conns = append(conns, conn)
		}
	}
	return conns, err
}

// Reading the schema is slow, so this counts the statements that could have changed it, in the whole server.
const fingerprintQuery = `SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_alter_table', 'Com_create_table',
	'Com_drop_table', 'Com_rename_table', 'Com_create_index', 'Com_drop_index', 'Com_create_trigger', 'Com_drop_trigger',
	'Com_drop_db', 'Com_truncate', 'Com_grant', 'Com_revoke', 'Com_flush')`

func (d *dialect) Fingerprint(ctx context.Context) (counts string, err error) {
	err = d.Each(ctx, fingerprintQuery, nil, func(rows *sql.Rows) error {
		var count string
		err := rows.Scan(new(string), &count)
		counts += count + " "
		return err
	})
	return counts, err
}

// yielding runs work whose statements need tables to themselves. The application's queries queue behind one that
// waits, and MySQL's shortest wait is a second, so another connection interrupts it.
func (d *dialect) yielding(ctx context.Context, work func() error) error {
	var id int64
	if err := d.SQL.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&id); err != nil {
		return err
	}
	var watcher sync.WaitGroup
	done := make(chan struct{})
	defer watcher.Wait()
	defer close(done)
	watcher.Go(func() {
		query := fmt.Sprint("SELECT info FROM information_schema.processlist WHERE state LIKE '%metadata lock' AND id = ", id)
		for waiting := ""; ; {
			select {
			case <-done:
				return
			case <-time.After(clock.TableLock):
			}
			statement := ""
			// Without an answer, the wait ends after its second.
			if d.pool.QueryRowContext(ctx, query).Scan(&statement) == nil && statement == waiting {
				_, _ = d.pool.ExecContext(ctx, fmt.Sprint("KILL QUERY ", id))
			}
			waiting = statement
		}
	})
	return work()
}

// byTable runs each table's work, and goes on past those that are in use.
func byTable[T any](ctx context.Context, d *dialect, tables []T, work func(T) error) error {
	return d.yielding(ctx, func() (busy error) {
		for _, t := range tables {
			if err := work(t); d.Busy(err) {
				busy = errors.Join(busy, err)
			} else if err != nil {
				return err
			}
		}
		return busy
	})
}
