package database_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/rows"
)

// In orgs, alice and bob are in 1, and carol is alone in 2.
const orgs = `
CREATE TABLE orgs (id INTEGER PRIMARY KEY, name VARCHAR(20));
CREATE TABLE members (org INTEGER, account VARCHAR(20), PRIMARY KEY (org, account),
	FOREIGN KEY (org) REFERENCES orgs (id) ON DELETE CASCADE);
CREATE TABLE tasks (id INTEGER PRIMARY KEY, org INTEGER, title VARCHAR(20), body VARCHAR(20),
	FOREIGN KEY (org) REFERENCES orgs (id) ON DELETE CASCADE);
CREATE TABLE files (id INTEGER PRIMARY KEY, task INTEGER, FOREIGN KEY (task) REFERENCES tasks (id) ON DELETE CASCADE);
CREATE TABLE links (id INTEGER PRIMARY KEY, file INTEGER, FOREIGN KEY (file) REFERENCES files (id) ON DELETE SET NULL);
INSERT INTO orgs VALUES (1, 'ours'), (2, 'theirs');
INSERT INTO members VALUES (1, 'alice'), (1, 'bob'), (2, 'carol');
INSERT INTO tasks VALUES (1, 1, 'one', ''), (2, 1, 'two', ''), (3, 2, 'three', '');
INSERT INTO files VALUES (1, 1), (2, 2), (3, 3);
INSERT INTO links VALUES (1, 1), (2, 3)`

var bob = rows.Test{Account: "bob", Name: "TestBob", Writes: true}

func inOrgs(t *testing.T, test func(*testing.T, *app)) {
	everywhere(t, orgs, func(t *testing.T, a *app) {
		const mine = " IN (SELECT org FROM members WHERE account = {account})"
		a.config.Owned = map[string]string{"orgs": "id" + mine, "members": "org" + mine, "tasks": "org" + mine}
		test(t, a)
	})
}

func (a *app) titles() []string { return a.Column("SELECT title FROM tasks ORDER BY id") }

func TestWhatBelongsToAnOwnedChangeComesBack(t *testing.T) {
	inOrgs(t, func(t *testing.T, a *app) {
		const create = "INSERT INTO orgs VALUES (3, 'new'); INSERT INTO members VALUES (3, 'alice'); INSERT INTO tasks VALUES (4, 3, '', ''); INSERT INTO files VALUES (4, 4);"
		const handOver = "INSERT INTO members VALUES (3, 'carol'); DELETE FROM members WHERE org = 3 AND account = 'alice'"
		for _, script := range []string{
			"DELETE FROM tasks WHERE id = 1",
			"DELETE FROM links WHERE file = 1; DELETE FROM files WHERE task = 1; DELETE FROM tasks WHERE id = 1",
			"DELETE FROM orgs WHERE id = 1",
			"DELETE FROM members WHERE account = 'alice'",
			create + handOver,
		} {
			report := a.undoes(script)
			require.Empty(t, report.LeftAlone, script)
		}

		before, capture := a.Dump(), a.beginAs(writer)
		for _, script := range []string{create, handOver, "UPDATE orgs SET name = 'renamed' WHERE id = 3"} {
			a.write(capture, script)
		}
		report := capture.End(t.Context(), atOnce)
		a.is(rows.Restored, report)
		require.Empty(t, report.Strays)
		require.Equal(t, before, a.Dump())
	})
}

func TestAColleaguesEditStays(t *testing.T) {
	inOrgs(t, func(t *testing.T, a *app) {
		capture := a.beginAs(writer)
		a.Run("UPDATE tasks SET title = 'by carol' WHERE id = 3; INSERT INTO tasks VALUES (4, 2, 'by carol', '')")
		a.Run("UPDATE tasks SET title = 'by bob' WHERE id = 2")
		a.write(capture, "INSERT INTO members VALUES (2, 'alice')")
		a.write(capture, "DELETE FROM members WHERE org = 1 AND account = 'alice'")
		a.Run("UPDATE tasks SET title = 'by bob' WHERE id = 1")
		report := capture.End(t.Context(), atOnce)
		a.is(rows.Restored, report)
		require.Equal(t, []string{"by bob", "by bob", "by carol", "by carol"}, a.titles())
		require.Equal(t, []string{"1"}, a.Column("SELECT org FROM members WHERE account = 'alice'"))
		require.Equal(t, []string{"tasks 2"}, named(report.LeftAlone))
	})
}

func TestAColleaguesEditAfterAWriteStays(t *testing.T) {
	inOrgs(t, func(t *testing.T, a *app) {
		capture := a.beginAs(writer)
		a.write(capture, "INSERT INTO members VALUES (2, 'alice'); UPDATE tasks SET title = 'by alice' WHERE id = 1")
		time.Sleep(clock.LateRow + clock.Burst)
		a.Run("UPDATE tasks SET title = 'by carol' WHERE id = 3", "UPDATE tasks SET title = 'by its job' WHERE id = 1")
		report := capture.End(t.Context(), atOnce)
		a.is(rows.Restored, report)
		require.Equal(t, []string{"one", "two", "by carol"}, a.titles())
		require.Equal(t, []string{"tasks 3"}, named(report.LeftAlone))
	})
}

func TestAJobInASharedDatabaseIsWaitedForAndUndone(t *testing.T) {
	t.Parallel()
	inOrgs(t, func(t *testing.T, a *app) {
		t.Parallel()
		a.Run("CREATE TABLE jobs (id INTEGER PRIMARY KEY, payload TEXT, state VARCHAR(20))")
		before, capture := a.Dump(), a.beginAs(writer)
		a.write(capture, "UPDATE tasks SET title = 'saved' WHERE id = 1", "INSERT INTO jobs VALUES (1, '', 'queued')")
		a.Run("UPDATE jobs SET state = 'running'")
		done := a.later(time.Second, "INSERT INTO tasks VALUES (4, 1, '', ''); INSERT INTO files VALUES (4, 4); UPDATE jobs SET state = 'done'")
		report := capture.End(t.Context(), atOnce)
		done()
		a.is(rows.Restored, report)
		require.Equal(t, before, a.Dump())
	})
}

func TestTwoAccountsInOneOrganisationTakeBackTheirOwn(t *testing.T) {
	inOrgs(t, func(t *testing.T, a *app) {
		before := a.Dump()
		alice, second := a.beginAs(writer), a.beginAs(bob)
		a.write(alice, "UPDATE tasks SET title = 'by alice' WHERE id = 1")
		a.write(second, "UPDATE tasks SET title = 'by bob' WHERE id = 2")
		a.is(rows.Restored, alice.End(t.Context(), atOnce))
		require.Equal(t, []string{"one", "by bob", "three"}, a.titles())

		alice = a.beginAs(writer)
		a.write(alice, "UPDATE tasks SET title = 'by alice' WHERE id = 2")
		a.is(rows.Deferred, second.End(t.Context(), atOnce))
		require.Equal(t, []string{"one", "by alice", "three"}, a.titles())
		a.is(rows.Restored, alice.End(t.Context(), atOnce))
		require.Equal(t, before, a.Dump())
	})
}
