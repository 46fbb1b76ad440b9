package store

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// DeadlockError means that Acquire gave up because those in its way are waiting for its own owner.
type DeadlockError struct {
	// Circle has the locks in the way, from the one that was asked for to the one that the asker holds.
	Circle []Held
}

func (e *DeadlockError) Error() string {
	var steps []string
	for _, h := range e.Circle {
		steps = append(steps, fmt.Sprintf("%s, which is held by %s", h.Key, h.Holder))
	}
	return "deadlock: this test is waiting for " + strings.Join(steps, ", which is waiting for ") +
		"; have the tests write these objects in the same order, or not in parallel"
}

// findDeadlock looks for a circle of waits through r. Only the newest wait in a circle is told of it, so the
// others go on.
func (r *request) findDeadlock(live []Ticket) *DeadlockError {
	own := slices.IndexFunc(live, r.owns)
	if r.holder.Owner == "" || own < 0 {
		return nil
	}
	older := func(t Ticket) bool {
		return cmp.Or(t.Holder.Since.Compare(live[own].Holder.Since), cmp.Compare(t.ID, live[own].ID)) < 0
	}
	visited := map[string]bool{"": true}
	var follow func(wait Ticket) []Held
	follow = func(wait Ticket) []Held {
		waiter := &request{holder: wait.Holder, exclusive: wait.Exclusive, place: wait.Place}
		for _, blocker := range waiter.inWay(wait.Key, live) {
			owner := blocker.Holder.Owner
			if owner == r.holder.Owner {
				return []Held{blocker.Held}
			}
			if visited[owner] {
				continue
			}
			visited[owner] = true
			for _, next := range live {
				if !next.Waiting || next.Holder.Owner != owner || !older(next) {
					continue
				}
				if rest := follow(next); rest != nil {
					return append([]Held{blocker.Held}, rest...)
				}
			}
		}
		return nil
	}
	if circle := follow(live[own]); circle != nil {
		return &DeadlockError{circle}
	}
	return nil
}
