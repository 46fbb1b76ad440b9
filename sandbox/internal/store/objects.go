package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Dirty is the error for an object that a pending journal has changes to.
type Dirty struct {
	Journal Meta
	// Stays says that no run will undo them by itself, so there is nothing to wait for.
	Stays bool
}

func (d *Dirty) Error() string {
	return fmt.Sprintf("it still has changes by %s (as %s); run `loaner recover` to undo them (journal %s)",
		d.Journal.Test, d.Journal.Account, d.Journal.ID)
}

// Objects holds the locks on one test's objects. It is safe for concurrent use.
type Objects struct {
	taker  Taker
	holder Holder
	clean  func(context.Context, payload.ObjectID) error

	parked sync.Mutex // held while waiting, or two requests for one object would wait for each other

	mu       sync.Mutex
	locks    map[payload.ObjectID][]Lock
	released bool
}

// Objects starts with no locks. clean is asked about each object once it is locked, and fails with *Dirty where a
// snapshot would take a dead test's values for the real ones.
func (t Taker) Objects(clean func(context.Context, payload.ObjectID) error) *Objects {
	holder := Holder{Test: t.Test, Owner: rand.Text()}
	o := &Objects{taker: t, holder: holder, clean: clean, locks: map[payload.ObjectID][]Lock{}}
	sessions.add(o)
	return o
}

// Try takes an object without waiting. It reports false when Wait may yet get it.
func (o *Objects) Try(ctx context.Context, id payload.ObjectID) (taken bool, err error) {
	err = o.take(ctx, id, false)
	if _, busy := errors.AsType[*BusyError](err); busy || isPassing(err) {
		return false, nil
	}
	return err == nil, err
}

// Wait takes an object once it is free and clean.
func (o *Objects) Wait(ctx context.Context, id payload.ObjectID) error {
	o.parked.Lock()
	defer o.parked.Unlock()
	err := o.take(ctx, id, true)
	for deadline := time.Now().Add(min(o.taker.Patience, clock.OthersRecovery)); isPassing(err) && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(clock.RecoveryPoll):
			err = o.take(ctx, id, true)
		}
	}
	return err
}

func isPassing(err error) bool {
	dirty, ok := errors.AsType[*Dirty](err)
	return ok && !dirty.Stays
}

// take shares the URL of a keyed object with the holders of its other keys, which keeps out whoever wants all of it.
func (o *Objects) take(ctx context.Context, id payload.ObjectID, wait bool) (err error) {
	name, err := sessions.lockName(o, id)
	o.mu.Lock()
	held := o.locks[id] != nil
	o.mu.Unlock()
	if err != nil || held {
		return err
	}
	var locks []Lock
	defer func() {
		if err != nil {
			release(locks)
		}
	}()
	for _, each := range slices.Compact([]payload.ObjectID{name.Keyed(""), name}) {
		lock, err := o.acquire(ctx, each, each == name, wait)
		if err != nil {
			return err
		}
		locks = append(locks, lock)
	}
	if err := o.clean(ctx, id); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.released {
		return errors.New("the test has ended")
	}
	o.locks[id] = append(o.locks[id], locks...)
	return nil
}

func (o *Objects) acquire(ctx context.Context, id payload.ObjectID, exclusive, wait bool) (Lock, error) {
	keys := []string{LockKey(ObjectLock, o.taker.App, id.String())}
	if wait {
		return o.taker.wait(ctx, keys, o.holder, exclusive)
	}
	return o.taker.Acquire(ctx, keys, o.holder, exclusive, false)
}

// Check fails once the lock on one of ids, or with none on any object, can no longer be relied on.
func (o *Objects) Check(ctx context.Context, ids ...payload.ObjectID) error {
	var locks []Lock
	o.mu.Lock()
	for id, held := range o.locks {
		if len(ids) == 0 || slices.Contains(ids, id) {
			locks = append(locks, held...)
		}
	}
	o.mu.Unlock()
	for _, lock := range locks {
		if err := lock.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Release frees all objects, and takes no more.
func (o *Objects) Release() {
	sessions.remove(o)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.released = true
	for _, locks := range o.locks {
		release(locks)
	}
}

func release(locks []Lock) {
	for _, lock := range locks {
		lock.Release()
	}
}
