package place

import (
	"context"
	"sync"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/evidence"
)

// Traffic is the writes that a loan has sent. They take turns, and all but TakeTurn and TryTurn need the turn.
type Traffic struct {
	turn chan struct{}
	sent []*Sent
	// answered counts the writes that are known to need no more waiting for.
	answered int
}

// Sent is a write that has left.
type Sent struct {
	// Status is set once it has been answered, and Recovery by the place that covers it.
	evidence.WriteEvidence

	listeners []Listener
	once      sync.Once
	done      chan struct{}
}

func newTraffic() *Traffic { return &Traffic{turn: make(chan struct{}, 1)} }

// TakeTurn waits until no other write, and no rollback, is under way.
func (t *Traffic) TakeTurn(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryTurn takes the turn if it is free.
func (t *Traffic) TryTurn() bool {
	select {
	case t.turn <- struct{}{}:
		return true
	default:
		return false
	}
}

// EndTurn frees the turn.
func (t *Traffic) EndTurn() { <-t.turn }

// Add lists a write that is leaving.
func (t *Traffic) Add(s *Sent) { t.sent = append(t.sent, s) }

// Count returns how many writes have been sent.
func (t *Traffic) Count() int { return len(t.sent) }

// Since returns the evidence of all but the first n writes.
func (t *Traffic) Since(n int) (writes []evidence.WriteEvidence) {
	for _, s := range t.sent[n:] {
		writes = append(writes, s.WriteEvidence)
	}
	return writes
}

// AwaitAnswers waits for the writes in flight. The outcome of one that takes too long stays unknown.
func (t *Traffic) AwaitAnswers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, clock.Answer)
	defer cancel()
	for ; t.answered < len(t.sent); t.answered++ {
		s := t.sent[t.answered]
		select {
		case <-s.done:
		case <-ctx.Done():
			s.Answer(ctx, nil)
		}
	}
}

// Redirected reports whether the last write went to this URL, and was answered with a redirect.
func (t *Traffic) Redirected(from string) bool {
	if len(t.sent) == 0 {
		return false
	}
	last := t.sent[len(t.sent)-1]
	return last.Answered() && last.URL == from && last.Status/100 == 3
}

// Listen names those who want the answer. It comes before all other calls.
func (s *Sent) Listen(listeners []Listener) { s.listeners, s.done = listeners, make(chan struct{}) }

// Answer tells the listeners of the write's outcome, once. resp is nil if that is unknown.
func (s *Sent) Answer(ctx context.Context, resp *gate.Response) {
	s.once.Do(func() {
		defer close(s.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clock.Answer)
		defer cancel()
		if resp != nil {
			s.Status = resp.Status
		}
		for _, l := range s.listeners {
			if l.Answered != nil {
				l.Answered(ctx, resp)
			}
		}
		s.listeners = nil // lets go of the request's body
	})
}

// Answered reports whether all listeners have heard the outcome.
func (s *Sent) Answered() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}
