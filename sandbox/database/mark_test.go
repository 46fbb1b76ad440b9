package database_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/rows"
)

func TestACaptureGoesBackToItsMarks(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		before, rowsBefore, capture := a.Dump(), a.Rows(), a.beginAs(writer)
		a.write(capture, "INSERT INTO notes VALUES (4, 'alice', 'set up', ''); UPDATE notes SET body = 'set up' WHERE id = 1")
		setUp := a.Rows()
		mark, err := capture.Mark(t.Context())
		require.NoError(t, err)
		for _, script := range []string{"DELETE FROM notes", "UPDATE notes SET body = 'edited'"} {
			a.write(capture, script)
			a.is(rows.Restored, capture.RollBack(t.Context(), mark))
			require.Equal(t, setUp, a.Rows())
		}
		a.is(rows.Untouched, capture.RollBack(t.Context(), mark))
		a.is(rows.Restored, capture.RollBack(t.Context(), 0))
		require.Equal(t, rowsBefore, a.Rows())

		a.write(capture, "DELETE FROM comments")
		a.is(rows.Restored, capture.End(t.Context(), atOnce))
		require.Equal(t, before, a.Dump())
	})
}
