package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

const (
	reasonSecret   = "the old value is a credential, which the journal does not keep"
	reasonConflict = "someone else has changed it since, so it was left alone"
	reasonUnseen   = "the application accepted the write, but nothing readable changed, so it cannot be shown to be undone"
	reasonIgnored  = "it did not come back after the undo"
	reasonRemains  = "it is still there after the undo"
)

// answered adds the undo's status to the reason why it had no effect.
func answered(reason string, a *Answer) string {
	if a == nil {
		return reason
	}
	return fmt.Sprintf("%s, which the application answered with %d", reason, a.Status)
}

// remains is the leftover of an object that the test made and its undo did not remove.
func remains(object *url.URL) []Leftover {
	return []Leftover{{Now: "the new object " + object.String(), Reason: reasonRemains}}
}

// Rollback undoes one test's writes.
type Rollback struct {
	*Client
	Writes []*Write
	// Recovering says that the writes come from a journal, and may be partly undone.
	Recovering bool
	// Grace is how long after a write with no answer it may still take effect.
	Grace time.Duration
	// Custom has the code of the records defined in Go, for recovery.
	Custom map[string]*Custom
	// Allowed is asked before each undo is sent, and Identify after one met a 4xx.
	// An error from either ends the rollback.
	Allowed, Identify func(context.Context) error
	// Finish records that a write needs no more work.
	Finish func(context.Context, *Write) error

	sends  int
	doubt  bool
	halted error
}

// Run undoes the writes, newest first, and sets Finished on those it is done
// with. It returns what kept it from finishing each of the others.
func (b *Rollback) Run(ctx context.Context) map[*Write]error {
	pending := map[*Write]error{}
	blocked := map[string]error{}
	sendsAfter := map[*Write]int{}
	for _, w := range slices.Backward(b.Writes) {
		if w.Finished != nil {
			continue
		}
		// An older write to the same object must wait, or it would see a conflict.
		err := errors.Join(b.halted, blocked[w.Lock])
		if err == nil {
			err = b.undo(ctx, w)
		}
		if err == nil && (w != b.Writes[0] || len(pending) > 0) {
			b.halted = b.Finish(ctx, w)
		}
		if sendsAfter[w] = b.sends; err != nil {
			if pending[w] = err; w.Lock != "" && blocked[w.Lock] == nil && !errors.Is(err, errMayLand) {
				blocked[w.Lock] = err
			}
		}
	}
	// One undo can repeat another write's side effect.
	for _, w := range slices.Backward(b.Writes) {
		if sent, ran := sendsAfter[w]; !ran || w.Finished == nil || len(w.Finished.Leftovers) > 0 || b.halted != nil || sent == b.sends && len(w.steps()) < 2 {
			continue
		}
		r := &attempt{Rollback: b, w: w, second: true}
		for _, s := range w.Rules {
			if err := r.run(ctx, s); err != nil {
				pending[w] = err
			}
		}
		if w.Finished.Leftovers = r.left; pending[w] != nil {
			w.Finished = nil
		}
	}
	b.forgetOwned(pending)
	return pending
}

// forgetOwned drops what went wrong with edits to objects that are gone now anyway.
func (b *Rollback) forgetOwned(pending map[*Write]error) {
	for _, w := range b.Writes {
		i := slices.IndexFunc(b.Writes, func(owner *Write) bool { return owner.N == w.Owner })
		if i >= 0 && b.Writes[i].Finished != nil && len(b.Writes[i].Finished.Leftovers) == 0 {
			w.Finished = &Finished{}
			delete(pending, w)
		}
	}
}

var errMayLand = errors.New("the application gave no final answer to the write and it has not shown up, but it may still")

