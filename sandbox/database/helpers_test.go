package database_test

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	_ "github.com/loaner/loaner/sandbox/database"
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

var full = flag.Bool("full", false, "run 100 kills and 300 random schemas in each database")

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.Stop()
	os.Exit(code)
}

const (
	sqlite   = dbtest.SQLite
	postgres = dbtest.Postgres
	mariadb  = dbtest.MariaDB
)

// atOnce ends a capture without waiting for late writes.
var atOnce = rows.Ending{Settle: time.Nanosecond}

// app is an application's database under a policy.
type app struct {
	*dbtest.DB
	t      *testing.T
	config rows.Config
}

func newApp(t *testing.T, kind string, scripts ...string) *app {
	t.Helper()
	a := &app{DB: dbtest.New(t, kind), t: t}
	a.config.URL = a.URL
	a.Run(scripts...)
	return a
}

// everywhere runs a test in each kind of database.
func everywhere(t *testing.T, script string, test func(*testing.T, *app)) {
	for _, kind := range dbtest.Kinds {
		t.Run(kind, func(t *testing.T) { test(t, newApp(t, kind, script)) })
	}
}

// together is everywhere for a test that mostly waits.
func together(t *testing.T, script string, test func(*testing.T, *app)) {
	t.Parallel()
	everywhere(t, script, func(t *testing.T, a *app) {
		t.Parallel()
		test(t, a)
	})
}

func (a *app) database() rows.Database {
	a.t.Helper()
	d, err := rows.Open(a.config)
	require.NoError(a.t, err)
	return d
}

func (a *app) beginAs(test rows.Test) rows.Capture {
	a.t.Helper()
	capture, _, err := a.database().Begin(a.t.Context(), test)
	require.NoError(a.t, err)
	return capture
}

var writer = rows.Test{Account: "alice", Name: "TestWriter", Writes: true}

// test runs scripts as one accepted write of a test.
func (a *app) test(how rows.Ending, scripts ...string) rows.Report {
	a.t.Helper()
	capture := a.beginAs(writer)
	a.write(capture, scripts...)
	return capture.End(a.t.Context(), how)
}

func (a *app) write(capture rows.Capture, scripts ...string) {
	a.t.Helper()
	answered, err := capture.Sending(a.t.Context(), "POST /edit")
	require.NoError(a.t, err)
	a.Run(scripts...)
	answered(200)
}

// read runs scripts during a request that should change nothing. SQLite's clock has only milliseconds.
func (a *app) read(capture rows.Capture, scripts ...string) {
	a.t.Helper()
	time.Sleep(2 * time.Millisecond)
	answered := capture.Reading()
	a.Run(scripts...)
	time.Sleep(time.Millisecond)
	answered()
	time.Sleep(2 * time.Millisecond)
}

// undoes checks that scripts change the database, and that afterwards its schema and rows are as before.
func (a *app) undoes(scripts ...string) rows.Report {
	a.t.Helper()
	before, rowsBefore := a.Dump(), a.Rows()
	capture := a.beginAs(writer)
	a.write(capture, scripts...)
	require.NotEqual(a.t, rowsBefore, a.Rows(), "the scripts change nothing")
	report := capture.End(a.t.Context(), atOnce)
	a.is(rows.Restored, report)
	require.Equal(a.t, before, a.Dump())
	return report
}

func (a *app) is(state rows.State, report rows.Report) {
	a.t.Helper()
	require.NoError(a.t, report.Err)
	require.Equal(a.t, state, report.State, reasons(report))
}

func (a *app) status() rows.Status {
	a.t.Helper()
	status, err := a.database().Status(a.t.Context())
	require.NoError(a.t, err)
	return status
}

func (a *app) recover(id string) rows.Report {
	a.t.Helper()
	report, err := a.database().Recover(a.t.Context(), id)
	require.NoError(a.t, err)
	return report
}

// named returns each row's table and key, as in "notes 3".
func named(changed []rows.Row) (names []string) {
	for _, row := range changed {
		name := row.Table
		for _, c := range row.Cells {
			if c.Key {
				name += " " + *cmp.Or(c.Old, c.New)
			}
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func reasons(report rows.Report) string {
	var lines []string
	for _, row := range report.Leftovers {
		lines = append(lines, row.Table+": "+row.Reason)
	}
	return strings.Join(lines, "\n")
}

// notes is a schema that all three databases accept.
const notes = `
CREATE TABLE notes (id INTEGER PRIMARY KEY, owner VARCHAR(20), title VARCHAR(40) UNIQUE, body VARCHAR(40));
CREATE TABLE comments (id INTEGER PRIMARY KEY, note INTEGER, body VARCHAR(40),
	FOREIGN KEY (note) REFERENCES notes (id) ON DELETE CASCADE);
CREATE TABLE sessions (id INTEGER PRIMARY KEY, token VARCHAR(40));
INSERT INTO notes VALUES (1, 'alice', 'first', 'one'), (2, 'alice', 'second', 'two'), (3, 'bob', 'third', 'three');
INSERT INTO comments VALUES (1, 1, 'on first'), (2, 1, 'again'), (3, 3, 'on third');
INSERT INTO sessions VALUES (1, 'old')`
