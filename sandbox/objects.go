package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// dirtyWait bounds the wait for another account's run to finish a dead test's rollback.
const dirtyWait = 20 * time.Second

// lockKey names the object that a write touches.
func (a *admission) lockKey() string {
	object, _ := undo.ObjectPath(a.req.URL)
	segments := pattern.Segments(a.req.URL)
	personal := !slices.ContainsFunc(segments, undo.LooksLikeID) && !strings.Contains(object, "?") &&
		(field.HasWord(a.req.URL.Path, "me my self profile account preferences prefs") ||
			slices.Contains(segments, "user") && slices.Contains(segments, "settings"))
	ruled := false
	for _, c := range a.claims {
		personal = c.Owner == "account" || personal && c.Owner == "" && len(c.vars) == 0
		ruled = ruled || len(c.watch) > 0 || c.custom != nil
	}
	switch {
	case personal:
		return object + " of " + a.lease.Account
	case !ruled && a.req.Verb == http.MethodPost && a.req.Body.Encoding == payload.JSON && a.looksLikeCreate():
		// Creates do not disturb each other, unless a crash leaves two that look alike.
		return fmt.Sprintf("%s new %.6x", object, sha256.Sum256(fmt.Append(nil, undo.SentChanges(a.req))))
	}
	return object
}

// looksLikeCreate is a guess before the snapshot. After a wrong one, the write is admitted afresh.
func (a *admission) looksLikeCreate() bool {
	return !a.isUpdate && strings.HasSuffix(strings.TrimRight(a.req.URL.Path, "/"), "s")
}

// lock takes the object's lock without waiting. When it is busy, it returns a function that waits.
func (a *admission) lock(ctx context.Context, object string) (wait func(context.Context) error, err error) {
	err = a.take(ctx, object, false)
	var busy *store.BusyError
	var dirty *dirtyObject
	if !errors.As(err, &busy) && (!errors.As(err, &dirty) || dirty.kept) {
		return nil, err
	}
	return func(ctx context.Context) error {
		a.parked.Lock() // or two requests for one object would wait for each other
		defer a.parked.Unlock()
		err := a.take(ctx, object, true)
		for deadline := time.Now().Add(min(a.scope.Wait, dirtyWait)); errors.As(err, &dirty) && time.Now().Before(deadline); {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(100 * time.Millisecond):
				err = a.take(ctx, object, true)
			}
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		return errors.New(a.refuse(a.req, refusal{rule: "its object is not free: " + err.Error()}).Reason)
	}, nil
}

// dirtyObject means that a pending journal has changes to the object.
type dirtyObject struct {
	meta store.Meta
	kept bool
}

func (d *dirtyObject) Error() string {
	return fmt.Sprintf("it still has changes by %s (as %s); run `loaner recover` to undo them (journal %s)", d.meta.Test, d.meta.Account, d.meta.ID)
}

func (g *Guard) take(ctx context.Context, object string, wait bool) (err error) {
	st, keys := g.lease.state, []string{g.sandbox.key(objectLock, object)}
	g.mu.Lock()
	lock := g.locks[object]
	g.mu.Unlock()
	if lock != nil {
		return nil
	}
	if wait {
		lock, err = st.wait(ctx, keys, g.scope, true)
	} else {
		lock, err = st.Acquire(ctx, keys, store.Holder{Test: g.scope.Test}, true, false)
	}
	if err != nil {
		return err
	}
	// A snapshot now would take a dead test's values for the real ones.
	err = g.sandbox.checkClean(ctx, st, object)
	g.mu.Lock()
	if err == nil && g.ended {
		err = errors.New("the test has ended")
	} else if err == nil {
		g.locks[object] = lock
	}
	g.mu.Unlock()
	if err != nil {
		lock.Release()
	}
	return err
}

func (s *Sandbox) checkClean(ctx context.Context, st *state, object string) error {
	pending, err := st.Pending(ctx)
	for _, meta := range pending {
		if meta.App != s.app.name {
			continue
		}
		writes, kept, err := st.peek(ctx, meta.ID)
		if err != nil && !errors.Is(err, store.ErrGone) {
			return err
		}
		if slices.ContainsFunc(writes, func(w *undo.Write) bool { return w.Lock == object && w.Finished == nil }) {
			return &dirtyObject{meta, kept}
		}
	}
	return err
}

// held checks that the account and the objects are still this test's.
func (g *Guard) held(ctx context.Context, objects ...string) error {
	locks := []store.Lock{g.lease.lock}
	g.mu.Lock()
	for _, object := range objects {
		if lock := g.locks[object]; lock != nil {
			locks = append(locks, lock)
		}
	}
	g.mu.Unlock()
	return checkLocks(ctx, locks)
}

func checkLocks(ctx context.Context, locks []store.Lock) error {
	for _, lock := range locks {
		if err := lock.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}
