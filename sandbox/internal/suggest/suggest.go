// Package suggest turns the requests that a policy has no line for into such lines.
package suggest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/locate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policytext"
	"github.com/loaner/loaner/sandbox/internal/record"
)

const maxMissed = 200

// Trial is what a snapshot shows of a write that can be undone.
type Trial struct {
	// Plan says how it would be undone.
	Plan    string
	Creates bool
	Changes []change.Change
	// Compared says that the write was compared with a form or a document.
	Compared bool
}

// Doubt says why a write may do more than its form shows, or returns nil.
func (t *Trial) Doubt(req *payload.Request) error {
	replaces := slices.ContainsFunc(t.Changes, func(c change.Change) bool { return c.Old != "" })
	switch {
	case t.Creates || !t.Compared || replaces:
	case mayCreate(req):
		return errMayCreate
	case len(t.Changes) == 0 && req.Control != "" && !field.HasWord(req.Control, "save update submit apply ok"):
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
	Sources []locate.Source
	// Try takes the request's snapshot without a rule, and fails if it could not be undone.
	Try func(context.Context) (*Trial, error)
}

// Box collects the missed requests of one test. It is safe for concurrent use.
type Box struct {
	Rules *classify.Rules
	// Taken has the names of the policy's records, and Asked those that the test may change.
	Taken, Asked []string
	// Learning says that Try reads whatever it needs, and not only what the test has read.
	Learning bool
	Trail    *locate.Trail
	Read     locate.Reader
	// TryWith takes a request's snapshot by these records. It reads whatever they need.
	TryWith func(context.Context, *payload.Request, []record.Match) (*Trial, error)

	mu     sync.Mutex
	missed []Missed
}

// Add keeps a request. Of those to a third party, one of each kind will do.
func (b *Box) Add(m Missed) {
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
func (b *Box) Suggestions(ctx context.Context) (suggestions []evidence.Suggestion) {
	b.mu.Lock()
	a := &adviser{Box: b, missed: slices.Clone(b.missed), documents: map[locate.Source][]*locate.Document{}}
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
				s.Name = b.freeName(policytext.RecordName(m.Request), suggestions)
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

func (b *Box) freeName(name string, taken []evidence.Suggestion) string {
	for n, free := 2, name; ; n, free = n+1, fmt.Sprint(name, "-", n) {
		suggested := slices.ContainsFunc(taken, func(s evidence.Suggestion) bool { return s.Name == free })
		if !suggested && !slices.Contains(b.Taken, free) {
			return free
		}
	}
}
