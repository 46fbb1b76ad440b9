package store

import (
	"context"
	"encoding/json"
)

// Ticket is a hold on a key, or a place in the queue for it. A ticket counts
// only while the Backend that stored it is open in a live process, so all the
// tickets of a process die at the same instant.
type Ticket struct {
	Held
	ID      string `json:"id"`
	Waiting bool   `json:"waiting"`
	Place   int64  `json:"place"` // order of arrival
}

// Backend is the storage under a Store.
type Backend interface {
	// Update calls decide with the live tickets for keys (all tickets when keys
	// is nil) and stores those it returns. No other Update runs in between.
	Update(ctx context.Context, keys []string, decide func(live []Ticket) []Ticket) error
	// Check fails with ErrLost unless the ticket still counts.
	Check(ctx context.Context, t Ticket) error
	// Drop removes tickets, now or as soon as the storage can be reached.
	Drop(tickets ...Ticket)

	// Journals lists the ids of all journals, live or not.
	Journals(ctx context.Context) ([]string, error)
	// ReadMeta and ReadEntries fail with ErrGone when the journal does not exist.
	ReadMeta(ctx context.Context, id string) (Meta, error)
	ReadEntries(ctx context.Context, id string) ([]json.RawMessage, error)
	// CreateLog and OpenLog are called with the ticket that owns the journal.
	CreateLog(ctx context.Context, owner Ticket, meta Meta) (Log, error)
	OpenLog(ctx context.Context, owner Ticket, id string) (Log, error)

	Close() error
}

// Log is the stored part of a Journal. Its methods are called one at a time.
type Log interface {
	// Append is given compact JSON, which holds no line break.
	Append(ctx context.Context, entry []byte) error
	Remove(ctx context.Context) error
	Close() error
}

// New returns the Store that runs on b.
func New(b Backend) Store { return &store{b} }

type store struct{ backend Backend }

func (s *store) Close() error { return s.backend.Close() }
