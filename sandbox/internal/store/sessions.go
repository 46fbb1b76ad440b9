package store

import (
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/remedy"
)

// sessions has the Objects of this process, oldest first. A test must not wait for one of its own, which ends after it.
var sessions sessionList

type sessionList struct {
	mu   sync.Mutex
	open []*Objects
}

func (l *sessionList) add(o *Objects) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, o)
}

func (l *sessionList) remove(o *Objects) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(other *Objects) bool { return other == o })
}

// lockName returns the name under which o locks an object. One that an earlier session of its test holds is borrowed,
// under a name of its own that keeps parallel subtests apart. Sessions roll back latest first, so that earlier
// session may not write again while it is lent.
func (l *sessionList) lockName(o *Objects, id payload.ObjectID) (payload.ObjectID, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	name, earlier := id, true
	for _, other := range l.open {
		switch earlier = earlier && other != o; {
		case other == o || !other.holds(id):
		case earlier && o.taker.isPartOf(other.taker):
			name = id.Created("lent-by-" + other.holder.Owner)
		case !earlier && other.taker.isPartOf(o.taker):
			return id, gate.Refusal{
				Rule: "a later session of this test has written to its object, and that session is rolled back first",
				Remedy: remedy.Say("open the sessions in the order in which they write to it, " +
					"or name the application's database in the policy"),
			}
		}
	}
	return name, nil
}

// isPartOf reports whether t is the other's test, or a subtest of it.
func (t Taker) isPartOf(other Taker) bool {
	return t.Home == other.Home && t.App == other.App && strings.HasPrefix(t.Test+"/", other.Test+"/")
}

func (o *Objects) holds(id payload.ObjectID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for held := range o.locks {
		if held.Overlaps(id) {
			return true
		}
	}
	return false
}
