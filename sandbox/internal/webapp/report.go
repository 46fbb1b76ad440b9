package webapp

import (
	"cmp"
	"fmt"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	reasonConflict = "someone else has changed it since, so it was left alone"
	reasonUnseen   = "the application accepted the write, but nothing readable changed, " +
		"so it cannot be shown to be undone"
	reasonUnserved = "it was sent and is never served, so its old value is not known and it cannot be shown to be undone " +
		"(if it is not data, as an edit summary is not, list it under the record's ignore)"
	reasonMayLand = "the application gave no final answer to the write and it has not shown up, but it may still"
	reasonGaps    = "the write set several things that its form does not show, and the watches saw only some"
	reasonIgnored = "it did not come back after the undo"
	reasonThird   = "after the undo it has neither the old value nor the test's"
	reasonByUndo  = "it changed when the undo was sent (if it is not data, list it under the record's ignore)"
	reasonEffect  = "it changed with the write, and not back with the undo " +
		"(if it is not data, list it under the record's ignore)"
)

// lastVerdict puts the step before the judge once more, with the older writes to its subject.
func (t *stepUndo) lastVerdict() judge.Verdict {
	verdict, step := t.verdict, t.job.Step
	if len(verdict.Left) == 0 || step.Creates() {
		return verdict
	}
	for _, older := range t.stepsOf(t.subject) {
		if older.write.N < t.write.N && older.unreadable == nil {
			verdict = verdict.After(
				judge.Older{Before: older.job.Step.Before, Verdict: older.verdict, Handed: older.ownIn(step.Before)},
				step.Before, func(d jsondoc.Change) bool { return t.own[d.Place()] != nil })
		}
	}
	return verdict
}

// report words the judge's verdict.
func (t *stepUndo) report(verdict judge.Verdict) (left []undo.Leftover, excuses []undo.Excuse) {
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
	for _, d := range verdict.Left {
		l := step.Describe(t.job, t.now.State, d.Change)
		l.Step, l.Difference, l.Own = t.index, &d.Change, t.isTests(d) && !d.ByUndo
		t.explain(&l, d)
		left = append(left, l)
	}
	for _, e := range verdict.Excuses {
		l := step.Describe(t.job, t.now.State, e.Change)
		excuses = append(excuses, undo.Excuse{Field: l.Field, Old: l.Old, Now: l.Now, Grounds: string(e.Grounds)})
	}
	return left, excuses
}

func (t *stepUndo) explain(l *undo.Leftover, d judge.Difference) {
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

// undosOf returns what may be shown of a write's undos.
func undosOf(w *undo.Write, m *secret.Masker) (undos []evidence.Undo) {
	for _, e := range w.Undos {
		sent := make([]payload.Change, len(e.Fields))
		for i, f := range e.Fields {
			sent[i] = payload.Change{Field: f.Name, New: f.Value}
		}
		m.Learn(w.Values)
		undos = append(undos, evidence.Undo{
			Method: e.Method, URL: e.URL, Fields: evidence.Changes(m, sent), Status: e.Status, Location: e.Location,
			Answer: jsondoc.Text(m.Value("", e.Said)),
		})
	}
	return undos
}
