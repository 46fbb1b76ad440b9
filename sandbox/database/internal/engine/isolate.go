package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// isolateFor bounds the search for single rows. Groups that have failed by then stay whole, and a recovery goes on.
const isolateFor = 15 * time.Second

// isolate finds the steps that make an undo fail, and notes them in u.refused, so that the others can be taken.
// It tries ever smaller groups, each in a transaction that it rolls back.
func (u *undo) isolate(ctx context.Context, steps []*step, cause error) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s *step) bool {
		return !s.byTest() || s.found.equal(s.want)
	})
	needs, refused := dependencies(steps), map[place]string{}
	refuse := func(group []*step, cause error) {
		for _, s := range group {
			refused[s.place] = refusedUndo(cause)
		}
	}
	refuse(steps, cause)
	var queue [][]*step
	for _, t := range slices.Sorted(maps.Keys(u.tables)) {
		queue = append(queue, slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.table.Name != t }))
	}
	for tables, deadline := len(queue), time.Now().Add(isolateFor); len(queue) > 0; tables-- {
		group := slices.DeleteFunc(slices.Clone(queue[0]), func(s *step) bool { return refused[s.place] == "" })
		if queue = queue[1:]; len(group) == 0 || tables <= 0 && time.Now().After(deadline) {
			continue
		}
		u.refused = maps.Clone(refused)
		needs.admit(u.refused, group)
		switch err := u.transaction(ctx, u.id, func() (commit bool, err error) {
			u.owned = map[place]bool{}
			_, err = u.passes(ctx)
			return false, err
		}); {
		case err == nil:
			refused = u.refused
		case u.Busy(err) || ctx.Err() != nil:
			return err
		default:
			if refuse(group, err); len(group) > 1 {
				queue = append(queue, group[:len(group)/2], group[len(group)/2:])
			}
		}
	}
	u.refused = refused
	return nil
}

func refusedUndo(cause error) string { return "the database refused the undo: " + cause.Error() }

// movement is values that arrive in some columns of a table, or leave them.
type movement struct {
	table           *schema.Table
	columns, values string
	leaves          bool
}

// prerequisites says which movements each step needs, and which steps make each movement.
type prerequisites struct {
	needs map[*step][]movement
	makes map[movement][]*step
}

// dependencies finds what has to go back together. A row needs its parent back, and its unique values free;
// a parent can go only after its children.
func dependencies(steps []*step) prerequisites {
	p := prerequisites{map[*step][]movement{}, map[movement][]*step{}}
	byTable := map[*schema.Table][]*step{}
	for _, s := range steps {
		byTable[s.table] = append(byTable[s.table], s)
	}
	moved := func(s *step, columns []int, leaves bool) schema.Row {
		if leaves {
			return gives(s.found, s.want, columns)
		}
		return gives(s.want, s.found, columns)
	}
	// link makes the steps that move values in from wait for those that move the same values in to.
	link := func(from, to *schema.Table, fromColumns, toColumns []int, fromLeaves, toLeaves bool) {
		m := movement{table: to, columns: fmt.Sprint(toColumns), leaves: toLeaves}
		for _, s := range byTable[to] {
			if m.values = moved(s, toColumns, toLeaves).ID(); m.values != "" {
				p.makes[m] = append(p.makes[m], s)
			}
		}
		for _, s := range byTable[from] {
			if m.values = moved(s, fromColumns, fromLeaves).ID(); m.values != "" {
				p.needs[s] = append(p.needs[s], m)
			}
		}
	}
	for t := range byTable {
		for _, key := range t.Foreign {
			link(t, key.Parent, key.Columns, key.Referred, false, false)
			link(key.Parent, t, key.Referred, key.Columns, true, true)
		}
		for _, i := range t.Unique {
			link(t, t, []int{i}, []int{i}, false, true)
		}
	}
	return p
}

// admit takes steps out of refused, with all that they need.
func (p prerequisites) admit(refused map[place]string, steps []*step) {
	seen := map[movement]bool{}
	for steps = slices.Clone(steps); len(steps) > 0; steps = steps[1:] {
		if s := steps[0]; refused[s.place] != "" {
			delete(refused, s.place)
			for _, m := range p.needs[s] {
				if !seen[m] {
					seen[m], steps = true, append(steps, p.makes[m]...)
				}
			}
		}
	}
}

// unsettled explains an undo whose passes do not end, by the first row that still differs.
func unsettled(steps []*step) error {
	for _, s := range steps {
		if len(s.changes()) == 0 || s.now.Row == nil || s.want.Row == nil || len(s.table.Key) == 0 {
			continue
		}
		var names []string
		for i, c := range s.table.Columns {
			if s.now.Row[i] != s.want.Row[i] {
				names = append(names, c.Name)
			}
		}
		return fmt.Errorf("table %s does not keep what is put back in %s, since a trigger or the column's type "+
			"changes it%s", s.table.Name, strings.Join(names, ", "), reseed)
	}
	return errRestless
}
