package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// entries returns the part of the log that has not been dealt with, from the start of the test.
func (l *link) entries(ctx context.Context, from int64) (entries []schema.Entry, err error) {
	count, bytes, weights := 0, 0, map[string]int{}
	err = l.Entries(ctx, fmt.Sprintf("seq > %d AND undoer <> '%s'", from, schema.Done), func(e schema.Entry) error {
		if entries = append(entries, e); e.Undoer != "" {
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

// markDone takes entries out of every test's sight. It names them, since older ones may still be committed.
func (l *link) markDone(ctx context.Context, entries []schema.Entry) error {
	var runs []string
	for start, i := 0, 0; i < len(entries); i++ {
		if i+1 == len(entries) || entries[i+1].Seq != entries[i].Seq+1 {
			runs, start = append(runs, fmt.Sprintf("seq BETWEEN %d AND %d", entries[start].Seq, entries[i].Seq)), i+1
		}
	}
	for batch := range slices.Chunk(runs, 200) {
		update := "UPDATE " + l.Own(schema.LogTable) + " SET undoer = '" + schema.Done + "' WHERE "
		if err := l.Exec(ctx, update+strings.Join(batch, " OR ")); err != nil {
			return err
		}
	}
	return nil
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
