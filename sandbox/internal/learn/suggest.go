// Package learn writes lines of policy from a test's requests: those that were held back, and those of an edit that a
// person makes and puts back by hand.
package learn

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
)

const maxMissed = 200

// Preview is what a snapshot shows of a write that can be undone.
type Preview struct {
	// Plan says how it would be undone.
	Plan    string
	Creates bool
	Changes []payload.Change
	// Compared says that the write was compared with a form or a document.
	Compared bool
}

// Doubt says why a write may do more than its form shows, or returns nil.
func (t *Preview) Doubt(req *payload.Request) error {
	replaces := slices.ContainsFunc(t.Changes, func(c payload.Change) bool { return c.Old != "" })
	switch {
	case t.Creates || !t.Compared || replaces:
	case mayCreate(req):
		return errMayCreate
	case len(t.Changes) == 0 && req.Control != "" && !guess.Submitting.In(req.Control):
		return fmt.Errorf("it changes no field, so nothing shows what %q does", req.Control)
	}
	return nil
}

// Missed is a request that the policy may lack a line for. It was not sent.
type Missed struct {
	Request *payload.Request
	Kind    gate.Kind
	Outside bool
	// Matches has the records whose patterns match it, and whose limits may not.
	Matches []record.Match
	// Sources has what its page could have read its object from.
	Sources []Source
	// Try takes the request's snapshot without a rule, and fails if it could not be undone.
	Try func(context.Context) (*Preview, error)
}

// Suggester collects the missed requests of one test. It is safe for concurrent use.
type Suggester struct {
	Rules *policy.Rules
	// Taken has the names of the policy's records, and Asked those that the test may change.
	Taken, Asked []string
	// Learning says that Try reads whatever it needs, and not only what the test has read.
	Learning bool
	Trail    *Trail
	Read     Reader
	// TryWith takes a request's snapshot by these records. It reads whatever they need.
	TryWith func(context.Context, *payload.Request, []record.Match) (*Preview, error)

	mu     sync.Mutex
	missed []Missed
}

// Add keeps a request. Of those to a third party, one of each kind will do.
func (b *Suggester) Add(m Missed) {
	b.mu.Lock()
	defer b.mu.Unlock()
	repeated := m.Outside && slices.ContainsFunc(b.missed, func(other Missed) bool {
		return other.Request.Verb == m.Request.Verb && other.Kind == m.Kind &&
			pattern.OriginOf(other.Request.URL) == pattern.OriginOf(m.Request.URL)
	})
	if len(b.missed) < maxMissed && !repeated {
		b.missed = append(b.missed, m)
	}
}

// Suggestions returns the lines for all that was added. It reads nothing once ctx has ended.
func (b *Suggester) Suggestions(ctx context.Context) (suggestions []evidence.Suggestion) {
	b.mu.Lock()
	a := &adviser{Suggester: b, missed: slices.Clone(b.missed), documents: map[Source][]*Document{}}
	b.mu.Unlock()
	records, places := map[string]*draft{}, map[string]int{}
	for _, m := range a.missed {
		s, d := a.consider(ctx, m)
		if d == nil {
			if s.Key != "" && !slices.Contains(suggestions, s) {
				suggestions = append(suggestions, s)
			}
			continue
		}
		key := fmt.Sprint(s.Name, d.Match)
		if records[key] == nil {
			if s.Name == "" {
				s.Name = b.freeName(policy.RecordName(m.Request), suggestions)
			}
			records[key], places[key], suggestions = d, len(suggestions), append(suggestions, s)
		} else {
			records[key].add(d)
		}
		merged := &suggestions[places[key]]
		if merged.YAML = records[key].YAML(merged.Name); !s.Undoable {
			merged.Undoable, merged.Why = false, s.Why
		}
	}
	return suggestions
}

func (b *Suggester) freeName(name string, taken []evidence.Suggestion) string {
	for n, free := 2, name; ; n, free = n+1, fmt.Sprint(name, "-", n) {
		suggested := slices.ContainsFunc(taken, func(s evidence.Suggestion) bool { return s.Name == free })
		if !suggested && !slices.Contains(b.Taken, free) {
			return free
		}
	}
}
