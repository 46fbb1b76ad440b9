package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/judge"
)

const (
	forever = math.MaxInt64
	// maxPasses bounds how deep owned rows, and the effects of the application's triggers, are followed.
	maxPasses = 20
)

// undo puts back the rows of one record. It is used with the books locked.
type undo struct {
	*link
	*record
	// until is the time after which changes are no longer the test's.
	until int64

	tables map[string]*schema.Table // those whose capture has held
	keys   []schema.ForeignKey      // those that the undo could break
	owned  map[place]bool           // by whole rows
	// refused has the reason for each place that would make the whole undo fail.
	refused map[place]string

	// ours and theirs are the entries as last sorted.
	ours, theirs []schema.Entry
	// undone holds the steps that are committed, and that the judge has found restored.
	undone []*step
}

// step takes one place back.
type step struct {
	*history
	// found is what the place held before the undo, and now what it held at the last look.
	found, now, want state
	clash            *span
	blocked          string
}

// mayBeOurs reports whether the application made a change while the test ran.
func (u *undo) mayBeOurs(e schema.Entry) bool {
	return e.Undoer == "" && !u.Reopened && e.Time <= u.until
}

func (u *undo) isOurs(t *schema.Table, e schema.Entry) bool {
	return e.Undoer == u.id || u.mayBeOurs(e) && (u.Config.Owned == nil || u.owned[place{t, origin(e).ID()}])
}

// sort reads the log, and returns the places that the test or its undo has touched.
func (u *undo) sort(ctx context.Context) ([]*history, error) {
	entries, err := u.entries(ctx, u.From)
	if err != nil {
		return nil, err
	}
	var all histories
	for _, l := range u.Left {
		if t := u.tables[l.Table]; t != nil {
			h := all.of(t, l.sample())
			h.carried = &l.span
		}
	}
	u.ours, u.theirs = nil, nil
	entries = slices.DeleteFunc(entries, func(e schema.Entry) bool {
		t := u.tables[e.Table]
		return t == nil || e.Old == nil && e.New == nil || !fits(t, e)
	})
	if err := u.findOwned(ctx, entries); err != nil {
		return nil, err
	}
	for _, e := range entries {
		t := u.tables[e.Table]
		ours := u.isOurs(t, e)
		if all.add(t, e, ours); ours {
			u.ours = append(u.ours, e)
		} else {
			u.theirs = append(u.theirs, e)
		}
	}
	return slices.DeleteFunc(all.list, func(h *history) bool { return !h.isOurs() }), nil
}

func (s span) sample() schema.Row {
	if s.Before.Row != nil {
		return s.Before.Row
	}
	return s.After.Row
}

// plan returns a step for each place. It reads the log again once the rows are locked, so that the two agree.
func (u *undo) plan(ctx context.Context, lock bool) ([]*step, error) {
	now := map[place]state{}
	for try := 0; try < maxPasses; try++ {
		places, err := u.sort(ctx)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(places, func(h *history) bool { _, read := now[h.place]; return !read }) {
			if now, err = u.read(ctx, places, lock); err != nil {
				return nil, err
			}
			continue
		}
		steps := make([]*step, len(places))
		for i, h := range places {
			s := &step{history: h, found: now[h.place], now: now[h.place], blocked: u.refused[h.place]}
			s.want, s.clash = h.want(s.now, u.Traits().Exact)
			steps[i] = s
		}
		return steps, (&references{u.link, u.keys, map[lookup][]schema.Row{}}).block(ctx, steps)
	}
	return nil, errRestless
}

var errRestless = errors.New("rows kept changing during the undo, by the application or by its triggers; " +
	"add the tables that it writes by itself to database.keep")

// passes applies steps until none is left, and returns all that it planned, also when it fails.
func (u *undo) passes(ctx context.Context) (all []*step, err error) {
	byPlace := map[place]*step{}
	for pass := range maxPasses {
		steps, err := u.plan(ctx, true)
		if err != nil {
			return all, err
		}
		var changes []schema.Change
		for _, s := range steps {
			if earlier := byPlace[s.place]; earlier != nil {
				s.found = earlier.found
				*earlier = *s
			} else {
				all, byPlace[s.place] = append(all, s), s
			}
			changes = append(changes, s.changes()...)
		}
		if len(changes) == 0 {
			harmsOthers := func(s *step) bool { return !s.byTest() && (s.blocked != "" || s.clash != nil) }
			if slices.ContainsFunc(all, harmsOthers) {
				err = errors.New("a trigger or a cascade would have changed rows that are not the test's")
			}
			return all, err
		}
		var history []schema.Change
		if pass == 0 {
			history = u.history(steps)
		}
		if err := u.Apply(ctx, changes, history); err != nil {
			return all, err
		}
		// The other rows are asked about again, since the condition may need a parent that is back by now.
		maps.DeleteFunc(u.owned, func(_ place, owned bool) bool { return !owned })
	}
	return all, unsettled(all)
}

func (s *step) changes() (changes []schema.Change) {
	switch {
	case s.blocked != "" || s.now.equal(s.want):
	case len(s.table.Key) > 0:
		changes = append(changes, schema.Change{Table: s.table, Now: s.now.Row, Want: s.want.Row, Merged: s.merged()})
	case s.now.Copies > s.want.Copies:
		changes = slices.Repeat([]schema.Change{{Table: s.table, Now: s.sample}}, s.now.Copies-s.want.Copies)
	default:
		changes = slices.Repeat([]schema.Change{{Table: s.table, Want: s.sample}}, s.want.Copies-s.now.Copies)
	}
	return changes
}

