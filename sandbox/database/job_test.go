package database_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/rows"
)

// queues are tables that no policy describes, with a worker's statements for job 1.
var queues = map[string]struct{ columns, add, claim, finish string }{
	"a state":    {"state VARCHAR(20)", "'queued'", "UPDATE jobs SET state = 'active'", "UPDATE jobs SET state = 'done'"},
	"a number":   {"status INTEGER", "0", "UPDATE jobs SET status = 1", "UPDATE jobs SET status = 2"},
	"a lock":     {"payload TEXT, locked_at INTEGER", "'', NULL", "UPDATE jobs SET locked_at = 5", "DELETE FROM jobs"},
	"a deletion": {"payload TEXT", "''", "DELETE FROM jobs", "SELECT 1"},
}

// later runs a script after a while, as a worker would. The test waits for it at its end.
func (a *app) later(after time.Duration, script string) (done func()) {
	failed := make(chan error, 1)
	time.AfterFunc(after, func() {
		_, err := a.Exec(script)
		failed <- err
	})
	return func() { require.NoError(a.t, <-failed) }
}

const result = "INSERT INTO sessions VALUES (9, 'by the job');"

func TestAQueuedJobIsWaitedForAndUndone(t *testing.T) {
	takes := []time.Duration{time.Second}
	if !testing.Short() {
		takes = append(takes, 3*time.Second, 8*time.Second)
	}
	together(t, notes, func(t *testing.T, a *app) {
		for name, q := range queues {
			for _, took := range takes {
				a.Run("DROP TABLE IF EXISTS jobs; CREATE TABLE jobs (id INTEGER PRIMARY KEY, " + q.columns + ")")
				before, capture := a.Dump(), a.beginAs(writer)
				a.write(capture, "UPDATE notes SET body = 'saved'; INSERT INTO jobs VALUES (1, "+q.add+")")
				a.Run(q.claim)
				done := a.later(took, result+q.finish)
				a.is(rows.Restored, capture.End(t.Context(), rows.Ending{Settle: 100 * time.Millisecond}))
				done()
				require.Equal(t, before, a.Dump(), name)
				if name != "a state" {
					break
				}
			}
		}
	})
}

func TestAnOldJobRunsOnce(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		for name, q := range queues {
			if name == "a deletion" {
				continue
			}
			for _, test := range []rows.Test{writer, reader} {
				a.Run("DELETE FROM sessions; DROP TABLE IF EXISTS jobs; CREATE TABLE jobs (id INTEGER PRIMARY KEY, "+q.columns+")",
					"INSERT INTO jobs VALUES (1, "+q.add+")")
				capture := a.beginAs(test)
				a.Run(q.claim, result, q.finish)
				ran := a.Rows()
				if test.Writes {
					a.write(capture, "DELETE FROM notes")
				}
				report := capture.End(t.Context(), atOnce)
				require.NoError(t, report.Err)
				require.Equal(t, ran, a.Rows(), name)
				require.Equal(t, []string{"jobs 1", "sessions 9"}, named(report.LeftAlone), name)
			}
		}
	})
}

func TestAListOfVacanciesIsNoQueue(t *testing.T) {
	a := newApp(t, sqlite, "CREATE TABLE jobs (id INTEGER PRIMARY KEY, title TEXT, status TEXT); INSERT INTO jobs VALUES (1, 'cook', 'draft')")
	before, capture := a.Dump(), a.beginAs(writer)
	for _, script := range []string{
		"INSERT INTO jobs VALUES (2, 'waiter', 'draft'), (3, 'host', 'active')", "UPDATE jobs SET status = 'active'",
	} {
		a.write(capture, script)
	}
	a.Run("UPDATE jobs SET title = 'chef' WHERE id = 1")
	a.is(rows.Restored, capture.End(t.Context(), atOnce))
	require.Equal(t, before, a.Dump())
}

func TestWorkThatARowTellsOfIsWaitedFor(t *testing.T) {
	t.Parallel()
	a := newApp(t, sqlite, notes, "CREATE TABLE exports (id INTEGER PRIMARY KEY, status TEXT)")
	before, capture := a.Dump(), a.beginAs(writer)
	a.write(capture, "INSERT INTO exports VALUES (1, 'pending')")
	a.Run("UPDATE exports SET status = 'processing'")
	done := a.later(time.Second, result+"UPDATE exports SET status = 'ready'")
	a.is(rows.Restored, capture.End(t.Context(), rows.Ending{}))
	done()
	require.Equal(t, before, a.Dump())
}

func TestThePolicySaysWhatIsUnfinished(t *testing.T) {
	together(t, notes+"; CREATE TABLE chores (id INTEGER PRIMARY KEY, step INTEGER)", func(t *testing.T, a *app) {
		a.config.Jobs = map[string]string{"chores": "step < 3"}
		before, capture := a.Dump(), a.beginAs(writer)
		a.write(capture, "INSERT INTO chores VALUES (1, 0)")
		a.Run("UPDATE chores SET step = 1", "UPDATE chores SET step = 2")
		done := a.later(2500*time.Millisecond, result+"UPDATE chores SET step = 3")
		a.is(rows.Restored, capture.End(t.Context(), atOnce))
		done()
		require.Equal(t, before, a.Dump())

		a.config.Jobs = map[string]string{"chores": "stp < 3", "chore": "1 = 1"}
		err := a.database().Check(t.Context())
		require.ErrorContains(t, err, "database.jobs.chores is not a condition")
		require.ErrorContains(t, err, "the table chore, which does not exist")
	})
}

func TestAJobThatNeverEndsFailsTheTest(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for 30 seconds")
	}
	t.Parallel()
	a := newApp(t, sqlite, notes, "CREATE TABLE jobs (id INTEGER PRIMARY KEY, state TEXT)")
	capture := a.beginAs(writer)
	a.write(capture, "UPDATE notes SET body = 'saved'; INSERT INTO jobs VALUES (7, 'queued')")
	a.Run("UPDATE jobs SET state = 'running'")
	report := capture.End(t.Context(), atOnce)
	a.is(rows.Unrestored, report)
	require.Contains(t, reasons(report), "the job jobs id=7")
	require.Equal(t, []string{"running"}, a.Column("SELECT state FROM jobs"))
	require.Equal(t, []string{"one", "two", "three"}, a.bodies())
}

func TestOneQuietRequestProvesNothingAboutTheNext(t *testing.T) {
	t.Parallel()
	a := newApp(t, sqlite, notes)
	before := a.Dump()
	for i := range 2 {
		capture, done := a.beginAs(writer), func() {}
		if a.write(capture, fmt.Sprintf("UPDATE notes SET body = '%d'", i)); i == 1 {
			done = a.later(300*time.Millisecond, result)
		}
		a.is(rows.Restored, capture.End(t.Context(), rows.Ending{}))
		done()
	}
	require.Equal(t, before, a.Dump())
}
