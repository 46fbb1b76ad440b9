package database_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

func TestParallelWritersTakeBackTheirOwnRows(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Parallel = true
		before := a.Dump()
		first, second := a.beginAs(writer), a.beginAs(bob)
		a.write(first, "DELETE FROM notes WHERE id = 1")
		a.write(second, "UPDATE notes SET body = 'second' WHERE id = 3")
		a.is(rows.Restored, first.End(t.Context(), atOnce))
		require.Equal(t, []string{"one", "two", "second"}, a.bodies())
		a.is(rows.Restored, second.End(t.Context(), atOnce))
		require.Equal(t, before, a.Dump())

		a.config.Parallel = false
		first = a.beginAs(writer)
		a.config.Parallel = true
		_, _, err := a.database().Begin(t.Context(), bob)
		require.ErrorContains(t, err, "make them agree")
		a.is(rows.Untouched, first.End(t.Context(), atOnce))
	})
}

func TestNothingGoesBackUnderARunningTest(t *testing.T) {
	everywhere(t, notes, func(t *testing.T, a *app) {
		a.config.Parallel = true
		before := a.Dump()
		for name, c := range map[string]struct{ first, second, neither string }{
			"one row":        {first: "UPDATE notes SET body = 'first' WHERE id = 1", second: "UPDATE notes SET title = 'x' WHERE id = 1"},
			"a foreign key":  {first: "INSERT INTO notes (id) VALUES (4)", second: "INSERT INTO comments VALUES (4, 4, '')"},
			"a unique value": {first: "UPDATE notes SET title = 'x' WHERE id = 1", second: "UPDATE notes SET title = 'first' WHERE id = 2"},
			"no owner":       {first: "SELECT 1", second: "SELECT 1", neither: "INSERT INTO notes (id) VALUES (4)"},
		} {
			first, second := a.beginAs(writer), a.beginAs(bob)
			a.write(first, c.first)
			a.write(second, c.second)
			if c.neither != "" {
				a.Run(c.neither)
			}
			during := a.Rows()
			a.write(first, "DELETE FROM sessions")
			a.is(rows.Deferred, first.End(t.Context(), atOnce))
			require.Equal(t, during, a.Rows(), name)
			third := a.beginAs(writer) // which has nothing to do with them
			last, other := second.End(t.Context(), atOnce), third.End(t.Context(), atOnce)
			if c.neither != "" && last.State == rows.Deferred { // but which it may have seeded just before it came
				last, other.State = other, rows.Untouched
			}
			a.is(rows.Restored, last)
			a.is(rows.Untouched, other)
			require.Equal(t, before, a.Dump(), name)
		}
	})
}

func TestRandomParallelTestsOnRandomSchemas(t *testing.T) {
	seeds := uint64(4)
	if *full {
		seeds = 300
	}
	for _, kind := range dbtest.Kinds {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				g := generator{Rand: rand.New(rand.NewPCG(seed, 1)), kind: kind, tables: 1 + int(seed%4)}
				a := newApp(t, kind)
				a.config.Parallel = true
				log, before := g.populate(a), a.Dump()
				var running []rows.Capture
				for step := 0; step < 40 || len(running) > 0; step++ {
					i, statement := g.IntN(max(1, len(running))), g.statement()
					switch action := g.IntN(10); {
					case step < 40 && (len(running) == 0 || action < 2 && len(running) < 3):
						running = append(running, a.beginAs(rows.Test{Name: fmt.Sprint("Test", step), Writes: true}))
						log = append(log, "-- one begins")
					case step >= 40 || action == 2:
						report := running[i].End(t.Context(), atOnce)
						running, log = slices.Delete(running, i, i+1), append(log, fmt.Sprint("-- ", i, " ends ", report.State))
						require.NoError(t, report.Err, strings.Join(log, "\n"))
						require.Empty(t, reasons(report), strings.Join(log, "\n"))
					case action == 3:
						_, err := a.Exec(statement)
						log = append(log, fmt.Sprintf("%s; -- by nobody: %v", statement, err))
					default:
						answered, err := running[i].Sending(t.Context(), "POST /edit")
						require.NoError(t, err)
						_, err = a.Exec(statement)
						answered(200)
						log = append(log, fmt.Sprintf("%s; -- by %d: %v", statement, i, err))
					}
				}
				require.Equal(t, before, a.Dump(), strings.Join(log, "\n"))
			})
		}
	}
}