// merged reports whether the wanted row is one that the table has never held.
func (s *step) merged() bool {
	held := func(e event) bool { return slices.Equal(e.row, s.want.Row) }
	return s.want.Row != nil && !slices.ContainsFunc(s.events, held) &&
		(s.carried == nil || !s.carried.Before.equal(s.want))
}

// history returns the reverse of each entry, oldest first, if taking them all back comes to the same as the steps.
func (u *undo) history(steps []*step) (history []schema.Change) {
	for _, s := range steps {
		if s.carried != nil || s.blocked != "" || slices.ContainsFunc(s.events, func(e event) bool { return !e.ours }) {
			return nil
		}
	}
	for _, e := range u.ours {
		history = append(history, schema.Change{Table: u.tables[e.Table], Now: e.New, Want: e.Old})
	}
	return history
}

// leftovers returns what remains of steps. With a reason, none of them was committed.
func (u *undo) leftovers(steps []*step, reason string) (left []leftover) {
	for _, l := range u.Left {
		if u.tables[l.Table] == nil {
			l.Reason = "the table has changed since the test" + reseed
			left = append(left, l)
		}
	}
	for _, s := range steps {
		l := leftover{Table: s.table.Name, span: span{s.want, s.found}, Reason: cmp.Or(reason, s.blocked)}
		if l.Conflict = reason == "" && s.blocked != u.refused[s.place] || s.clash != nil; s.clash != nil {
			l.span, l.Reason = *s.clash, "someone else has changed it since"
		}
		if l.Reason != "" && s.byTest() && !l.Before.equal(l.After) {
			left = append(left, l)
		}
	}
	return left
}

// settleUp ends the record in the running transaction, so that a kill leaves either the log or the leftovers.
func (u *undo) settleUp(ctx context.Context, left []leftover, done []schema.Entry) (*record, error) {
	next := *u.record
	next.Phase, next.Left, next.Witnesses = ended, left, nil
	if err := u.markDone(ctx, done); err != nil {
		return nil, err
	}
	return &next, u.save(ctx, &next)
}

// sweep undoes all that the log has, in one transaction. With keep, or if the database refuses the undo, it stores
// the old rows instead. It fails only if the log has to stay.
func (u *undo) sweep(ctx context.Context, keep bool) (committed []*step, err error) {
	var steps []*step
	var next *record
	attempt := func() error {
		return u.transaction(ctx, u.id, func() (commit bool, err error) {
			u.owned = map[place]bool{}
			if steps, err = u.passes(ctx); err == nil && !keep {
				next, err = u.settleUp(ctx, u.leftovers(steps, ""), u.ours)
			}
			return !keep, err
		})
	}
	if u.refused, err = nil, u.survey(ctx); err == nil {
		err = attempt()
	}
	if _, large := errors.AsType[tooLarge](err); err != nil && !large && !keep && !u.Busy(err) && len(steps) > 1 {
		if err = u.isolate(ctx, steps, err); err == nil {
			err = attempt()
		}
	}
	if err == nil && !keep {
		*u.record = *next
		return steps, nil
	}
	left := u.leftovers(steps, "kept for inspection")
	if large, ok := errors.AsType[tooLarge](err); ok {
		u.lose(large.table, large.Error())
		left = u.Left
	} else if err != nil && (u.Busy(err) || len(steps) == 0) {
		return nil, err
	} else if err != nil && !keep {
		left = u.leftovers(steps, refusedUndo(err))
	}
	// The others were rolled back.
	done := slices.DeleteFunc(u.ours, func(e schema.Entry) bool { return e.Undoer != "" })
	u.Kept = keep
	if err := u.transaction(ctx, u.id, func() (commit bool, err error) {
		next, err = u.settleUp(ctx, left, done)
		return true, err
	}); err != nil {
		return nil, err
	}
	*u.record = *next
	return nil, nil
}

// readBack reads the rows of committed steps anew, has the judge compare each, and returns those that are not back.
func (u *undo) readBack(ctx context.Context, steps []*step) (wrong []leftover, err error) {
	steps = slices.DeleteFunc(steps, func(s *step) bool {
		return s.blocked != "" || s.byTest() && s.found.equal(s.want)
	})
	places := make([]*history, len(steps))
	for i, s := range steps {
		places[i] = s.history
	}
	last, err := u.read(ctx, places, false)
	if err != nil {
		return nil, err
	}
	for _, s := range steps {
		if !judge.Exactly(s.want.document(), last[s.place].document()).Restored() {
			wrong = append(wrong, leftover{
				s.table.Name, span{s.want, last[s.place]}, "it was different when read back", false,
			})
		} else if s.byTest() && s.clash == nil {
			u.undone = append(u.undone, s)
		}
	}
	return wrong, nil
}

// document gives the judge a state as JSON-like values. Quoting keeps bytes apart that are not text.
func (s state) document() any {
	cells := []any{strconv.Itoa(s.Copies)}
	for _, v := range s.Row {
		cells = append(cells, strconv.Quote(string(v)))
	}
	return cells
}
