// Package undo defines a write, and the undoers that can take one back.
//
// Each package below this one is an undoer. Undoers may guess: package rollback
// runs them, and package judge alone says whether their guesses worked.
package undo

import (
	"context"
	"errors"
	"net/http"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Undoer reads one state that a write may change, and plans requests that put it back.
// A state is a decoded JSON value. An Undoer's exported fields are kept in the journal.
type Undoer interface {
	// Kind names the undoer in journals.
	Kind() Kind
	// Subject says, for a person, what Read reads. Equal subjects have comparable states.
	Subject(w *Write) string
	// Changes lists what the write asks for.
	Changes() []payload.Change
	// Read returns the state as it is served now. What is not recognisably the same
	// page or document is an *Unreadable, never an empty state.
	Read(ctx context.Context, j *Job) (Reading, error)
	// Relate says how each difference between the snapshot and a state relates to what the write sent.
	Relate(j *Job, state any, differences []jsondoc.Change) []Relation
	// Unseen lists what the write asked for, and a reading shows no trace of.
	Unseen(ctx context.Context, j *Job, now Reading) []Unseen
	// Plan returns the next way to take differences back, or nil when it knows none.
	Plan(ctx context.Context, j *Job, a Attempt) (*Plan, error)
	// Describe words a difference between the snapshot and a state.
	Describe(j *Job, state any, d jsondoc.Change) Leftover
}

// Echoer is an Undoer that can tell the state from the answer to a write.
type Echoer interface {
	Echo(ctx context.Context, j *Job, a *Answer) (state any, ok bool)
}

// Quiet is an Undoer that may be able to read without using up a message that is meant for the next page.
type Quiet interface {
	ReadsQuietly() bool
}

// Creator is an Undoer whose write may make an object, which its undo removes.
type Creator interface {
	Creates() bool
	// Created returns the place of the object that the write is known to have made, or "".
	Created(ctx context.Context, j *Job) string
}

// Resender is an Undoer that knows which fields its write sent with the values that they had.
type Resender interface {
	// Resent returns the value of such a field. It names and words them as Unseen does.
	Resent(before any, field string) (value string, ok bool)
}

// Rebuilder is an Undoer that can work out the snapshot from a later state. Journals of version 1 hold no snapshot.
type Rebuilder interface {
	Rebuild(state any) (before any)
}

// Kind is a kind of undoer.
type Kind string

// The kinds.
const (
	Form     Kind = "form"
	Document Kind = "document"
	Create   Kind = "create"
	ByRule   Kind = "rule"
	InGo     Kind = "go"
	// Subscription is a side effect of a form, and never a write's only step.
	Subscription Kind = "subscription"
)

// Declared reports whether a record, rather than Loaner, says how such a step is read and undone.
func (k Kind) Declared() bool { return k == ByRule || k == InGo }

// Step is one undoer's part of a write.
type Step struct {
	Undoer
	// Before is the state as it was served before the write.
	Before any
	// Shown is nil until the state has been seen after the write.
	Shown *Sighting
}

// Sighting is what changed between the snapshot and a moment after the write.
type Sighting struct {
	In      SeenIn           `json:"in"`
	Changes []jsondoc.Change `json:"changes,omitempty"`
}

// SeenIn is where a state was seen, which says who else may have written by then.
type SeenIn string

// The moments.
const (
	InAnswer    SeenIn = "answer" // nobody else
	InNextPage  SeenIn = "page"   // hardly anybody
	InLaterRead SeenIn = "later"  // anybody
)

// Job is what an undoer works with.
type Job struct {
	*Client
	Write *Write
	Step  *Step
	// Recovering says that the write comes from a journal, and may be partly undone.
	Recovering bool
}

// Reading is a state, and what it was read from.
type Reading struct {
	State any
	// Answer is the page or the document, if there was just one.
	Answer *Answer
	// Detail is the undoer's own.
	Detail any
}

// Relation is how a difference relates to what the write sent.
type Relation int

// The relations.
const (
	Unasked    Relation = iota // the write did not set this place
	Resent                     // it sent the old value, which the server may have normalised
	Incidental                 // it left the value out, and the value is gone
	Own                        // the place holds just what the write asked for
	Likely                     // it holds what a server could have made of that
	Other                      // the write set it, and it holds something else
)

// Unseen is something that a write asked for, of which a state shows no trace.
type Unseen struct {
	Field, Old, Sent string
	Visibility       Visibility
	// Reason is set where the undoer knows why no trace will come.
	Reason string
}

// Visibility says what it means that a value shows no trace.
type Visibility int

// The visibilities.
const (
	Readable  Visibility = iota // a read would show it, so the server has not taken it
	WriteOnly                   // it may be no part of the record, as an edit summary is not
	Hidden                      // it may be stored where no read shows it
	Unlisted                    // a list has shown it, and may merely have stopped doing so
)

// Attempt is what an undoer is asked to take back.
type Attempt struct {
	Now Reading
	// Back has differences from the snapshot. Without any, the state is to be saved as it is.
	Back []jsondoc.Change
	// Earlier has the undos that were sent for these differences, and left them as they were.
	Earlier []Sent
}

// Plan is one undo.
type Plan struct {
	// Back has the differences that it takes back.
	Back []jsondoc.Change
	// Way tells the undoer's plans apart.
	Way string
	// Send returns no answer where the undo is no request, and has taken effect when it returns.
	Send func(ctx context.Context) (*Answer, error)
}

// Noting makes a plan, which may be nil, note whether the application turned it down.
func (p *Plan) Noting(refused *bool) *Plan {
	if p == nil {
		return nil
	}
	send := p.Send
	p.Send = func(ctx context.Context) (*Answer, error) {
		answer, err := send(ctx)
		*refused = answer == nil || answer.Status >= http.StatusBadRequest
		return answer, err
	}
	return p
}

// Sent is an undo that was answered.
type Sent struct {
	Way    string
	Status int
}

// Unreadable says why a state cannot be read, or a write cannot be undone.
type Unreadable = gate.Unreadable

// IsUnreadable reports whether err is an *Unreadable, rather than a failure that may pass.
func IsUnreadable(err error) bool {
	_, ok := errors.AsType[*Unreadable](err)
	return ok
}

// ReasonRemains is the reason for an object that the test made, and its undo did not remove.
const ReasonRemains = "it is still there after the undo"
