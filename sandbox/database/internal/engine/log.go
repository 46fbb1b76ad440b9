package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// An undo holds the changed rows in memory, so it refuses more than this.
var (
	maxEntries = 200_000
	maxBytes   = 256 << 20
)

// tooLarge names the table with the most changes.
type tooLarge struct{ table string }

func (tooLarge) Error() string {
	return fmt.Sprintf("more than %d row changes or %d MB were captured, most of them here; reseed the database, "+
		"and change less in one test or add the table to database.keep", maxEntries, maxBytes>>20)
}

// entries returns the captured tables' part of the log that has not been dealt with, after an entry.
func (u *undo) entries(ctx context.Context, from int64) (entries []schema.Entry, err error) {
	count, bytes, weights := 0, 0, map[string]int{}
	err = u.Entries(ctx, fmt.Sprintf("seq > %d AND undoer <> '%s'", from, schema.Done), func(e schema.Entry) error {
		if u.Shapes[e.Table] == nil {
			return nil
		} else if entries = append(entries, e); e.Undoer != "" {
			return nil
		}
		size := 0
		for _, v := range slices.Concat(e.Old, e.New) {
			size += len(v)
		}
		count, bytes, weights[e.Table] = count+1, bytes+size, weights[e.Table]+size+maxBytes/maxEntries
		if count <= maxEntries && bytes <= maxBytes {
			return nil
		}
		byWeight := func(a, b string) int { return weights[a] - weights[b] }
		return tooLarge{slices.MaxFunc(slices.Collect(maps.Keys(weights)), byWeight)}
	})
	return entries, err
}

// ranges holds numbers of entries, each range by its first and its last.
type ranges [][2]int64

// add takes the numbers in rising order.
func (r *ranges) add(seq int64) {
	if n := len(*r); n > 0 && (*r)[n-1][1] == seq-1 {
		(*r)[n-1][1] = seq
	} else {
		*r = append(*r, [2]int64{seq, seq})
	}
}

func (r ranges) has(seq int64) bool {
	i := sort.Search(len(r), func(i int) bool { return r[i][1] >= seq })
	return i < len(r) && r[i][0] <= seq
}

// markDone takes entries out of every test's sight. It names them, since older ones may still be committed.
func (l *link) markDone(ctx context.Context, done ranges) error {
	for batch := range slices.Chunk(done, 200) {
		where := schema.Join(batch, " OR ", func(r [2]int64) string {
			return fmt.Sprintf("seq BETWEEN %d AND %d", r[0], r[1])
		})
		update := "UPDATE " + l.Own(schema.LogTable) + " SET undoer = '" + schema.Done + "' WHERE " + where
		if err := l.Exec(ctx, update); err != nil {
			return err
		}
	}
	return nil
}

// The log keeps what is dealt with, which tells what earlier tests and seeds did, until it has this many entries.
const maxLog = 100_000

// prune empties a long log that no test needs. Its last entry stays, since SQLite would use the numbers again.
func (l *link) prune(ctx context.Context, last int64) error {
	first, err := l.oldest(ctx)
	if err != nil || last-first < maxLog {
		return err
	}
	return l.retryIfLocked(ctx, func() error {
		return l.Exec(ctx, fmt.Sprint("DELETE FROM ", l.Own(schema.LogTable), " WHERE seq < ", last))
	})
}

func (l *link) oldest(ctx context.Context) (int64, error) {
	return l.number(ctx, "SELECT coalesce(min(seq), 0) FROM "+l.Own(schema.LogTable))
}

// placesOf returns where an entry's rows are: one place, or two if the key has moved.
func placesOf(t *schema.Table, e schema.Entry) (places []place) {
	for _, row := range []schema.Row{e.Old, e.New} {
		if row != nil && !slices.Contains(places, placeOf(t, row)) {
			places = append(places, placeOf(t, row))
		}
	}
	return places
}

// read returns what the places hold. With lock, nobody can change those rows until the transaction ends.
func (l *link) read(ctx context.Context, places []*history, lock bool) (map[place]state, error) {
	states, samples := map[place]state{}, map[*schema.Table][]schema.Row{}
	for _, h := range places {
		states[h.place], samples[h.table] = state{}, append(samples[h.table], h.sample)
	}
	for t, rows := range samples {
		for _, batch := range schema.Batches(rows) {
			var args []any
			tail := "WHERE " + l.Equal(&args, t, batch)
			if lock {
				tail += l.Traits().ForUpdate
			}
			found, err := l.Rows(ctx, t, tail, args)
			if err != nil {
				return nil, fmt.Errorf("table %s: %w", t.Name, err)
			}
			// A collation can make the database find a row for several keys, and so in several batches.
			copies := map[place]int{}
			for _, row := range found {
				p := placeOf(t, row)
				if _, asked := states[p]; asked {
					copies[p]++
					states[p] = state{row, copies[p]}
				}
			}
		}
	}
	return states, nil
}
