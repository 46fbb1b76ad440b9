package engine

import (
	"context"
	"slices"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
)

// references finds the steps that would break a foreign key of a row outside the undo, or cascade into one.
type references struct {
	*link
	keys  []schema.ForeignKey
	found map[lookup][]schema.Row
}

// lookup is the rows at one end of a foreign key that have some values.
type lookup struct {
	key    int
	parent bool
	values string
}

// block gives a reason to each step that must not be taken. One that stays can block others in turn.
func (r *references) block(ctx context.Context, steps []*step) error {
	for again := len(r.keys) > 0; again; {
		again = false
		open := map[place]*step{}
		for _, s := range steps {
			if s.blocked == "" && !s.now.equal(s.want) {
				open[s.place] = s
			}
		}
		for i := range r.keys {
			blocked, err := r.blockBy(ctx, i, open)
			if err != nil {
				return err
			}
			again = again || blocked
		}
	}
	return nil
}

func (r *references) blockBy(ctx context.Context, i int, open map[place]*step) (blocked bool, err error) {
	key := r.keys[i]
	supplied := map[string]bool{}
	for _, s := range open {
		if s.table == key.Parent && s.want.Row != nil {
			supplied[s.want.Row.Pick(key.Referred).ID()] = true
		}
	}
	// stays reports whether a row with the values remains at one end of the key, once the open steps are taken.
	stays := func(parent bool, values schema.Row) bool {
		t, columns := key.Child, key.Columns
		if parent {
			t, columns = key.Parent, key.Referred
		}
		at := lookup{i, parent, values.ID()}
		if _, known := r.found[at]; !known && err == nil {
			var args []any
			where := "WHERE " + schema.Match(r, &args, t, columns, values)
			r.found[at], err = r.Rows(ctx, t, where, args)
		}
		return slices.ContainsFunc(r.found[at], func(row schema.Row) bool {
			s := open[placeOf(t, row)]
			return s == nil || gives(s.now, s.want, columns) == nil
		})
	}
	for _, s := range open {
		if s.table == key.Parent {
			values := gives(s.now, s.want, key.Referred)
			if values != nil && !supplied[values.ID()] && stays(false, values) {
				s.blocked, blocked = "a row of "+key.Child.Name+" that is not the test's refers to it", true
			}
		}
		if s.table == key.Child && !key.Partial {
			values := gives(s.want, s.now, key.Columns)
			if values != nil && !supplied[values.ID()] && !stays(true, values) {
				s.blocked = "the row of " + key.Parent.Name + " that it refers to is gone, and is not the test's"
				blocked = true
			}
		}
	}
	return blocked, err
}

// gives returns the values that one state has in the columns and the other lacks, unless one of them is NULL.
func gives(s, other state, columns []int) schema.Row {
	if s.Row == nil {
		return nil
	}
	values := s.Row.Pick(columns)
	if slices.Contains(values, schema.Null) || other.Row != nil && slices.Equal(values, other.Row.Pick(columns)) {
		return nil
	}
	return values
}
