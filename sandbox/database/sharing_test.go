package database_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/rows"
)

var (
	reader = rows.Test{Account: "bob", Name: "TestReader"}
	owned  = map[string]string{"notes": "owner = {account}", "comments": "note IN (SELECT id FROM notes WHERE owner = {account})"}
)

func TestKeptTablesStay(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Keep = []string{"sess*"}
		report := a.test(atOnce, "UPDATE sessions SET token = 'rotated'; UPDATE notes SET body = NULL WHERE id = 2")
		a.is(rows.Restored, report)
		require.Equal(t, []string{"rotated"}, a.Column("SELECT token FROM sessions"))
		require.Equal(t, []rows.Row{{Table: "notes", Change: rows.Updated, Cells: []rows.Cell{
			{Column: "id", Key: true, Old: new("2"), New: new("2")}, {Column: "owner", Old: new("alice"), New: new("alice")},
			{Column: "title", Old: new("second"), New: new("second")}, {Column: "body", Old: new("two")},
		}}}, report.Undone)
	})
}

func TestARowThatAKeptOneRefersToStays(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Keep = []string{"comments"}
		report := a.test(atOnce, "INSERT INTO notes (id) VALUES (4); INSERT INTO comments VALUES (4, 4, 'kept')")
		a.is(rows.Unrestored, report)
		require.Contains(t, reasons(report), "a row of comments")
		require.Len(t, a.Column("SELECT id FROM comments"), 4)
	})
}

func TestWritersTakeTurns(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		first, second := a.beginAs(writer), rows.Test{Account: "bob", Name: "TestSecond", Writes: true}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, _, err := a.database().Begin(ctx, second)
		require.ErrorContains(t, err, "TestWriter on")
		require.Equal(t, rows.Running, a.status().Tests[0].State)
		_, err = a.database().Recover(t.Context(), a.status().Tests[0].ID)
		require.ErrorContains(t, err, "still running")
		a.is(rows.Untouched, first.End(t.Context(), atOnce))
		a.is(rows.Untouched, a.beginAs(second).End(t.Context(), atOnce))
	})
}

func TestAReadersRowsComeBackWhenItRanAlone(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		before, capture := a.Dump(), a.beginAs(reader)
		a.read(capture, "UPDATE notes SET body = 'seen'")
		a.is(rows.Restored, capture.End(t.Context(), atOnce))
		require.Equal(t, before, a.Dump())

		capture, beside := a.beginAs(reader), a.beginAs(writer)
		a.write(beside, "DELETE FROM comments")
		a.is(rows.Untouched, capture.End(t.Context(), atOnce))
		require.Empty(t, a.Column("SELECT id FROM comments"), "the writer's change lasts as long as the writer")
		a.is(rows.Restored, beside.End(t.Context(), atOnce))
		require.Equal(t, before, a.Dump())
	})
}

func TestALateWriteIsWaitedFor(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		before, capture, job := a.Dump(), a.beginAs(writer), make(chan error)
		a.write(capture, "DELETE FROM comments")
		tx, err := a.Begin()
		require.NoError(t, err)
		_, err = tx.Exec("UPDATE sessions SET token = 'by a job'")
		require.NoError(t, err)
		time.AfterFunc(700*time.Millisecond, func() { job <- tx.Commit() })
		a.is(rows.Restored, capture.End(t.Context(), rows.Ending{}))
		require.NoError(t, <-job)
		require.Equal(t, before, a.Dump())
	})
}

func TestKeptRowsOutliveOtherTests(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		before := a.Dump()
		kept := a.test(rows.Ending{Keep: true, Settle: 1}, "DELETE FROM notes WHERE id = 1")
		a.is(rows.Kept, kept)
		require.Len(t, a.status().Tests[0].Leftovers, 3)
		require.Zero(t, a.status().Triggers)
		a.undoes("DELETE FROM notes")
		a.is(rows.Restored, a.recover(kept.ID))
		require.Equal(t, before, a.Dump())
	})
}

