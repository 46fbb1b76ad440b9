package sandbox

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

const maxRows = 100_000

// Rows selects the rows of one table that a write may insert, update or delete.
type Rows struct {
	Table string
	// Key lists the columns that identify a row. The default is "id".
	Key []string
	// Where narrows the rows, with the driver's placeholders: "$1" or "?".
	// Without a "?" in any Where, statements are written for PostgreSQL and SQLite.
	Where string
	// Args names the value of each placeholder: a path variable, or "sent.FIELD".
	Args []string
}

// SQLRecord returns a record that puts rows back through database/sql, in one
// transaction. List parent tables before those that refer to them.
func SQLRecord(name, match string, db *sql.DB, tables ...Rows) CustomRecord {
	r := sqlRecord{db: db, tables: slices.Clone(tables)}
	for i, t := range tables {
		r.marks = r.marks || strings.Contains(t.Where, "?")
		if len(t.Key) == 0 {
			r.tables[i].Key = []string{"id"}
		}
	}
	return CustomRecord{Name: name, Match: []string{match}, Snapshot: r.snapshot, Restore: r.restore}
}

type sqlRecord struct {
	db     *sql.DB
	tables []Rows
	marks  bool // "?" and backquotes, as in MySQL
}

// tableState maps a table to its rows by key.
type tableState map[string]map[string]jsondoc.Object

func (r sqlRecord) quote(name string) string {
	q := `"`
	if r.marks {
		q = "`"
	}
	return q + strings.ReplaceAll(strings.ReplaceAll(name, q, q+q), ".", q+"."+q) + q
}

func (r sqlRecord) snapshot(ctx context.Context, vars map[string]string) (any, error) {
	state := tableState{}
	for _, t := range r.tables {
		var args []any
		for _, name := range t.Args {
			value, ok := vars[name]
			if !ok {
				return nil, fmt.Errorf("the request has no %s for the rows of %s", name, t.Table)
			}
			args = append(args, value)
		}
		if state[t.Table] == nil {
			state[t.Table] = map[string]jsondoc.Object{}
		}
		if err := r.read(ctx, t, args, state[t.Table]); err != nil {
			return nil, fmt.Errorf("reading %s: %w", t.Table, err)
		}
	}
	return state, nil
}

// generated returns a table's computed columns, which no statement may set, and whether the database is PostgreSQL.
func (r sqlRecord) generated(ctx context.Context, table string) (columns []string, postgres bool) {
	// Each database rejects the other's query.
	var names string
	const sqliteQuery = "SELECT COALESCE(group_concat(name), '') FROM pragma_table_xinfo(?) WHERE hidden > 1"
	if r.db.QueryRowContext(ctx, sqliteQuery, table).Scan(&names) != nil {
		const query = "SELECT COALESCE(string_agg(attname, ','), '') FROM pg_attribute " +
			"WHERE attrelid = to_regclass($1) AND attgenerated <> ''"
		postgres = r.db.QueryRowContext(ctx, query, r.quote(table)).Scan(&names) == nil
	}
	return strings.Split(names, ","), postgres
}

func (r sqlRecord) columns(ctx context.Context, table string) ([]string, error) {
	generated, _ := r.generated(ctx, table)
	rows, err := r.db.QueryContext(ctx, "SELECT * FROM "+r.quote(table)+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	isGenerated := func(c string) bool { return slices.Contains(generated, c) }
	return slices.DeleteFunc(columns, isGenerated), errors.Join(err, rows.Err())
}

func (r sqlRecord) read(ctx context.Context, t Rows, args []any, into map[string]jsondoc.Object) error {
	columns, err := r.columns(ctx, t.Table)
	if err != nil {
		return err
	}
	// As an expression, a column keeps SQLite's drivers from rewriting its dates.
	selected, values := make([]string, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		selected[i], values[i] = "COALESCE("+r.quote(column)+", NULL)", new(any)
	}
	query := "SELECT " + strings.Join(selected, ", ") + " FROM " + r.quote(t.Table)
	if t.Where != "" {
		query += " WHERE " + t.Where
	}
	rows, err := r.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for seen := map[string]bool{}; rows.Next(); {
		if err := rows.Scan(values...); err != nil {
			return err
		}
		row := jsondoc.Object{}
		for i, column := range columns {
			row[column] = fromSQL(*values[i].(*any))
		}
		var parts []string
		for _, column := range t.Key {
			parts = append(parts, jsondoc.Text(row[column]))
		}
		key := strings.Join(parts, ",")
		if seen[key] || key == "" || len(seen) >= maxRows {
			return fmt.Errorf("the key %v must identify each row, and Where select at most %d", t.Key, maxRows)
		}
		into[key], seen[key] = row, true
	}
	return rows.Err()
}

// fromSQL and toSQL carry bytes and times through JSON as a kind and a text.
func fromSQL(v any) any {
	switch v := v.(type) {
	case []byte:
		return []any{"bytes", base64.StdEncoding.EncodeToString(v)}
	case time.Time:
		return []any{"time", v.Format(time.RFC3339Nano)}
	case string:
		if !utf8.ValidString(v) {
			return fromSQL([]byte(v))
		}
	}
	return v
}

func toSQL(v any) (any, error) {
	switch v := v.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return n, nil
		}
		return v.Float64()
	case []any:
		if v[0] == "time" {
			return time.Parse(time.RFC3339Nano, jsondoc.Text(v[1]))
		}
		return base64.StdEncoding.DecodeString(jsondoc.Text(v[1]))
	}
	return v, nil
}

