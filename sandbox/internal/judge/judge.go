// Package judge decides whether data is restored. No other code may say so.
//
// It compares what was served before a write with a last read, exactly: types,
// order and absent keys. A difference is excused by evidence alone. The judge
// does no I/O, and never looks at what a field is called.
package judge

import (
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Case is all that is known about one state that a write may have changed. A state is a decoded JSON value.
type Case struct {
	// Before is the state as it was served before the write.
	Before any
	// Partial says that only the values which the write set were recorded. The others are as first read since.
	Partial bool
	// Reads are the states that were served since the test ended, oldest first.
	Reads []Read
	// Sent has the places that the write set, and Shown those that its answer, or the page after it, showed changed.
	Sent, Shown jsondoc.Places
	// Declared reports whether the policy ignores a path. It may be nil.
	Declared func(jsondoc.Path) bool
	// Shared says that the state lists objects that other people add and remove at any moment.
	Shared bool
	// Doubts counts the things that the write may have done, and that no read can show.
	Doubts int
	// Written is when the write was sent, and Now is the present. Both may be zero.
	Written, Now time.Time
}

// Read is one state that was served.
type Read struct {
	State any
	// AfterUndo says that an undo took effect between the previous read and this one.
	AfterUndo bool
	// PutBack has the places that this undo set.
	PutBack jsondoc.Places
}

// Grounds is the evidence that excuses a difference.
type Grounds string

// The grounds.
const (
	Declared Grounds = "declared"              // the policy ignores it
	NotData  Grounds = "not data"              // it differs between two reads with no write between
	Stamped  Grounds = "stamped by the server" // it moved on with the write, and again with the undo
	Theirs   Grounds = "someone else's"        // the write did not send it, and nothing showed that it changed it
)

// Excuse is a difference that does not count.
type Excuse struct {
	jsondoc.Change
	Grounds Grounds
}

// Difference is a value that is not as it was.
type Difference struct {
	jsondoc.Change
	// ByUndo says that it moved when an undo was sent.
	ByUndo bool
	// MayBeStamp says that it would be excused if it moved once more, when the state is saved as it is.
	MayBeStamp bool
}

// Verdict is the judge's decision. The zero Verdict is not restored.
type Verdict struct {
	Left    []Difference
	Excuses []Excuse

	known bool
}

// Restored reports whether the state was read back, and is as it was but for the excuses.
func (v Verdict) Restored() bool { return v.known && len(v.Left) == 0 }

// Exactly judges a state that allows for no excuse.
func Exactly(before, last any) Verdict {
	return Decide(Case{Before: before, Reads: []Read{{State: last}}, Sent: jsondoc.Everywhere()})
}

// Decide compares the last read with the state before the write.
func Decide(c Case) Verdict {
	if len(c.Reads) == 0 {
		return Verdict{}
	}
	h := newHistory(c)
	v := Verdict{known: c.Doubts == 0}
	for _, d := range jsondoc.Diff(c.Before, c.Reads[len(c.Reads)-1].State) {
		trail := h.trail(d)
		if grounds := h.excuse(d, trail); grounds != "" {
			v.Excuses = append(v.Excuses, Excuse{d, grounds})
		} else {
			v.Left = append(v.Left, Difference{d, trail.disturbed(), trail.mayBeStamp()})
		}
	}
	return v
}

func (h *history) excuse(d jsondoc.Change, t trail) Grounds {
	switch {
	case h.Declared != nil && h.Declared(d.Path):
		return Declared
	case h.isNotData(d, t):
		return NotData
	case h.isStamp(d, t):
		return Stamped
	case h.Sent.Touches(d) || h.Shown.Touches(d):
		return ""
	case !t.disturbed(), h.Shared && (d.Element() || d.Kind == jsondoc.Reordered):
		return Theirs
	}
	return ""
}

// isNotData never excuses a value that has gone back to what was found: that is a replica which lags.
func (h *history) isNotData(d jsondoc.Change, t trail) bool {
	if t.keepsChanging() {
		return true
	}
	if !slices.ContainsFunc(t.quiet, move.moved) || t.last.Equal(t.found) || !t.last.Present || !t.before.Present {
		return false
	}
	if slices.ContainsFunc(t.quiet, func(m move) bool { return m.moved() && m.from.Equal(t.before) }) {
		return false // it stood as before, so this is a write that landed late
	}
	// One move of a value that the write set may be a colleague's edit.
	still := func(m move) bool { return !m.moved() }
	return !h.Sent.Touches(d) || IsTime(t.last.Value) && IsTime(t.before.Value) && !t.putBack ||
		len(t.quiet) > 1 && !slices.ContainsFunc(t.quiet, still)
}
