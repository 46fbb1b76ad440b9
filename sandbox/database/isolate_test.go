package database_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/rows"
)

func TestOneRowThatCannotGoBackKeepsOnlyItsDependants(t *testing.T) {
	everywhere(t, notes+`; INSERT INTO notes VALUES (4, 'bob', 'fourth', 'four'), (5, 'bob', 'fifth', 'five')`,
		func(t *testing.T, a *app) {
			before := a.Dump()
			report := a.test(rows.Ending{Keep: true, Settle: 1}, `DELETE FROM notes WHERE id IN (1, 3);
				UPDATE notes SET title = 'x' WHERE id = 4; UPDATE notes SET title = 'fourth' WHERE id = 5;
				UPDATE notes SET title = 'fifth' WHERE id = 4; UPDATE sessions SET token = 'new'`)
			a.Run("INSERT INTO notes VALUES (9, 'carol', 'first', 'in the way')")

			report = a.recover(report.ID)
			a.is(rows.Unrestored, report)
			require.Contains(t, reasons(report), "notes: the database refused the undo")
			require.Len(t, report.Leftovers, 3, "the note and its two comments")
			require.Equal(t, []string{"second", "third", "fourth", "fifth", "first"}, a.Column("SELECT title FROM notes ORDER BY id"))
			require.Equal(t, []string{"on third"}, a.Column("SELECT body FROM comments"))
			require.Equal(t, []string{"old"}, a.Column("SELECT token FROM sessions"))

			a.Run("DELETE FROM notes WHERE id = 9")
			a.is(rows.Restored, a.recover(report.ID))
			require.Equal(t, before, a.Dump())
		})
}

func TestHalfOfARowIsNeverKept(t *testing.T) {
	everywhere(t, `CREATE TABLE users (id INTEGER PRIMARY KEY);
		CREATE TABLE profiles (id INTEGER PRIMARY KEY, FOREIGN KEY (id) REFERENCES users (id));
		CREATE TABLE todos (id INTEGER PRIMARY KEY, who INTEGER, FOREIGN KEY (who) REFERENCES users (id))`,
		func(t *testing.T, a *app) {
			a.config.Keep = []string{"users"}
			_, _, err := a.database().Begin(t.Context(), writer)
			require.ErrorContains(t, err, "table users is kept, and its rows come and go with those of profiles, which")
			a.config.Keep = []string{"users", "profiles"}
			a.undoes("INSERT INTO todos VALUES (1, NULL)")
		})
}
