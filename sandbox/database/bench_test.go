package database_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

// BenchmarkOneEdit times all that the database adds to a test once the triggers are there, but for the wait.
func BenchmarkOneEdit(b *testing.B) {
	for _, kind := range dbtest.Kinds {
		for _, tables := range []int{100, 1000} {
			b.Run(fmt.Sprint(kind, "/", tables), func(b *testing.B) {
				db := dbtest.New(b, kind)
				if kind == sqlite {
					db.Run("PRAGMA journal_mode = WAL")
				}
				for i := range tables {
					db.Run(fmt.Sprintf("CREATE TABLE t%d (id INTEGER PRIMARY KEY, title VARCHAR(40), amount INTEGER)", i))
				}
				db.Run("INSERT INTO t0 VALUES (1, 'seeded', 1)")
				d, err := rows.Open(rows.Config{URL: db.URL, Linger: true})
				require.NoError(b, err)
				edit := func() {
					capture, _, err := d.Begin(b.Context(), writer)
					require.NoError(b, err)
					db.Run("UPDATE t0 SET title = 'edited'")
					require.Equal(b, rows.Restored, capture.End(b.Context(), atOnce).State)
				}
				edit()
				for b.Loop() {
					edit()
				}
			})
		}
	}
}
