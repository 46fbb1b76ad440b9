// Package place is the contract between the pipeline that every write takes, and the places where an application keeps
// its data: its own forms and API, a database, a folder, records that are defined in Go.
package place

import (
	"context"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/rows"
)

// Place takes back one loan's writes. The pipeline calls it with the loan's turn held.
type Place interface {
	// Prepare finishes what killed tests left, and starts to watch.
	Prepare(ctx context.Context) error
	// Cover reports whether this place is the one to take a write back. The first that does takes its snapshot.
	Cover(ctx context.Context, w *Write) (Cover, bool)
	// Snapshot reads what a write would change. The error is a *gate.Unreadable if that could not be taken back.
	Snapshot(ctx context.Context, w *Write) (Snapshot, error)
	// Note is told of every write, whichever place covers it. The write leaves if there is no error, so what its undo
	// needs must be durable by then. The result is how the place hears of the answer.
	Note(ctx context.Context, w *Write) (Listener, error)
	// Mark waits for late work, and returns the point that the place has reached.
	Mark(ctx context.Context) (Mark, error)
	// RollBack waits for late work, undoes what was written since a mark, reads it back, and adds the judge's verdict
	// to r.
	RollBack(ctx context.Context, to Mark, r *Result)
	// Close is RollBack to the start, unless the data is to be kept. It leaves for a recovery what is not back.
	Close(ctx context.Context, keep bool, r *Result) error
}

// Follower is a Place that learns from the pages which a test loads.
type Follower interface {
	// Follow returns what to do with the answer to a read, or nil. It is called without the turn.
	Follow(ctx context.Context, f policy.Finding) func(*gate.Response)
}

// Result is what the places found when they rolled back.
type Result struct {
	evidence.Evidence
	// Undone has the rows that are back, whole and not masked.
	Undone []rows.Row
	// Changed says that data went back without the application's knowledge.
	Changed bool
	// Later says that some of the data goes back only when another loan ends.
	Later bool
}

// Timer is a Place that notes when a test's reads are in flight.
type Timer interface {
	// Reading returns what to call at the answer, or nil. It is called without the turn.
	Reading(r *gate.Request) (answered func())
}

// Mark is a point in a loan, in a place's own terms. The zero Mark is the loan's start.
type Mark int64

// Write is a request on its way through the pipeline. Each stage fills in a field.
type Write struct {
	policy.Finding
	// Approving says that a person's approval is being sought, or has been given.
	Approving bool
	By        Place
	Cover     Cover
	Grant     permit.Grant
	Object    payload.ObjectID
	Snapshot  Snapshot
	Sent      *Sent
}

// Cover is what a place knows of a write before it reads anything.
type Cover struct {
	// Owns says that the test made the object.
	Owns bool
	// Renames maps the names that the test gave to objects to those that they had.
	Renames map[string]string
	// Locks, if set, must hold the object from the snapshot on, as an undo cannot tell two tests' changes apart.
	Locks *store.Objects
}

// Snapshot is what the pipeline needs to know of a snapshot. The old values stay with the place.
type Snapshot struct {
	// Plan says in a few words how the write is undone, or else Irreversible why it is not.
	Plan, Irreversible string
	// Read says that the object was read, and Changes then has the fields that change.
	Read    bool
	Changes []payload.Change
	// Effect is what the write does. Where the object was not read, the pipeline fills it in.
	Effect *permit.Effect
	// Creates says that the write makes an object, and Appends that it does so by adding to a collection.
	Creates, Appends bool
}

// Listener hears what became of a write. Either function may be nil.
type Listener struct {
	// Answered is called once, before the page sees the answer; with nil if the outcome is unknown.
	Answered func(context.Context, *gate.Response)
	// Withdrawn is called instead if the write is not sent after all.
	Withdrawn func(context.Context) error
}

// Backlog is what earlier loans have left in one kind of place.
type Backlog interface {
	// Has reports whether an id is of the kind that Pending gives.
	Has(id string) bool
	// Pending lists what no running test owns.
	Pending(ctx context.Context, l *Loan) ([]Pending, error)
	// Recover finishes a rollback, and tries its leftovers again. l has no account yet.
	Recover(ctx context.Context, l *Loan, id string) (*evidence.Evidence, error)
	// Discard forgets a rollback, and leaves its data as it is.
	Discard(ctx context.Context, l *Loan, id string) error
}

// Pending is the rollback of a test that is no longer running, and whose data is not known to be restored.
type Pending struct {
	ID, App, Account, Test, Host string
	Started                      time.Time
	// Kept says that the test asked for its data to stay. Only Recover finishes such a rollback.
	Kept bool
	// Writes previews what is still to be undone.
	Writes []evidence.WriteEvidence
	// Leftovers are the values that a rollback could not restore. Only Recover tries them again.
	Leftovers []evidence.Leftover
	// Problem says why it cannot be read, if it cannot.
	Problem string
}