func (r sqlRecord) restore(ctx context.Context, _ map[string]string, current, want json.RawMessage) error {
	var now, wanted tableState
	if err := errors.Join(jsondoc.Unmarshal(current, &now), jsondoc.Unmarshal(want, &wanted)); err != nil {
		return err
	}
	var deletes, statements []*statement
	for _, t := range slices.Backward(r.tables) {
		for key, row := range now[t.Table] {
			if wanted[t.Table][key] == nil {
				remove := r.newStatement("DELETE FROM " + r.quote(t.Table))
				deletes = append(deletes, remove.pairs(" WHERE ", " AND ", t.Key, row))
			}
		}
	}
	for _, t := range r.tables {
		_, postgres := r.generated(ctx, t.Table)
		for key, row := range wanted[t.Table] {
			present := now[t.Table][key]
			changed := slices.DeleteFunc(jsondoc.Keys(row), func(column string) bool {
				return jsondoc.Equal(row[column], present[column])
			})
			if present == nil {
				statements = append(statements, r.newStatement("INSERT INTO "+r.quote(t.Table)).values(row, postgres))
			} else if len(changed) > 0 {
				update := r.newStatement("UPDATE "+r.quote(t.Table)).pairs(" SET ", ", ", changed, row)
				statements = append(statements, update.pairs(" WHERE ", " AND ", t.Key, row))
			}
		}
		delete(wanted, t.Table)
	}
	// A unique value may need the deletes first, and a reference to a new row needs them last.
	err := r.transact(ctx, slices.Concat(deletes, statements))
	if err != nil && len(deletes) > 0 && r.transact(ctx, slices.Concat(statements, deletes)) == nil {
		return nil
	}
	return err
}

func (r sqlRecord) transact(ctx context.Context, statements []*statement) error {
	tx, err := r.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, s := range statements {
		if err = s.err; err == nil {
			_, err = tx.ExecContext(ctx, s.text, s.args...)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.text, err)
		}
	}
	return tx.Commit()
}

type statement struct {
	sqlRecord
	text string
	args []any
	err  error
}

func (r sqlRecord) newStatement(text string) *statement { return &statement{sqlRecord: r, text: text} }

func (s *statement) bind(value any) string {
	arg, err := toSQL(value)
	if s.args, s.err = append(s.args, arg), errors.Join(s.err, err); s.marks {
		return "?"
	}
	return "$" + strconv.Itoa(len(s.args))
}

func (s *statement) pairs(clause, separator string, columns []string, row jsondoc.Object) *statement {
	pairs := make([]string, len(columns))
	for i, column := range columns {
		pairs[i] = s.quote(column) + " = " + s.bind(row[column])
	}
	s.text += clause + strings.Join(pairs, separator)
	return s
}

func (s *statement) values(row jsondoc.Object, postgres bool) *statement {
	var columns, marks []string
	for _, column := range jsondoc.Keys(row) {
		columns, marks = append(columns, s.quote(column)), append(marks, s.bind(row[column]))
	}
	if s.text += " (" + strings.Join(columns, ", ") + ")"; postgres {
		s.text += " OVERRIDING SYSTEM VALUE" // or an identity column could not have its old value
	}
	s.text += " VALUES (" + strings.Join(marks, ", ") + ")"
	return s
}
