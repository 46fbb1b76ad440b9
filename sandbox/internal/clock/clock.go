// Package clock holds the sandbox's waits, by their purpose, and the clock that a rollback waits on.
package clock

import (
	"context"
	"sync/atomic"
	"time"
)

// Clock tells the time and waits. Tests inject one that does not keep them waiting.
type Clock interface {
	Now() time.Time
	// Sleep waits, unless ctx ends first.
	Sleep(ctx context.Context, d time.Duration) error
}

// System is the real clock.
type System struct{}

func (System) Now() time.Time { return time.Now() }

func (System) Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Skipping is a clock for tests. It runs as the real one does, and jumps ahead where that would wait.
type Skipping struct{ ahead atomic.Int64 }

func (s *Skipping) Now() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())) }

func (s *Skipping) Sleep(ctx context.Context, d time.Duration) error {
	s.ahead.Add(int64(d))
	return ctx.Err()
}

// Waits for the application.
const (
	// Request bounds one of Loaner's own requests, and Answer the wait for a write in flight.
	Request = 30 * time.Second
	Answer  = time.Minute
	// Grace is how long after its answer a write or an undo may still take effect.
	Grace = 5 * time.Second
	// Late is how long later tests look for a write that has not shown up, or could not be read.
	Late = 10 * time.Minute
	// NextPage is how soon after a write's answer a page must be asked for, to follow from it.
	NextPage = 500 * time.Millisecond
	// Tick is long enough for a clock in whole seconds to move.
	Tick = 1050 * time.Millisecond
	// MaxSettle bounds the policy's settle, which leaves a rollback most of its time.
	MaxSettle = time.Minute
)

// Waits for an application's files and caches.
const (
	// Quiet is how long a folder must have been left alone after a write, and QuietInDoubt after one whose answer
	// leaves its outcome open.
	Quiet        = 500 * time.Millisecond
	QuietInDoubt = 2 * time.Second
	// FileTick is long enough for a file's times to move, and CoarseFileTick where they are in whole seconds.
	FileTick       = 20 * time.Millisecond
	CoarseFileTick = 2 * time.Second
	// Ask bounds a read of what the application serves, which may turn out to be a long poll.
	Ask = 5 * time.Second
	// Then bounds the policy's command, and Restart the wait for the application to answer after it.
	Then    = 2 * time.Minute
	Restart = 30 * time.Second
)

// Waits for other tests.
const (
	// Turn is the default wait for an account, an object or the database.
	Turn = 2 * time.Minute
	// LockPoll is the longest pause between two looks at a lock.
	LockPoll = 25 * time.Millisecond
	// OthersRecovery bounds the wait for another account's run to finish a dead test's rollback, and RecoveryPoll is
	// the pause between two looks.
	OthersRecovery = 20 * time.Second
	RecoveryPoll   = 100 * time.Millisecond
)

// Bounds on the reads for lines of policy.
const (
	// Suggest is for a failed test, and Learn for a run whose purpose they are.
	Suggest = 20 * time.Second
	Learn   = 3 * time.Minute
)

// Waits for a PostgreSQL server that holds locks.
const (
	// StoreCall bounds one statement, and Pooler the check for a pooler, which may have no session to spare.
	StoreCall = 10 * time.Second
	Pooler    = 2 * time.Second
	// Heartbeat is how often a session is checked, and Reconnect how long a lost one is tried again.
	Heartbeat = 250 * time.Millisecond
	Reconnect = 15 * time.Second
	// LostTicket is how long a ticket outlasts its advisory lock. A restart of the server frees the locks of live
	// runners too, and they need time to come back.
	LostTicket = 3 * time.Second
)