func TestOnlyOwnedRowsAreTouched(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Owned = owned
		a.undoes("DELETE FROM notes WHERE id = 1; INSERT INTO notes (id, owner) VALUES (4, 'alice'); INSERT INTO comments VALUES (4, 4, '')")
		a.undoes("UPDATE notes SET owner = 'bob' WHERE id = 2")

		report := a.test(atOnce, "UPDATE notes SET body = 'both'")
		a.is(rows.Restored, report)
		require.Equal(t, []string{"one", "two", "both"}, a.Column("SELECT body FROM notes ORDER BY id"))
		require.Len(t, report.LeftAlone, 1)
		require.Empty(t, report.Strays)

		report = a.test(atOnce, "UPDATE notes SET owner = 'alice' WHERE id = 3; DELETE FROM sessions")
		require.Equal(t, []string{"POST /edit"}, report.Strays)
		require.Len(t, report.LeftAlone, 2)
		require.Empty(t, a.status().Installed)
	})
}

func TestAColleaguesRowIsNotCascadedAway(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Owned = map[string]string{"notes": owned["notes"]}
		before, capture := a.Dump(), a.beginAs(writer)
		a.write(capture, "INSERT INTO notes (id, owner) VALUES (4, 'alice'); UPDATE notes SET body = 'x' WHERE id = 1")
		a.Run("INSERT INTO comments VALUES (4, 4, 'by a colleague')")
		report := capture.End(t.Context(), atOnce)
		a.is(rows.Unrestored, report)
		require.Len(t, report.Undone, 1)
		require.True(t, report.Leftovers[0].Conflict)
		require.Len(t, a.Column("SELECT id FROM comments"), 4)

		a.Run("DELETE FROM comments WHERE id = 4")
		a.is(rows.Restored, a.recover(report.ID))
		require.Equal(t, before, a.Dump())
	})
}

func TestTwoAccountsWriteAtOnce(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Owned = owned
		before := a.Dump()
		alice, bob := a.beginAs(writer), a.beginAs(rows.Test{Account: "bob", Writes: true})
		a.write(alice, "DELETE FROM notes WHERE id = 1")
		a.write(bob, "DELETE FROM notes WHERE id = 3")
		a.is(rows.Restored, alice.End(t.Context(), atOnce))
		require.Equal(t, []string{"1", "2"}, a.Column("SELECT id FROM notes ORDER BY id"))
		a.is(rows.Restored, bob.End(t.Context(), atOnce))
		require.Equal(t, before, a.Dump())
	})
}

func TestTheAccountIsBound(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Owned = map[string]string{"notes": "owner = '{account}'"}
		capture := a.beginAs(rows.Test{Account: "x' OR 'a' = 'a", Writes: true})
		a.write(capture, "UPDATE notes SET body = 'theirs'")
		require.Empty(t, capture.End(t.Context(), atOnce).Undone)

		a.config.Owned = map[string]string{"notes": "ownr = {account}", "note": "1 = 1"}
		_, _, err := a.database().Begin(t.Context(), writer)
		require.ErrorContains(t, err, "database.owned.notes is not a condition")
		require.ErrorContains(t, err, "the table note, which does not exist")
	})
}

func TestOwnedRowsAreFoundAmongManyOthers(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Owned = owned
		var values []string
		for id := 10; id < 510; id++ {
			values = append(values, fmt.Sprintf("(%d, %d, 'x')", id, 1+id%2*2))
		}
		a.is(rows.Restored, a.test(atOnce, "INSERT INTO comments VALUES "+strings.Join(values, ", ")))
		require.Empty(t, a.Column("SELECT id FROM comments WHERE id >= 10 AND note = 1"))
		require.Len(t, a.Column("SELECT id FROM comments WHERE id >= 10"), 250)
	})
}
