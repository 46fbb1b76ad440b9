// Package sqlite captures and undoes changes in an SQLite file.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

type dialect struct {
	schema.Conn
	pool   *sql.DB
	path   string
	locks  map[string]*flock.Flock
	undoer string
	// rivals holds, for each table, a condition for each unique index: that a row is in the way of NEW.
	rivals map[string][]string
}

// Open returns a function that connects to the file at path.
func Open(path string) func(context.Context) (schema.Dialect, error) {
	var local atomic.Bool // whether the file was found to be used under this kernel alone
	return func(ctx context.Context) (schema.Dialect, error) {
		path, err := filepath.EvalSymlinks(path) // locks lie beside the file, whatever it is called
		if err != nil {
			return nil, err
		}
		// A file without a log beside it has no user that its opening could harm, and tells its mode below.
		var unsafe error
		if !local.Load() && (hasLog(path) || sharedMount(path) != "") {
			if unsafe = otherKernel(ctx, path); unsafe != nil && hasLog(path) {
				return nil, unsafe
			}
			local.Store(unsafe == nil)
		}
		// Foreign keys are off on a new connection, so an undo sets off no cascade.
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
		pool, err := sql.Open("sqlite",
			address.String()+"?mode=rw&_pragma=busy_timeout(5000)&_pragma=ignore_check_constraints(1)")
		if err != nil {
			return nil, err
		}
		conn, err := pool.Conn(ctx)
		if err != nil {
			return nil, errors.Join(err, pool.Close())
		}
		d := &dialect{Conn: schema.Conn{SQL: conn}, pool: pool, path: path, locks: map[string]*flock.Flock{}}
		// A write-ahead log loses only its newest commits in a power cut, which leaves what a kill would.
		mode, err := d.Strings(ctx, "PRAGMA journal_mode")
		if err == nil && mode[0] == "wal" {
			err = cmp.Or(unsafe, d.Exec(ctx, "PRAGMA synchronous = NORMAL"))
		}
		if err != nil {
			d.Close()
			return nil, err
		}
		return d, nil
	}
}

func (d *dialect) Close() {
	_, _ = d.SQL.Close(), d.pool.Close() // all that counts has been committed
	for name := range d.locks {
		_ = d.Unlock(context.Background(), name)
	}
}

func (*dialect) Traits() schema.Traits {
	return schema.Traits{Now: now, Begin: "BEGIN IMMEDIATE", Qualifier: "main."}
}

func quote(name string) string { return schema.Enclose(`"`, name) }

func (*dialect) Quote(name string) string { return quote(name) }

func (*dialect) Bind(args *[]any, value any) string {
	*args = append(*args, value)
	return "?"
}

// Literal casts, so that a value compares in the policy's SQL as it does in its column.
func (d *dialect) Literal(args *[]any, _ schema.Column, v schema.Value) string {
	switch {
	case v == schema.Null:
		return "NULL"
	case v.Kind() == schema.Integer:
		return "CAST(" + v.Content() + " AS INTEGER)"
	case v.Kind() == schema.Real:
		number, _ := strconv.ParseFloat(v.Content(), 64) // toValue wrote it
		return "CAST(" + d.Bind(args, number) + " AS REAL)"
	case v.Kind() == schema.Text:
		return "CAST(" + d.Bind(args, v.Content()) + " AS TEXT)"
	}
	return "x'" + v.Hex() + "'"
}

func toValue(cell any) schema.Value {
	switch v := cell.(type) {
	case int64:
		return schema.NewValue(schema.Integer, strconv.FormatInt(v, 10))
	case float64:
		return schema.NewValue(schema.Real, strconv.FormatFloat(v, 'g', -1, 64))
	case string:
		return schema.NewValue(schema.Text, v)
	case []byte:
		return schema.NewValue(schema.Bytes, string(v))
	}
	return schema.Null
}

func (*dialect) Busy(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && failure.Code()&0xff == codes.SQLITE_BUSY
}

func (d *dialect) TryLock(_ context.Context, name string) (bool, error) {
	for {
		lock := flock.New(d.path+"-loaner-"+name, flock.SetPermissions(0o644))
		if taken, err := lock.TryLock(); !taken {
			return false, err
		}
		// The last holder removes the file, and a lock on a removed file keeps nobody out.
		held, err := lock.Stat()
		if named, _ := os.Stat(lock.Path()); err == nil && os.SameFile(held, named) {
			d.locks[name] = lock
			return true, nil
		}
		if err := errors.Join(err, lock.Unlock()); err != nil {
			return false, err
		}
	}
}

func (d *dialect) Unlock(_ context.Context, name string) error {
	lock := d.locks[name]
	delete(d.locks, name)
	_ = os.Remove(lock.Path()) // Windows keeps an open file, which does no harm
	return lock.Unlock()
}

// scan passes on each row of a query as the values that SQLite holds.
func (d *dialect) scan(ctx context.Context, query string, args []any, each func([]any) error) error {
	var cells, pointers []any
	return d.Each(ctx, query, args, func(rows *sql.Rows) error {
		if cells == nil {
			names, _ := rows.Columns() // Scan reports the same error
			cells = make([]any, len(names))
			for i := range cells {
				pointers = append(pointers, &cells[i])
			}
		}
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		return each(cells)
	})
}

func toRow(cells []any) (row schema.Row) {
	for _, cell := range cells {
		row = append(row, toValue(cell))
	}
	return row
}

func (d *dialect) Rows(ctx context.Context, t *schema.Table, tail string, args []any) (rows []schema.Row, err error) {
	// The plus sign keeps the driver from turning the text in a DATETIME column into a time.
	columns := schema.Join(t.Columns, ", ", func(c schema.Column) string { return "+" + quote(c.Name) })
	err = d.scan(ctx, "SELECT "+columns+" FROM "+t.SQL+" "+tail, args, func(cells []any) error {
		rows = append(rows, toRow(cells))
		return nil
	})
	return rows, err
}

func (d *dialect) Equal(args *[]any, t *schema.Table, rows []schema.Row) string {
	return schema.MatchKeys(d, args, t, rows)
}
