package database_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/rows"
)

// libraries has the columns that matter of each common queue, and what its worker does to job number @.
// A job from before the test is added by old, and falls due by due. TestRiversJobs has a real worker.
var libraries = map[string]struct{ schema, add, old, due, claim, finish string }{
	"Solid Queue": {
		schema: `CREATE TABLE solid_queue_jobs (id int PRIMARY KEY, queue_name text, arguments text, finished_at timestamp);
			CREATE TABLE solid_queue_scheduled_executions (id serial PRIMARY KEY, job_id int REFERENCES solid_queue_jobs ON DELETE CASCADE);
			CREATE TABLE solid_queue_ready_executions (id serial PRIMARY KEY, job_id int REFERENCES solid_queue_jobs ON DELETE CASCADE);
			CREATE TABLE solid_queue_claimed_executions (id serial PRIMARY KEY, job_id int REFERENCES solid_queue_jobs ON DELETE CASCADE)`,
		add:    "INSERT INTO solid_queue_jobs VALUES (@); INSERT INTO solid_queue_ready_executions (job_id) VALUES (@)",
		old:    "INSERT INTO solid_queue_jobs VALUES (@); INSERT INTO solid_queue_scheduled_executions (job_id) VALUES (@)",
		due:    "INSERT INTO solid_queue_ready_executions (job_id) VALUES (@); DELETE FROM solid_queue_scheduled_executions",
		claim:  "INSERT INTO solid_queue_claimed_executions (job_id) VALUES (@); DELETE FROM solid_queue_ready_executions",
		finish: "UPDATE solid_queue_jobs SET finished_at = now() WHERE id = @; DELETE FROM solid_queue_claimed_executions",
	},
	"GoodJob": {
		schema: `CREATE TABLE good_jobs (id int PRIMARY KEY, queue_name text, scheduled_at timestamp, performed_at timestamp,
			finished_at timestamp, locked_at timestamp);
			CREATE TABLE good_job_executions (id serial PRIMARY KEY, active_job_id int, finished_at timestamp)`,
		add: "INSERT INTO good_jobs VALUES (@, 'default', now())",
		claim: "INSERT INTO good_job_executions (active_job_id) VALUES (@);" +
			"UPDATE good_jobs SET performed_at = now(), locked_at = now() WHERE id = @",
		finish: "UPDATE good_job_executions SET finished_at = now() WHERE active_job_id = @;" +
			"UPDATE good_jobs SET finished_at = now(), locked_at = NULL WHERE id = @",
	},
	"pg-boss": {
		schema: `CREATE TYPE pgboss.job_state AS ENUM ('created', 'retry', 'active', 'completed');
			CREATE TABLE pgboss.job (id int, name text, state pgboss.job_state DEFAULT 'created', start_after timestamptz DEFAULT now(),
				PRIMARY KEY (name, id)) PARTITION BY LIST (name); CREATE TABLE pgboss.job_common PARTITION OF pgboss.job DEFAULT`,
		add:    "INSERT INTO pgboss.job VALUES (@, 'mail')",
		claim:  "UPDATE pgboss.job SET state = 'active' WHERE id = @",
		finish: "UPDATE pgboss.job SET state = 'completed' WHERE id = @",
	},
	"Graphile Worker": {
		schema: `CREATE TABLE graphile_worker._private_jobs (id int PRIMARY KEY, run_at timestamptz DEFAULT now(),
			attempts int DEFAULT 0, max_attempts int DEFAULT 25, locked_at timestamptz, revision int)`,
		add:    "INSERT INTO graphile_worker._private_jobs VALUES (@)",
		claim:  "UPDATE graphile_worker._private_jobs SET attempts = 1, locked_at = now()",
		finish: "DELETE FROM graphile_worker._private_jobs",
	},
	"Oban": {
		schema: `CREATE TYPE oban_job_state AS ENUM ('available', 'scheduled', 'executing', 'completed');
			CREATE TABLE oban_jobs (id int PRIMARY KEY, state oban_job_state)`,
		add:    "INSERT INTO oban_jobs VALUES (@, 'available')",
		old:    "INSERT INTO oban_jobs VALUES (@, 'scheduled')",
		due:    "UPDATE oban_jobs SET state = 'available'",
		claim:  "UPDATE oban_jobs SET state = 'executing' WHERE id = @",
		finish: "UPDATE oban_jobs SET state = 'completed' WHERE id = @",
	},
	"Laravel": {
		schema: "CREATE TABLE jobs (id int PRIMARY KEY, attempts int, reserved_at int, available_at int, created_at int)",
		add:    "INSERT INTO jobs VALUES (@, 0, NULL, 5, 5)",
		claim:  "UPDATE jobs SET attempts = 1, reserved_at = 6",
		finish: "DELETE FROM jobs",
	},
	"Delayed Job": {
		schema: "CREATE TABLE delayed_jobs (id int PRIMARY KEY, attempts int, locked_at timestamp, failed_at timestamp)",
		add:    "INSERT INTO delayed_jobs VALUES (@, 0)",
		claim:  "UPDATE delayed_jobs SET locked_at = now()",
		finish: "DELETE FROM delayed_jobs",
	},
}

