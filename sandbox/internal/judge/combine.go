package judge

import (
	"slices"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Older is an earlier write to the same state, which has been undone and judged since a later one was.
type Older struct {
	Before  any
	Verdict Verdict
	// Handed has the places at which the later write found a value of this one's.
	Handed jsondoc.Places
}

// After gives an older write the last word on the places at which this one found its value, or the same as it did.
// The judge has since found the value from before that one there, or found it to be no data. before is this write's
// state, and own says which places hold a value that it set.
func (v Verdict) After(older Older, before any, own func(jsondoc.Change) bool) Verdict {
	var open, settled jsondoc.Places
	for _, d := range older.Verdict.Left {
		open.Add(d.Change)
	}
	for _, e := range older.Verdict.Excuses {
		if e.Grounds == Theirs {
			open.Add(e.Change)
		} else if !own(e.Change) {
			settled.Add(e.Change)
		}
	}
	theirs, ours := &jsondoc.Doc{Root: older.Before}, &jsondoc.Doc{Root: before}
	for _, d := range v.Left {
		alike := theirs.At(d.Change).Equal(ours.At(d.Change))
		if (alike || older.Handed.Touches(d.Change)) && !open.Touches(d.Change) {
			settled.Add(d.Change)
		}
	}
	v.Left = slices.DeleteFunc(slices.Clone(v.Left), func(d Difference) bool { return settled.Touches(d.Change) })
	return v
}

// All is the verdict on several states together. That on none is not restored.
func All(verdicts ...Verdict) Verdict {
	all := Verdict{known: len(verdicts) > 0}
	for _, v := range verdicts {
		all.Left, all.Excuses = append(all.Left, v.Left...), append(all.Excuses, v.Excuses...)
		all.known = all.known && v.known
	}
	return all
}
