package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/rows"
)

// redo is what an undo took on an assumption. It is stored, and has the version of the records.
type redo struct {
	Version int                        `json:"version"`
	Shapes  map[string][]schema.Column `json:"shapes"`
	// Rows has each place as it would be had the undo left those changes, and then as the undo has left it.
	Rows []leftover `json:"rows"`
}

type storeError struct{ error }

// without returns what a place would hold if only the changes were undone that a write of the test's carried.
func (s *step) without(exact bool) state {
	h := &history{place: s.place, sample: s.sample, carried: s.carried}
	for _, e := range s.events {
		if e.ours = e.ours && !e.assumed; !e.byUndo {
			h.events = append(h.events, e)
		}
	}
	want, _ := h.want(s.found, exact)
	return want
}

// store hands on what the steps take that may be someone else's, before they are committed.
func (u *undo) store(steps []*step) error {
	kept := map[*step]state{}
	for _, s := range steps {
		if s.blocked == "" && slices.ContainsFunc(s.events, func(e event) bool { return e.ours && e.assumed }) {
			if theirs := s.without(u.Traits().Exact); !theirs.equal(s.want) {
				kept[s] = theirs
			}
		}
	}
	if u.taking = nil; len(kept) == 0 {
		return nil
	}
	for _, s := range steps {
		if theirs, ok := kept[s]; ok {
			u.taking = append(u.taking, u.describe(s.table.Name, span{s.want, theirs}))
		}
	}
	addParents(kept, steps)
	r := redo{Version: version, Shapes: map[string][]schema.Column{}}
	for _, s := range steps {
		if theirs, ok := kept[s]; ok {
			r.Rows = append(r.Rows, leftover{Table: s.table.Name, span: span{theirs, s.want}})
			r.Shapes[s.table.Name] = s.table.Columns
		}
	}
	data, err := json.Marshal(r)
	if keep := u.database.Config.Store; err == nil && keep != nil {
		err = keep(rows.Taken{ID: fmt.Sprint(u.id, "-", u.ours[0].Seq), Test: u.Test, Rows: u.taking, Data: data})
	}
	if err != nil {
		return storeError{fmt.Errorf("cannot keep what the undo would take: %w", err)}
	}
	return nil
}

// addParents adds the test's new rows without which the kept ones could not come back.
func addParents(kept map[*step]state, steps []*step) {
	var queue []*step
	for s := range kept {
		queue = append(queue, s)
	}
	parents := map[*schema.ForeignKey]map[string]*step{}
	for ; len(queue) > 0; queue = queue[1:] {
		child := queue[0]
		for i := range child.table.Foreign {
			key := &child.table.Foreign[i]
			if parents[key] == nil {
				parents[key] = map[string]*step{}
				for _, s := range steps {
					if s.table == key.Parent && s.blocked == "" && s.want.Row == nil && s.found.Row != nil {
						parents[key][s.found.Row.Pick(key.Referred).ID()] = s
					}
				}
			}
			if parent := parents[key][gives(kept[child], child.want, key.Columns).ID()]; parent != nil && !has(kept, parent) {
				kept[parent], queue = parent.found, append(queue, parent)
			}
		}
	}
}

// Redo is the recovery of a record whose leftovers are the undo's own changes.
func (d *Database) Redo(ctx context.Context, data []byte) (report rows.Report, err error) {
	var taken redo
	if err := json.Unmarshal(data, &taken); err != nil {
		return report, err
	} else if taken.Version > version {
		return report, fmt.Errorf("it has version %d, and this Loaner reads up to %d; upgrade it", taken.Version, version)
	}
	r := newRecord(d.Config, rows.Test{Name: "loaner redo", Writes: true, Wait: clock.Turn})
	err = d.withTurn(ctx, r, func(ctx context.Context, l *link) error {
		others, _, err := l.finishDead(ctx)
		if err != nil {
			return err
		}
		tables, err := l.reopen(ctx, r, others)
		if err != nil {
			return err
		}
		r.Shapes, r.Left = shapes(tables), taken.Rows
		maps.Copy(r.Shapes, taken.Shapes)
		if err := l.briefly(ctx, func() error { return l.put(ctx, r.id, false, r) }); err != nil {
			return err
		}
		report = l.finishFor(ctx, r)
		r.Left, r.Lost = nil, nil // the caller still has them
		return l.tidy(ctx, r)
	})
	report.Err = d.wrap(report.Err)
	return report, err
}
