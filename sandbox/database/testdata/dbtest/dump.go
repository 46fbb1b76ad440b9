package dbtest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// The dump shares no code with the undo, so that it can be its judge.

var tableQueries = map[string]string{
	SQLite: `SELECT '"' || replace(name, '"', '""') || '"' FROM pragma_table_list
		WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite_%'`,
	Postgres: `SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND oid >= 16384`,
	MariaDB: "SELECT CONCAT('`', REPLACE(table_name, '`', '``'), '`') FROM information_schema.tables " +
		"WHERE table_schema = DATABASE() AND table_type <> 'VIEW'",
}

var schemaQueries = map[string]string{
	SQLite: `SELECT name || ': ' || coalesce(sql, '') FROM sqlite_master`,
	Postgres: `SELECT relname::text FROM pg_class WHERE oid >= 16384
		UNION ALL SELECT nspname FROM pg_namespace WHERE oid >= 16384
		UNION ALL SELECT proname FROM pg_proc WHERE oid >= 16384
		UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE oid >= 16384
		UNION ALL SELECT ev_enabled::text || pg_get_ruledef(oid) FROM pg_rewrite WHERE oid >= 16384
		UNION ALL SELECT tgenabled::text || pg_get_triggerdef(oid) FROM pg_trigger WHERE tgconstraint = 0 OR NOT tgisinternal`,
	MariaDB: `SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() UNION ALL
		SELECT CONCAT_WS(' ', trigger_name, action_order, action_statement) FROM information_schema.triggers
		WHERE event_object_schema = DATABASE()`,
}

// Dump returns the schema and every row of every table, in sorted lines.
func (db *DB) Dump() []string {
	db.t.Helper()
	return append(db.Schema(), db.Rows()...)
}

// Schema returns the names of all tables and the like, and the definitions of the triggers.
func (db *DB) Schema() []string {
	db.t.Helper()
	return slices.Sorted(slices.Values(db.Column(schemaQueries[db.Kind])))
}

// Rows returns every row of every table but Loaner's own, each after its table's name.
func (db *DB) Rows() (lines []string) {
	db.t.Helper()
	for _, table := range db.Column(tableQueries[db.Kind]) {
		if strings.Contains(table, "loaner_capture") {
			continue
		}
		query := "SELECT * FROM " + table
		switch db.Kind {
		case Postgres:
			query = "SELECT ROW(t.*)::text FROM ONLY " + table + " t"
		case SQLite: // the plus sign keeps the driver from parsing times
			columns := db.Column(`SELECT '+"' || replace(name, '"', '""') || '"' FROM pragma_table_xinfo(` + table + ") WHERE hidden <> 1")
			query = "SELECT " + strings.Join(columns, ", ") + " FROM " + table
		}
		name := quotes.ReplaceAllString(table, "")
		db.each(query, func(cells []any) {
			line := name + ":"
			for _, cell := range cells {
				line += fmt.Sprintf(" %T %q", cell, text(cell))
			}
			lines = append(lines, line)
		})
	}
	slices.Sort(lines)
	return lines
}

var quotes = regexp.MustCompile("[`\"]")

func text(cell any) string {
	if bytes, ok := cell.([]byte); ok {
		return string(bytes)
	}
	return fmt.Sprint(cell)
}

// each prepares its query, since only then does MariaDB send every digit of a float.
func (db *DB) each(query string, row func([]any)) {
	db.t.Helper()
	statement, err := db.Prepare(query)
	require.NoError(db.t, err, query)
	defer statement.Close()
	rows, err := statement.Query()
	require.NoError(db.t, err, query)
	defer rows.Close()
	names, err := rows.Columns()
	require.NoError(db.t, err)
	cells, pointers := make([]any, len(names)), make([]any, len(names))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	for rows.Next() {
		require.NoError(db.t, rows.Scan(pointers...))
		row(cells)
	}
	require.NoError(db.t, rows.Err())
}
