package undo

import (
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
)

// Finished is what a rollback made of a write. With leftovers, the write stays listed.
type Finished struct {
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// Awaits says what later tests still look for.
	Awaits Awaited `json:"awaits,omitempty"`

	// ReadBack names what was read and found as it was. Excuses has the differences that did not count.
	ReadBack []string `json:"-"`
	Excuses  []Excuse `json:"-"`
}

// Awaited is something that may yet happen.
type Awaited string

// What can be awaited.
const (
	ATrace Awaited = "trace" // of a write that has not shown up
	ARead  Awaited = "read"  // of a record that could not be read
)

// Judged binds f to the judge's verdict: it has no leftovers only if the judge says restored.
func (f *Finished) Judged(v judge.Verdict) *Finished {
	if !v.Restored() && len(f.Leftovers) == 0 {
		f.Leftovers = []Leftover{{Reason: "it was not read back"}}
	}
	return f
}

// Restored reports whether the judge found every state of the write as it was.
func (w *Write) Restored() bool { return w.Finished != nil && len(w.Finished.Leftovers) == 0 }

// Leftover is a value that is not known to be back.
type Leftover struct {
	Field    string `json:"field,omitempty"`
	Old      string `json:"old"`
	Now      string `json:"now"`
	Reason   string `json:"reason"`
	Conflict bool   `json:"conflict,omitempty"`

	// Unseen says that no read shows the value.
	Unseen bool `json:"unseen,omitempty"`
	// Step and Difference say where a later rollback has to look.
	Step       int             `json:"step,omitempty"`
	Difference *jsondoc.Change `json:"difference,omitempty"`
	// Own says that the value is the test's, so that a later rollback may overwrite it.
	Own bool `json:"own,omitempty"`
}

// Excuse is a difference that the judge did not count.
type Excuse struct{ Field, Old, Now, Grounds string }

// Leftovers lists all the write's old values, for when it has not been undone.
func (w *Write) Leftovers(reason string) []Leftover {
	var left []Leftover
	for _, c := range w.Changes() {
		left = append(left, Leftover{Field: c.Field, Old: c.Old, Now: c.New, Reason: reason})
	}
	if left == nil {
		return []Leftover{{Reason: reason}}
	}
	return left
}