func (b *Rollback) undo(ctx context.Context, w *Write) error {
	deadline := w.Time.Add(b.Grace)
	if w.Result != nil {
		deadline = w.Result.Time.Add(b.Grace)
	}
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		r := &attempt{Rollback: b, w: w}
		var failed error
		for _, s := range w.steps() {
			failed = errors.Join(failed, r.run(ctx, s))
		}
		for _, check := range r.later {
			failed = errors.Join(failed, r.verify(ctx, nil, nil, check))
		}
		if failed != nil {
			return failed
		}
		// An application may answer first and write later.
		if !r.saw && (w.unsettled() && r.expected || len(r.unseen()) > 0) {
			if wait := min(time.Until(deadline), b.Grace); wait > 0 && pause < 4*b.Grace {
				if err := sleep(ctx, min(pause, wait)); err != nil {
					return err
				}
				continue
			} else if !b.Recovering && w.unsettled() {
				return errMayLand
			}
		}
		w.Finished = &Finished{Leftovers: append(r.left, r.unseen()...)}
		return nil
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// attempt is one go at undoing one write.
type attempt struct {
	*Rollback
	w *Write
	// second says that this is the check at the end.
	second bool

	left     []Leftover
	unproven []Leftover // sent, accepted, and reading as before
	silent   []Leftover // likewise, but telling only if nothing else changed either
	later    []func() ([]Leftover, error)
	expected bool // the write should have changed something
	resaved  bool // a watched value was sent as it already was
	saw      bool // the write did change something
	watched  int  // how many watches saw it
	ruleSaw  bool // a rule or a Go record saw it
}

func (r *attempt) run(ctx context.Context, s step) error {
	if r.halted != nil {
		return r.halted
	}
	err := s.undo(ctx, r)
	if unreadable := new(Unreadable); errors.As(err, &unreadable) {
		r.left, err = append(r.left, leftovers(s, unreadable.Reason)...), nil
	}
	// A login page, served in place of a record, looks like a record that is gone.
	if r.doubt || len(r.left) > 0 || errors.Is(err, ErrLoggedOut) {
		if r.doubt = false; r.halted == nil {
			r.halted = r.Identify(ctx)
		}
		if r.halted != nil {
			return r.halted
		}
	}
	return err
}

// leftovers lists a step's old values, for when it cannot be carried out.
func leftovers(s step, reason string) []Leftover {
	var left []Leftover
	switch s := s.(type) {
	case *ruleStep:
		for _, w := range s.Watches {
			left = append(left, Leftover{Field: w.Name, Old: list(w.Old.Values), Now: list(w.Sent), Reason: reason})
		}
	default:
		for _, c := range s.changes() {
			left = append(left, Leftover{Field: c.Field, Old: c.Old, Now: c.New, Reason: reason})
		}
	}
	if left == nil {
		return []Leftover{{Reason: reason}}
	}
	return left
}

// Leftovers lists all the write's old values, for when it has not been undone.
func (w *Write) Leftovers(reason string) []Leftover {
	var left []Leftover
	for _, s := range w.steps() {
		left = append(left, leftovers(s, reason)...)
	}
	return left
}

// unseen reports an accepted write of which no read showed a trace. After a
// crash that proves nothing, since the undo may have run already.
func (r *attempt) unseen() []Leftover {
	w := r.w
	switch {
	case r.watched > 0 && r.watched < w.gaps && len(w.Custom) == 0:
		var left []Leftover
		for _, c := range w.Unread {
			left = append(left, Leftover{Field: c.Field, Now: c.New, Reason: "the write set several things that its form does not show, and the watches saw only some"})
		}
		return left
	case !w.Accepted() || r.Recovering || r.ruleSaw || w.Result.Deleted:
		return nil
	case w.Blind != "" && len(w.Rules) > 0 && len(r.left) == 0 && (r.expected || !r.resaved):
		var left []Leftover
		for _, s := range w.Rules {
			left = append(left, leftovers(s, reasonUnseen)...)
		}
		return left
	case !r.saw && len(r.unproven) == 0:
		return r.silent
	}
	return r.unproven
}

func (r *attempt) leave(name, old, now, reason string) {
	r.left = append(r.left, Leftover{Field: name, Old: old, Now: now, Reason: reason})
}

func (r *attempt) conflict(name, old, now string) {
	r.saw = true
	r.left = append(r.left, Leftover{Field: name, Old: old, Now: now, Reason: reasonConflict, Conflict: true})
}

// unchanged notes a value that reads as before. unproven says that it might always read so.
func (r *attempt) unchanged(name, old, sent string, expected, unproven bool) {
	r.expected = r.expected || expected
	if expected && unproven {
		r.unproven = append(r.unproven, Leftover{Field: name, Old: old, Now: sent, Reason: reasonUnseen})
	}
	r.restored(name)
}

// traceless notes a value that reads as before, though the answer said that it was written.
func (r *attempt) traceless(name, old, sent string) {
	r.silent = append(r.silent, Leftover{Field: name, Old: old, Now: sent, Reason: reasonUnseen})
}

// newer calls visit with the leftovers of the later writes to the same object.
func (r *attempt) newer(visit func(*Finished)) {
	for _, w := range r.Writes {
		if w.N > r.w.N && w.Lock == r.w.Lock && w.Finished != nil && len(w.Finished.Leftovers) > 0 {
			visit(w.Finished)
		}
	}
}

// stuck reports whether now is what a later write of the test put in place of
// this one's value, and could not take back.
func (r *attempt) stuck(name, sent, now string) (found bool) {
	r.newer(func(f *Finished) {
		found = found || slices.ContainsFunc(f.Leftovers, func(l Leftover) bool {
			return l.Field == name && l.Now == now && !l.Conflict && field.Stored(sent, l.Old)
		})
	})
	return found
}

// restored drops the later writes' failures to reach a value that the test itself had set.
func (r *attempt) restored(name string) {
	r.newer(func(f *Finished) {
		f.Leftovers = slices.DeleteFunc(f.Leftovers, func(l Leftover) bool {
			return l.Field == name && !l.Conflict && l.Reason != reasonUnseen &&
				slices.ContainsFunc(r.w.Changes(), func(c Change) bool {
					return field.Leaf(c.Field) == field.Leaf(name) && field.Stored(c.New, l.Old) && c.Old != l.Now
				})
		})
	})
}

// watchedEarlier reports whether an older write has the same probe, and so the last word on it.
func (r *attempt) watchedEarlier(p probe.Probe) bool {
	return slices.ContainsFunc(r.Writes, func(w *Write) bool {
		return w.N < r.w.N && slices.ContainsFunc(w.Rules, func(s *ruleStep) bool {
			return slices.ContainsFunc(s.Watches, func(other *watch) bool { return other.Probe == p })
		})
	})
}

// await calls check until it is content, for as long as an accepted undo may take to show.
func (r *attempt) await(ctx context.Context, answer *Answer, check func() (bool, error)) error {
	if r.halted != nil {
		return r.halted
	}
	var wait time.Duration
	if answer != nil && answer.Status == http.StatusAccepted {
		wait = r.Grace
	} else if answer != nil && answer.Status < http.StatusBadRequest {
		wait = r.Grace / 5
	}
	for deadline := time.Now().Add(wait); ; {
		late := !time.Now().Before(deadline)
		if done, err := check(); done || err != nil || late {
			return err
		}
		if err := sleep(ctx, r.Grace/25); err != nil {
			return err
		}
	}
}

// verify reads back after an undo. Only that counts: an undo that failed may
// have worked, and one that was answered 200 may not have.
func (r *attempt) verify(ctx context.Context, answer *Answer, sendErr error, check func() ([]Leftover, error)) error {
	var left []Leftover
	err := r.await(ctx, answer, func() (_ bool, err error) {
		left, err = check()
		return len(left) == 0, err
	})
	if err != nil || len(left) > 0 && sendErr != nil {
		return errors.Join(sendErr, err)
	}
	for _, l := range left {
		if l.Reason == "" || l.Reason == reasonRemains {
			l.Reason = answered(cmp.Or(l.Reason, reasonIgnored), answer)
		}
		r.left = append(r.left, l)
	}
	return nil
}
