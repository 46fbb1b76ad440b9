package webapp

import (
	"maps"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// findings is what is known of whose each difference is. It decides what an undo
// may overwrite, and tells the judge what is certainly not someone else's.
type findings struct {
	sent, shown jsondoc.Places
	// own has, by place, the values that are the test's, and conflicts those that someone has changed since.
	own, conflicts map[string]*jsondoc.Change
	// effects has the changes that the write's answer showed.
	effects jsondoc.Places
	// hindrance says why an undo could not be made.
	hindrance string
}

// gather sorts the differences in the last read. Unless they are fresh, only what is exactly as sent is new evidence.
func (t *stepUndo) gather(fresh bool) {
	step := t.job.Step
	if t.own == nil {
		t.own, t.conflicts = map[string]*jsondoc.Change{}, map[string]*jsondoc.Change{}
	}
	var sighting jsondoc.Places
	if step.Shown != nil {
		sighting = jsondoc.PlacesOf(step.Shown.Changes...)
	}
	differences := jsondoc.Diff(step.Before, t.now.State)
	open, stuck := t.openPlaces(), t.stuckValues()
	for i, relation := range step.Relate(t.job, t.now.State, differences) {
		d := differences[i]
		if open != nil && !open.Touches(d) {
			continue
		}
		seen, isShown, same := sightingOf(sighting, d)
		if isShown && step.Shown.In != undo.InLaterRead {
			if t.shown.Add(seen); same && step.Shown.In == undo.InAnswer {
				t.effects.Add(d)
			}
		}
		if t.sent.Touches(d) && !fresh || relation != undo.Own && !fresh {
			continue
		}
		if left, ok := stuck[d.Place()]; ok && jsondoc.Equal(left, d.New) || t.isStored(d) {
			relation = undo.Own
		} else if step.Shown != nil {
			relation = weighed(relation, step.Shown.In, d, seen, isShown, same)
		}
		switch relation {
		case undo.Unasked:
			// Only a sighting that still had the value says that the write was not the one to empty it.
			if step.Shown != nil && (step.Shown.In != undo.InLaterRead || !isShown) ||
				step.Creates() || t.write.Rejected() || !isWipe(d) {
				continue
			}
		case undo.Other:
			t.conflicts[d.Place()] = &d
		default:
			t.own[d.Place()] = &d
		}
		t.sent.Add(d)
	}
}

// isStored reports whether a field that the policy ignores holds just what the write sent. It is put back if it can be,
// since what was taken for an edit summary may be data.
func (t *stepUndo) isStored(d jsondoc.Change) bool {
	return !t.job.Step.Kind().Declared() && len(d.Path) == 1 && !judge.IsTime(d.New) &&
		slices.ContainsFunc(t.write.Ignored, func(c payload.Change) bool {
			return guess.FieldIs(d.Path[0].Key, c.Field) && guess.SameText(c.New, jsondoc.Text(d.New))
		})
}

func isWipe(d jsondoc.Change) bool {
	blank := func(v any) bool { return jsondoc.Empty(v) || jsondoc.SameNumber(jsondoc.Text(v), "0") }
	return blank(d.New) && !blank(d.Old) && !d.Element()
}

// sightingOf returns what was seen at a difference's place. A key that an answer merely lacks was not seen to change.
func sightingOf(sighting jsondoc.Places, d jsondoc.Change) (seen jsondoc.Change, isShown, same bool) {
	seen, over := sighting.Over(d)
	switch {
	case !over:
		return d, sighting.Touches(d), false
	case seen.Kind == jsondoc.Removed && !seen.Element() && d.Kind != jsondoc.Removed:
		emptied := d.New == nil
		return seen, emptied, emptied
	}
	return seen, true, seen.Place() == d.Place() && seen.Kind == d.Kind && jsondoc.Equal(seen.New, d.New)
}

// weighed corrects an undoer's guess by what was seen after the write.
func weighed(relation undo.Relation, in undo.SeenIn, d, seen jsondoc.Change, isShown, same bool) undo.Relation {
	sameNumber := isShown && jsondoc.SameNumber(jsondoc.Text(seen.New), jsondoc.Text(d.New))
	switch {
	case !isShown && seen.Kind == jsondoc.Removed && d.Kind != jsondoc.Removed: // the answer lacked it
	case relation == undo.Other && same && in != undo.InLaterRead:
		return undo.Own // the server rewrote it in a way of its own
	case relation == undo.Likely && !same && d.Kind == jsondoc.Replaced && !sameNumber:
		return undo.Other
	case (relation == undo.Resent || relation == undo.Incidental && d.Kind != jsondoc.Removed) && !same:
		return undo.Unasked
	}
	return relation
}

// openPlaces returns where an earlier rollback left something, or nil if all is to be looked at.
func (t *stepUndo) openPlaces() *jsondoc.Places {
	if t.earlier == nil || t.earlier.Awaits != "" {
		return nil
	}
	open := &jsondoc.Places{}
	for _, l := range t.earlier.Leftovers {
		if l.Difference == nil && !l.Unseen {
			return nil
		} else if l.Difference != nil && l.Step == t.index {
			open.Add(*l.Difference)
		}
	}
	return open
}

// stuckValues returns, by place, the values of the test's that an earlier rollback could not take back,
// or that newer writes put over this one's and could not take back.
func (t *stepUndo) stuckValues() map[string]any {
	stuck := map[string]any{}
	if t.earlier != nil {
		for _, l := range t.earlier.Leftovers {
			if l.Own && l.Difference != nil && l.Step == t.index {
				stuck[l.Difference.Place()] = l.Difference.New
			}
		}
	}
	for _, newer := range t.stepsOf(t.subject) {
		if newer == t || len(newer.verdict.Left) == 0 || newer.write.N < t.write.N {
			continue
		}
		handed := t.ownIn(newer.job.Step.Before)
		for _, d := range newer.verdict.Left {
			if newer.isTests(d) && handed.Touches(d.Change) {
				stuck[d.Place()] = d.New
			}
		}
	}
	return stuck
}

// ownIn returns the places at which another state holds what this write put there.
func (t *stepUndo) ownIn(state any) jsondoc.Places { return ownIn(t.job, state) }

func ownIn(j *undo.Job, state any) (own jsondoc.Places) {
	if state == nil || j.Step.Before == nil {
		return own
	}
	var sighting jsondoc.Places
	if j.Step.Shown != nil {
		sighting = jsondoc.PlacesOf(j.Step.Shown.Changes...)
	}
	differences := jsondoc.Diff(j.Step.Before, state)
	for i, relation := range j.Step.Relate(j, state, differences) {
		if _, _, same := sightingOf(sighting, differences[i]); same && j.Step.Shown.In != undo.InLaterRead ||
			relation != undo.Unasked && relation != undo.Other {
			own.Add(differences[i])
		}
	}
	return own
}

// isTests reports whether a value that is left was made by the write or by its undo.
func (t *stepUndo) isTests(d judge.Difference) bool {
	own := t.own[d.Place()]
	return own != nil && (d.ByUndo || jsondoc.Equal(own.New, d.New))
}

func (t *stepUndo) holdsOwn() bool { return len(t.own) > 0 }

// traces reports whether the first read showed that the write took effect.
func (t *stepUndo) traces() bool {
	if t.holdsOwn() {
		return true
	}
	older := jsondoc.PlacesOf(t.queuedBehind()...)
	for _, d := range t.conflicts {
		if !older.Touches(*d) && (t.write.Accepted() || !judge.MovesOn(d.Old, d.New) || len(t.job.Step.Changes()) < 2) {
			return true
		}
	}
	return false
}

// queuedBehind returns the places that the write set, and that have an older write's value by now.
// A queue has got that far, and no further.
func (t *stepUndo) queuedBehind() (behind []jsondoc.Change) {
	if len(t.conflicts) == 0 {
		return nil
	}
	older := t.ownOfOlder()
	for _, place := range slices.Sorted(maps.Keys(t.conflicts)) {
		if older.Touches(*t.conflicts[place]) {
			behind = append(behind, *t.conflicts[place])
		}
	}
	return behind
}

// ownOfOlder returns the places that hold what an older write put there.
func (t *stepUndo) ownOfOlder() (older jsondoc.Places) {
	for _, w := range t.Writes {
		for _, s := range w.Steps {
			if w.N < t.write.N && s.Subject(w) == t.subject && !s.Creates() {
				older.AddAll(ownIn(&undo.Job{Client: t.Client, Write: w, Step: s}, t.now.State))
			}
		}
	}
	return older
}

// ownsAlone reports whether a value is this write's, and cannot be an older one's.
// One that lands late may empty any value, or bring back one that it had found.
func (t *stepUndo) ownsAlone() bool {
	older, followsLate := t.ownOfOlder(), t.followsLateWrite()
	for _, d := range t.own {
		byLateWrite := followsLate && (isWipe(*d) || t.wasBeforeOlder(*d))
		if !older.Touches(*d) && !byLateWrite {
			return true
		}
	}
	return false
}

// ownFields counts the top-level fields that have a value of the test's.
func (t *stepUndo) ownFields() int {
	fields := map[string]bool{}
	for _, d := range t.own {
		fields[d.Path[:min(1, len(d.Path))].String()] = true
	}
	return len(fields)
}

// untried reports whether an undo may be sent for a difference: once, and once more if it has come back.
func (t *stepUndo) untried(d jsondoc.Change) bool {
	tried := t.tried[d.Place()]
	sealed := t.job.Recovering && jsondoc.HasMask(d.Old)
	return !sealed && (tried == nil || tried.worked && tried.times < 2)
}

// owned returns the differences that are left, and still hold what the test put there.
func (t *stepUndo) owned() (own []jsondoc.Change) {
	for _, d := range t.verdict.Left {
		if was := t.own[d.Place()]; was != nil && was.Kind == d.Kind && t.untried(d.Change) &&
			(d.Kind == jsondoc.Appended || jsondoc.Equal(was.New, d.New)) {
			own = append(own, d.Change)
		}
	}
	return own
}

// followers returns the other differences that an undo may overwrite: side effects that the write's answer showed,
// values that the server worked out anew at both the write and its undo, and those that either wiped or tidied.
func (t *stepUndo) followers() (back []jsondoc.Change) {
	gained := map[string]bool{}
	for _, d := range t.verdict.Left {
		if d.Kind == jsondoc.Added && d.Element() {
			gained[d.Path.Parent().String()] = true
		}
	}
	found := &jsondoc.Doc{Root: t.reads[0].State}
	for _, left := range t.verdict.Left {
		d := left.Change
		// An element may have come back under a new id, and would then be there twice.
		mayBeBack := d.Element() && gained[d.Path.Parent().String()] && d.Kind == jsondoc.Removed
		if t.tried[d.Place()] != nil || !t.untried(d) || t.conflicts[d.Place()] != nil || mayBeBack {
			continue
		}
		if was := found.At(d); left.ByUndo && was.Present && !t.shown.Touches(d) && d.Kind != jsondoc.Reordered {
			d.Old = was.Value // which may be a colleague's
		}
		effect, isEffect := t.effects.Over(d)
		_, _, shownSo := sightingOf(t.shown, d)
		wiped := jsondoc.Empty(d.New) && d.Kind != jsondoc.Added ||
			d.Kind == jsondoc.Replaced && guess.StoredJSON(d.Old, d.New)
		seen, wasSeen := t.shown.Over(d)
		reworked := left.ByUndo && wasSeen && d.Kind == jsondoc.Replaced && jsondoc.Equal(seen.New, found.At(d).Value)
		if isEffect && jsondoc.Equal(effect.New, d.New) || reworked || wiped && (left.ByUndo || shownSo) {
			back = append(back, d)
		}
	}
	return back
}

// mayBeStamped reports whether saving the state as it is could show that the server stamps a value that is left.
func (t *stepUndo) mayBeStamped() bool {
	if t.job.Step.Kind().Declared() || t.job.Step.Creates() {
		return false // it has no plain save
	}
	if t.undone() {
		return slices.ContainsFunc(t.verdict.Left, func(d judge.Difference) bool { return d.MayBeStamp })
	}
	return !t.write.Rejected() && !slices.ContainsFunc(t.verdict.Left, func(d judge.Difference) bool {
		return !judge.MovesOn(d.Old, d.New) && !d.Element() || !t.shown.Touches(d.Change) ||
			t.conflicts[d.Place()] != nil
	})
}

// stateAfter returns a state with changes made to it.
func stateAfter(before any, changes []jsondoc.Change) any {
	doc := jsondoc.Doc{Root: jsondoc.Clone(before)}
	for _, c := range changes {
		switch c.Kind {
		case jsondoc.Removed:
			doc.Delete(c.Path)
		case jsondoc.Replaced, jsondoc.Added:
			doc.Set(c.Path, c.New, "")
		case jsondoc.Reordered:
			doc.Revert(jsondoc.Change{Path: c.Path, Kind: c.Kind, IDKey: c.IDKey, Old: c.New})
		case jsondoc.Appended:
		}
	}
	return doc.Root
}
