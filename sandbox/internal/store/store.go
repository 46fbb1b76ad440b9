// Package store keeps the leases and journals that test processes share.
//
// The rules (who may hold a key, who owns a journal) live here once. A Backend
// supplies only storage and a way to tell which processes are still alive.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// Version is the journal format that this build writes, and the newest it reads.
const Version = 2

var (
	// ErrLive means that a running process owns the journal.
	ErrLive = errors.New("the journal belongs to a run that is still going; wait for it to end")
	// ErrGone means that the journal was finished or discarded, or never existed.
	ErrGone = errors.New("no such journal: it has been finished or discarded")
	// ErrLost means that a lock or a journal is no longer this process's to use.
	ErrLost = errors.New("the lease was lost")
)

// Store hands out locks and journals. It is safe for concurrent use.
type Store interface {
	// Acquire takes the first free one of keys. With wait it queues, first come
	// first served, until ctx ends. When it gets none, the error is a *BusyError.
	Acquire(ctx context.Context, keys []string, holder Holder, exclusive, wait bool) (Lock, error)
	// Holders lists the locks of all live processes.
	Holders(ctx context.Context) ([]Held, error)
	// Create starts a journal, which is live until Close, Remove or the death
	// of this process. It fills in the zero fields of meta.
	Create(ctx context.Context, meta Meta) (Journal, error)
	// Pending lists the journals that no live process owns, oldest first.
	Pending(ctx context.Context) ([]Meta, error)
	// Adopt takes over a pending journal, or fails with ErrLive or ErrGone.
	Adopt(ctx context.Context, id string) (Journal, error)
	// Peek reads a journal's entries without taking or changing it, or fails with ErrGone.
	Peek(ctx context.Context, id string) ([]json.RawMessage, error)
	// Close frees every lock and leaves every open journal pending.
	Close() error
}

// Lock is a hold on one key.
type Lock interface {
	Key() string
	// Check fails with ErrLost once the lock can no longer be relied on.
	Check(ctx context.Context) error
	// Release frees the key. It may be called more than once.
	Release()
}

// Journal is an append-only list of JSON entries with one owner.
type Journal interface {
	Meta() Meta
	// Append returns once the entry is durable.
	Append(ctx context.Context, entry json.RawMessage) error
	// Entries returns the entries, oldest first, without a torn last one.
	Entries(ctx context.Context) ([]json.RawMessage, error)
	// Remove deletes and closes the journal.
	Remove(ctx context.Context) error
	// Close leaves the journal pending. It may be called more than once.
	Close() error
}

// Meta says whose journal it is.
type Meta struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	App     string    `json:"app"`
	Account string    `json:"account"`
	Test    string    `json:"test"`
	Host    string    `json:"host"`
	Started time.Time `json:"started"`
}

// Holder says who asked for a lock. Acquire fills in Host, PID and Since when they are zero.
type Holder struct {
	Test  string    `json:"test"`
	Host  string    `json:"host"`
	PID   int       `json:"pid"`
	Since time.Time `json:"since"`
	// Owner is the same for all the locks that one test keeps until its end. They never keep each other waiting,
	// and a wait between owners that could never end fails with a *DeadlockError.
	Owner string `json:"owner,omitempty"`
}

func (h Holder) String() string {
	return fmt.Sprintf("%s (pid %d on %s, since %s)", h.Test, h.PID, h.Host, h.Since.Local().Format(time.TimeOnly))
}

// Held is a lock as others see it.
type Held struct {
	Key       string `json:"key"`
	Exclusive bool   `json:"exclusive"`
	Holder    Holder `json:"holder"`
}

// BusyError says who was in the way when Acquire gave up.
type BusyError struct {
	Keys    []string
	Holders []Held
}

func (e *BusyError) Error() string {
	if len(e.Holders) == 0 {
		return strings.Join(e.Keys, ", ") + " could not be taken in time"
	}
	parts := make([]string, len(e.Holders))
	for i, h := range e.Holders {
		parts[i] = fmt.Sprintf("%s is held by %s", h.Key, h.Holder)
	}
	return strings.Join(parts, "; ")
}

type opener = func(ctx context.Context, url string) (Store, error)

var schemes sync.Map // URL scheme to opener

// Register makes Open use open for URLs of the given scheme.
func Register(scheme string, open func(ctx context.Context, url string) (Store, error)) {
	schemes.Store(scheme, open)
}

// Open opens the store at url, or the files under home when url is empty.
// Errors never quote url, which may hold a password.
func Open(ctx context.Context, home, url string) (Store, error) {
	if url == "" {
		backend, err := openFiles(ctx, home)
		if err != nil {
			return nil, fmt.Errorf("cannot keep leases and journals in %s (set LOANER_HOME to a writable folder): %w",
				home, err)
		}
		return New(backend), nil
	}
	scheme, _, _ := strings.Cut(url, "://")
	if open, ok := schemes.Load(scheme); ok {
		return open.(opener)(ctx, url)
	}
	if scheme == "postgres" || scheme == "postgresql" {
		return nil, errors.New("LOANER_STORE names PostgreSQL, but this program was built without it: " +
			`add import _ "github.com/loaner/loaner/sandbox/postgres" to the test package`)
	}
	return nil, errors.New("LOANER_STORE must be a postgres:// URL, or unset for local files")
}
