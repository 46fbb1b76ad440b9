package store

import (
	"context"
	"errors"
)

// Folder takes one of the policy's folders for a single test. Without wait, a lock that is taken is nil, and no error.
func (t Taker) Folder(ctx context.Context, path string, wait bool) (Lock, error) {
	keys, holder := []string{LockKey("folder", hostname(), path)}, Holder{Test: t.Test}
	if wait {
		return t.wait(ctx, keys, holder, true)
	}
	lock, err := t.Acquire(ctx, keys, holder, true, false)
	if _, busy := errors.AsType[*BusyError](err); busy {
		return nil, nil
	}
	return lock, err
}