func TestTheCommonQueues(t *testing.T) {
	t.Parallel()
	for name, q := range libraries {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, postgres, notes)
			a.AsAdmin(strings.ReplaceAll("CREATE SCHEMA pgboss AUTHORIZATION @; CREATE SCHEMA graphile_worker AUTHORIZATION @",
				"@", a.Column("SELECT current_user")[0]))
			a.Run(q.schema)
			a.config.Jobs = a.status().Jobs // which is what init writes into the policy
			require.NotEmpty(t, a.config.Jobs)

			job := strings.NewReplacer("@", "1").Replace
			a.Run(job(cmp.Or(q.old, q.add)))
			capture := a.beginAs(writer)
			for _, step := range []string{cmp.Or(q.due, "SELECT"), q.claim, "INSERT INTO sessions VALUES (2, 'old job')", q.finish} {
				a.Run(job(step))
				time.Sleep(clock.Burst + 20*time.Millisecond) // so that each is a piece of work of its own
			}
			ran := a.Rows()
			a.write(capture, "DELETE FROM notes")
			a.is(rows.Restored, capture.End(t.Context(), atOnce))
			require.Equal(t, ran, a.Rows(), "the old job would run again")

			job = strings.NewReplacer("@", "2").Replace
			for _, a.config.Parallel = range []bool{false, true} {
				capture, other := a.beginAs(writer), a.beginAs(rows.Test{Name: "TestOther", Writes: a.config.Parallel})
				a.write(capture, job(q.add))
				a.Run(job(q.claim))
				done := a.later(time.Second, result+job(q.finish))
				require.Empty(t, reasons(capture.End(t.Context(), atOnce)))
				require.Empty(t, reasons(other.End(t.Context(), atOnce)))
				done()
				require.Equal(t, ran, a.Rows())
			}
		})
	}
}

// A worker that is woken at once may have the job before the write is answered, and some say nothing until they are done.
func TestAJobIsWaitedForHoweverItIsTaken(t *testing.T) {
	t.Parallel()
	for name, q := range map[string]struct{ table, add, early, claim, finish string }{
		"by a number, early": {table: "status INTEGER", add: "0", early: "status = 1", finish: "status = 2"},
		"by a word, early":   {table: "status TEXT", add: "'todo'", early: "status = 'doing'", finish: "status = 'done'"},
		"by any column":      {table: "taker TEXT, done INTEGER", add: "NULL, 0", claim: "taker = 'w1'", finish: "done = 1"},
		"with progress":      {table: "status INTEGER, payload TEXT", add: "0, ''", early: "status = 1", claim: "payload = '50%'", finish: "status = 2"},
		"not at all":         {table: "status TEXT", add: "'pending'", finish: "status = 'done'"},
		"with no way to say": {table: "payload TEXT, done INTEGER", add: "'', 0", finish: "done = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, sqlite, notes, "CREATE TABLE jobs (id INTEGER PRIMARY KEY, "+q.table+")")
			update := func(set string) string {
				if set == "" {
					return "SELECT 1"
				}
				return "UPDATE jobs SET " + set
			}
			before, capture := a.Dump(), a.beginAs(writer)
			a.write(capture, "INSERT INTO jobs VALUES (1, "+q.add+")", update(q.early))
			a.Run(update(q.claim))
			takes := clock.JobPickup + time.Second
			if name == "not at all" {
				takes = time.Second
			}
			done := a.later(takes, result+update(q.finish))
			a.is(rows.Restored, capture.End(t.Context(), atOnce))
			done()
			require.Equal(t, before, a.Dump())
		})
	}
}

func TestWorkThatBeginsBeforeTheAnswerIsWaitedFor(t *testing.T) {
	t.Parallel()
	a := newApp(t, sqlite, notes, "CREATE TABLE exports (id INTEGER PRIMARY KEY, status TEXT)")
	before, capture := a.Dump(), a.beginAs(writer)
	a.write(capture, "INSERT INTO exports VALUES (1, 'pending')", "UPDATE exports SET status = 'processing'")
	done := a.later(time.Second, result+"UPDATE exports SET status = 'ready'")
	a.is(rows.Restored, capture.End(t.Context(), atOnce))
	done()
	require.Equal(t, before, a.Dump())
}

func TestAnOldJobKeepsWhatAnotherOfItsConnectionsWrote(t *testing.T) {
	a := newApp(t, postgres, notes, "CREATE TABLE jobs (id int PRIMARY KEY, state text); INSERT INTO jobs VALUES (1, 'pending')")
	capture := a.beginAs(writer)
	a.AsAdmin(result)
	a.Run("UPDATE jobs SET state = 'done'", "UPDATE loaner_capture_log SET at = (SELECT min(at) FROM loaner_capture_log)") // however slow this is
	ran := a.Rows()
	a.is(rows.Untouched, capture.End(t.Context(), atOnce))
	require.Equal(t, ran, a.Rows())
}
