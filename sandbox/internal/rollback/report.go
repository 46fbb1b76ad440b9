package rollback

import (
	"cmp"
	"fmt"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	reasonConflict = "someone else has changed it since, so it was left alone"
	reasonUnseen   = "the application accepted the write, but nothing readable changed, " +
		"so it cannot be shown to be undone"
	reasonMayLand = "the application gave no final answer to the write and it has not shown up, but it may still"
	reasonGaps    = "the write set several things that its form does not show, and the watches saw only some"
	reasonIgnored = "it did not come back after the undo"
	reasonThird   = "after the undo it has neither the old value nor the test's"
	reasonByUndo  = "it changed when the undo was sent (if it is not data, list it under the record's ignore)"
	reasonEffect  = "it changed with the write, and not back with the undo " +
		"(if it is not data, list it under the record's ignore)"
)

// report words the judge's verdict.
func (t *trial) report() (left []undo.Leftover, excuses []undo.Excuse) {
	step := t.job.Step
	if t.unreadable != nil {
		for _, c := range step.Changes() {
			left = append(left, undo.Leftover{Field: c.Field, Old: c.Old, Now: c.New, Reason: t.unreadable.Reason})
		}
		if left == nil {
			left = []undo.Leftover{{Reason: t.unreadable.Reason}}
		}
		return left, nil
	}
	var overruled jsondoc.Places
	if len(t.verdict.Left) > 0 {
		overruled = t.overruled()
	}
	for _, d := range t.verdict.Left {
		if overruled.Touches(d.Change) {
			continue
		}
		l := step.Describe(t.job, t.now.State, d.Change)
		l.Step, l.Difference, l.Own = t.index, &d.Change, t.isTests(d) && !d.ByUndo
		t.explain(&l, d)
		left = append(left, l)
	}
	for _, e := range t.verdict.Excuses {
		l := step.Describe(t.job, t.now.State, e.Change)
		excuses = append(excuses, undo.Excuse{Field: l.Field, Old: l.Old, Now: l.Now, Grounds: string(e.Grounds)})
	}
	if len(t.verdict.Left) == 0 && !t.verdict.Restored() && len(t.doubts) == 0 {
		left = []undo.Leftover{{Reason: t.subject + " was not read back"}}
	}
	return left, excuses
}

// overruled returns the places at which this write found a value of an older write's, and the
// judge has since found the value from before that one, or found it to be no data. The older write has the last word.
func (t *trial) overruled() (places jsondoc.Places) {
	for _, older := range t.trialsOf(t.subject) {
		if older.write.N >= t.write.N || older.unreadable != nil || t.job.Step.Creates() {
			continue
		}
		handed := older.ownIn(t.job.Step.Before)
		var open jsondoc.Places
		for _, d := range older.verdict.Left {
			open.Add(d.Change)
		}
		for _, e := range older.verdict.Excuses {
			if e.Grounds == judge.Theirs {
				open.Add(e.Change)
			} else if t.own[e.Place()] == nil {
				places.Add(e.Change)
			}
		}
		for _, d := range t.verdict.Left {
			theirs, ours := &jsondoc.Doc{Root: older.job.Step.Before}, &jsondoc.Doc{Root: t.job.Step.Before}
			alike := theirs.At(d.Change).Equal(ours.At(d.Change))
			if (alike || handed.Touches(d.Change)) && !open.Touches(d.Change) {
				places.Add(d.Change)
			}
		}
	}
	return places
}

func (t *trial) explain(l *undo.Leftover, d judge.Difference) {
	tried := t.tried[d.Place()]
	_, _, asShown := sightingOf(t.shown, d.Change)
	reason := reasonEffect
	switch {
	case t.job.Recovering && jsondoc.HasMask(d.Old):
		reason = undo.ReasonSealed
	case tried != nil && tried.status == 0 && t.hindrance != "":
		l.Reason, reason = "", t.hindrance
	case tried != nil && jsondoc.Equal(tried.from.New, d.New):
		if reason = cmp.Or(l.Reason, reasonIgnored); tried.status != 0 {
			l.Reason = fmt.Sprintf("%s, which the application answered with %d", reason, tried.status)
		}
	case tried != nil:
		reason = reasonThird
	case d.ByUndo:
		reason = reasonByUndo
	case t.conflicts[d.Place()] != nil || !asShown:
		if reason, l.Conflict = reasonConflict, true; l.Reason == undo.ReasonRemains {
			l.Reason = ""
		}
	}
	l.Reason = cmp.Or(l.Reason, reason)
}
