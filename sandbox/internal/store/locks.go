package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
)

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // only shown to people
	return name
})

func (s *store) Acquire(ctx context.Context, keys []string, holder Holder, exclusive, wait bool) (Lock, error) {
	l, err := s.acquire(ctx, keys, holder, exclusive, wait)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (s *store) acquire(ctx context.Context, keys []string, holder Holder, exclusive, wait bool) (*lock, error) {
	if len(keys) == 0 {
		return nil, errors.New("there is nothing to lock: no key was given")
	}
	holder.Host = cmp.Or(holder.Host, hostname())
	holder.PID = cmp.Or(holder.PID, os.Getpid())
	r := &request{keys: keys, holder: holder, exclusive: exclusive, wait: wait}
	defer func() { s.backend.Drop(r.queued...) }()

	for pause := time.Millisecond; ; pause = min(2*pause, clock.LockPoll) {
		seen := keys
		if holder.Owner != "" && r.queued != nil {
			seen = nil // a circle of waits may run through any key
		}
		if err := s.backend.Update(ctx, seen, r.decide); err != nil {
			if r.granted != nil {
				s.backend.Drop(*r.granted)
			}
			if ctx.Err() != nil && r.blockers != nil {
				return nil, r.busy()
			}
			return nil, err
		}
		if r.granted != nil {
			return &lock{backend: s.backend, ticket: *r.granted}, nil
		}
		if r.deadlock != nil {
			return nil, r.deadlock
		}
		if !wait {
			return nil, r.busy()
		}
		select {
		case <-ctx.Done():
			return nil, r.busy()
		case <-time.After(pause):
		}
	}
}

// request is one call of Acquire.
type request struct {
	keys            []string
	holder          Holder
	exclusive, wait bool

	place    int64    // 0 until the first look at the queue
	queued   []Ticket // this request's places in the queues
	blockers []Ticket // who was in the way at the last look
	granted  *Ticket
	deadlock *DeadlockError
}

// decide takes the first key that nobody blocks, or else joins every key's queue.
func (r *request) decide(live []Ticket) []Ticket {
	if r.place == 0 {
		r.place = 1
		for _, t := range live {
			r.place = max(r.place, t.Place+1)
		}
	}
	r.granted = nil
	var blockers []Ticket
	for _, key := range r.keys {
		inWay := r.inWay(key, live)
		if len(inWay) == 0 {
			t := r.ticket(key, false)
			r.granted = &t
			return []Ticket{t}
		}
		blockers = append(blockers, inWay...)
	}
	r.blockers, r.deadlock = blockers, r.findDeadlock(live)
	if !r.wait || slices.ContainsFunc(live, r.owns) {
		return nil
	}
	first := len(r.queued)
	for _, key := range r.keys {
		r.queued = append(r.queued, r.ticket(key, true))
	}
	return r.queued[first:]
}

func (r *request) owns(t Ticket) bool {
	return slices.ContainsFunc(r.queued, func(q Ticket) bool { return q.ID == t.ID })
}

// inWay returns the holders that keep r from key or, failing those, the earlier waiters that do.
func (r *request) inWay(key string, live []Ticket) []Ticket {
	var holders, waiters []Ticket
	nested := false
	for _, t := range live {
		conflicts := t.Exclusive || r.exclusive
		switch {
		case t.Key != key:
		case t.Holder.Owner != "" && t.Holder.Owner == r.holder.Owner:
			nested = nested || !t.Waiting
		case t.Waiting:
			if conflicts && t.Place < r.place {
				waiters = append(waiters, t)
			}
		case conflicts:
			holders = append(holders, t)
		case r.holder.within(t.Holder):
			nested = true
		}
	}
	// A waiting writer is waiting for r's own parent or owner, so queueing behind it would deadlock.
	if len(holders) > 0 || nested {
		return holders
	}
	return waiters
}

// within reports whether h is the test outer, or one of its subtests.
func (h Holder) within(outer Holder) bool {
	return h.Host == outer.Host && h.PID == outer.PID && h.Test != "" && strings.HasPrefix(h.Test+"/", outer.Test+"/")
}

func (r *request) ticket(key string, waiting bool) Ticket {
	holder := r.holder
	if holder.Since.IsZero() {
		holder.Since = time.Now()
	}
	return Ticket{
		Held: Held{Key: key, Exclusive: r.exclusive, Holder: holder}, ID: rand.Text(), Waiting: waiting, Place: r.place,
	}
}

func (r *request) busy() error {
	err := &BusyError{Keys: r.keys}
	for _, t := range r.blockers {
		err.Holders = append(err.Holders, t.Held)
	}
	return err
}

func (s *store) Holders(ctx context.Context) ([]Held, error) {
	live, err := s.tickets(ctx, nil)
	var held []Held
	for _, t := range live {
		if !t.Waiting && !strings.HasPrefix(t.Key, journalPrefix) {
			held = append(held, t.Held)
		}
	}
	slices.SortFunc(held, func(a, b Held) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), a.Holder.Since.Compare(b.Holder.Since))
	})
	return held, err
}

func (s *store) tickets(ctx context.Context, keys []string) (tickets []Ticket, err error) {
	err = s.backend.Update(ctx, keys, func(live []Ticket) []Ticket {
		tickets = live
		return nil
	})
	return tickets, err
}

type lock struct {
	backend Backend
	ticket  Ticket
	once    sync.Once
}

func (l *lock) Key() string                     { return l.ticket.Key }
func (l *lock) Check(ctx context.Context) error { return l.backend.Check(ctx, l.ticket) }
func (l *lock) Release()                        { l.once.Do(func() { l.backend.Drop(l.ticket) }) }
