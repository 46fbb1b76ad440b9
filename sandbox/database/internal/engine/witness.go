package engine

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// witnesses show a TRUNCATE that fires no trigger: it takes a row away that the log knows nothing of.
type witnesses struct {
	// Rows holds the identity of one row of each table.
	Rows map[string]schema.Row `json:"rows"`
	// Truncations is the server's count, for the tables whose witness is deleted in the ordinary way.
	Truncations int64 `json:"truncations"`
}

func (l *link) truncations(ctx context.Context) (n int64, err error) {
	err = l.Each(ctx, l.Traits().Truncations, nil, func(row *sql.Rows) error { return row.Scan(new(string), &n) })
	return n, err
}

// witnesses picks one row of each table that the log does not mention.
func (l *link) witnesses(ctx context.Context, tables []*schema.Table) (_ *witnesses, err error) {
	w, byName := &witnesses{Rows: map[string]schema.Row{}}, map[string]*schema.Table{}
	if w.Truncations, err = l.truncations(ctx); err != nil {
		return nil, err
	}
	for _, t := range tables {
		rows, err := l.Rows(ctx, t, "LIMIT 1", nil)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Name, err)
		} else if len(rows) > 0 {
			witness := make(schema.Row, len(t.Columns))
			for _, i := range t.Identity() {
				witness[i] = rows[0][i]
			}
			w.Rows[t.Name], byName[t.Name] = witness, t
		}
	}
	return w, l.Entries(ctx, "undoer <> '"+schema.Done+"'", func(e schema.Entry) error {
		for _, row := range []schema.Row{e.Old, e.New} {
			t := byName[e.Table]
			if t != nil && len(row) == len(t.Columns) && placeOf(t, row) == placeOf(t, w.Rows[t.Name]) {
				delete(w.Rows, t.Name)
				delete(byName, t.Name)
			}
		}
		return nil
	})
}

// truncated returns the tables that have been truncated, or may have been.
func (u *undo) truncated(ctx context.Context) (names []string, err error) {
	if u.Witnesses == nil {
		return nil, nil
	}
	var all histories
	for name, row := range u.Witnesses.Rows {
		if t := u.tables[name]; t != nil {
			all.of(t, row)
		}
	}
	picked := slices.Clone(all.list)
	now, err := u.read(ctx, picked, false)
	if err != nil {
		return nil, err
	}
	count, err := u.truncations(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := u.entries(ctx, u.From) // after the rows, so that it explains all that they show
	for _, e := range entries {
		if t := u.tables[e.Table]; t != nil && fits(t, e) {
			all.add(t, e, true)
		}
	}
	for _, h := range picked {
		gone := now[h.place].Row == nil
		// Once a row has been missing, it shows nothing about the others.
		missing := gone || h.wasInserted(entries)
		if gone && len(h.events) == 0 || missing && count != u.Witnesses.Truncations {
			names = append(names, h.table.Name)
		}
	}
	return names, err
}

func (h *history) wasInserted(entries []schema.Entry) bool {
	return len(h.events) > 0 && slices.ContainsFunc(entries, func(e schema.Entry) bool {
		return e.Table == h.table.Name && fits(h.table, e) && e.New != nil && placeOf(h.table, e.New) == h.place &&
			(e.Old == nil || placeOf(h.table, e.Old) != h.place)
	})
}
