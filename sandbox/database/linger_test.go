package database_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/rows"
)

// generation changes whenever a trigger is made.
var generation = map[string]string{
	sqlite:   "PRAGMA schema_version",
	postgres: "SELECT max(oid) FROM pg_trigger",
	mariadb:  "SELECT max(created) FROM information_schema.triggers WHERE event_object_schema = DATABASE()",
}

func (a *app) awaitDump(want []string) {
	a.t.Helper()
	for deadline := time.Now().Add(time.Minute); strings.Contains(strings.Join(a.Schema(), " "), "loaner"); {
		require.True(a.t, time.Now().Before(deadline), "still there: %s", a.Schema())
		time.Sleep(100 * time.Millisecond)
	}
	require.Equal(a.t, want, a.Dump())
}

func TestTheCaptureOutlastsATestAndNotTheRun(t *testing.T) {
	together(t, notes, func(t *testing.T, a *app) {
		before := a.Dump()
		a.config.Linger = true
		a.is(rows.Restored, a.test(atOnce, "DELETE FROM notes"))
		made := a.Column(generation[a.Kind])
		a.is(rows.Restored, a.test(atOnce, "DELETE FROM notes"))
		require.Equal(t, made, a.Column(generation[a.Kind]))
		require.Empty(t, a.status().Tests)

		written, kill := a.victim("VICTIM_LINGERS=1") // whose helper takes over, and outlives it
		written()
		kill()
		a.awaitDump(before)
	})
}

func TestAMigrationBetweenTwoTests(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Linger = true
		for _, c := range []struct{ migration, edit string }{
			{"SELECT 1", "DELETE FROM notes"},
			{"ALTER TABLE notes ADD extra INTEGER; UPDATE notes SET extra = id", "UPDATE notes SET extra = 0"},
			{"CREATE TABLE tags (id INTEGER PRIMARY KEY); INSERT INTO tags VALUES (1)", "DELETE FROM tags"},
			{"ALTER TABLE comments RENAME TO remarks", "DELETE FROM notes"},
			{"DROP TABLE tags; CREATE TABLE tags (id INTEGER PRIMARY KEY); INSERT INTO tags VALUES (2)", "DELETE FROM tags"},
			{"ALTER TABLE notes DROP COLUMN extra; UPDATE notes SET body = 'migrated'", "DELETE FROM notes"},
			{map[string]string{
				sqlite: "DELETE FROM sessions", mariadb: "TRUNCATE sessions",
				postgres: "ALTER TABLE sessions DISABLE TRIGGER USER; TRUNCATE sessions; ALTER TABLE sessions ENABLE TRIGGER USER",
			}[a.Kind], "INSERT INTO sessions VALUES (5, '')"},
			{"DROP TABLE loaner_capture_tests", "DELETE FROM notes"},
		} {
			if a.Kind == sqlite && strings.Contains(c.migration, "DROP COLUMN") {
				require.NoError(t, a.database().Tidy(t.Context()))
			}
			a.Run(c.migration)
			migrated := a.Rows()
			a.is(rows.Restored, a.test(atOnce, c.edit))
			require.Equal(t, migrated, a.Rows(), c.migration)
		}
		require.NoError(t, a.database().Tidy(t.Context()))
		require.Empty(t, a.status().Installed)
	})
}

func TestAnOpenReaderStallsNeitherTestsNorTheApplication(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{postgres, mariadb} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a := newApp(t, kind, notes)
			before := a.Dump()
			a.config.Linger = true
			a.is(rows.Restored, a.test(atOnce, "DELETE FROM notes"))
			tx, err := a.Begin()
			require.NoError(t, err)
			_, err = tx.Exec("SELECT * FROM sessions")
			require.NoError(t, err)
			a.is(rows.Restored, a.test(atOnce, "DELETE FROM notes"))
			a.is(rows.Untouched, a.beginAs(reader).End(t.Context(), atOnce))

			removed := make(chan error)
			go func() { removed <- a.database().Tidy(t.Context()) }()
			var stalled time.Duration
			start := time.Now()
			for err = nil; err == nil; {
				asked := time.Now()
				a.Run("SELECT * FROM sessions")
				if took := time.Since(asked); took > 10*time.Millisecond {
					stalled += took
				}
				select {
				case err = <-removed:
					require.ErrorContains(t, err, "sessions")
				case <-time.After(2 * time.Millisecond):
				}
			}
			require.Less(t, stalled, time.Since(start)/2)
			a.is(rows.Restored, a.test(atOnce, "DELETE FROM notes"))
			require.NoError(t, tx.Rollback())
			a.awaitDump(before)
		})
	}
}

func TestAReaderDoesWithoutTriggersThatItCannotMake(t *testing.T) {
	t.Parallel()
	a := newApp(t, mariadb, notes)
	a.config.Linger = true
	before := a.Dump()
	tx, err := a.Begin()
	require.NoError(t, err)
	_, err = tx.Exec("SELECT * FROM sessions")
	require.NoError(t, err)
	capture, earlier, err := a.database().Begin(t.Context(), reader)
	require.NoError(t, err)
	require.Nil(t, capture)
	require.ErrorContains(t, earlier[0].Err, "table sessions")
	require.NoError(t, tx.Rollback())
	a.awaitDump(before)
}
