package testsite

import (
	"context"
	"crypto/rand"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

//go:embed schema.sql
var schema string

func openDatabase(path string) (*sql.DB, func() error, error) {
	dsn := "file:/" + rand.Text() + "?vfs=memdb"
	if path != "" {
		dsn = "file:" + url.PathEscape(path) + "?_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)"
	}
	db, err := sql.Open("sqlite", dsn+"&_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)&_txlock=immediate")
	if err != nil {
		return nil, nil, err
	}
	// A database in memory lasts as long as one connection to it.
	keeper, err := db.Conn(context.Background())
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	closeAll := func() error { return errors.Join(keeper.Close(), db.Close()) }
	var version int
	if err = db.QueryRow("PRAGMA user_version").Scan(&version); err == nil && version == 0 {
		_, err = db.Exec("BEGIN;" + schema + "COMMIT;")
	}
	if err != nil {
		return nil, nil, errors.Join(err, closeAll())
	}
	return db, closeAll, nil
}

// Dump returns all of the site's data but its sessions, one row to a line in a
// fixed order. Two equal dumps mean that nothing has changed. It panics if the
// database cannot be read, so that two failures never compare as equal.
func (s *Site) Dump() string {
	var out strings.Builder
	for _, table := range []string{"users", "workspace", "customers", "invoices", "outbox"} {
		if err := s.dumpTable(&out, table); err != nil {
			panic(fmt.Sprintf("testsite: cannot dump %s: %v", table, err))
		}
	}
	return out.String()
}

func (s *Site) dumpTable(out *strings.Builder, table string) error {
	rows, err := s.db.Query("SELECT * FROM " + table + " ORDER BY 1")
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(string)
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return err
		}
		out.WriteString(table)
		for i, column := range columns {
			fmt.Fprintf(out, " %s=%q", column, *values[i].(*string))
		}
		out.WriteByte('\n')
	}
	return rows.Err()
}

// queryAll runs a query and scans each row into the fields that fields points to.
func queryAll[T any](db *sql.DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// changeOne runs a statement, and fails with sql.ErrNoRows if it changed nothing.
func (s *Site) changeOne(query string, args ...any) error {
	result, err := s.db.Exec(query, args...)
	if err != nil {
		return err
	}
	n, err := result.RowsAffected()
	if err == nil && n == 0 {
		return sql.ErrNoRows
	}
	return err
}
