// Package suggest turns the requests that a policy has no line for into such lines.
package suggest

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/app"
	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policytext"
)

const maxMissed = 200

// Trial is what a snapshot shows of a write that can be undone.
type Trial struct {
	// Plan says how it would be undone.
	Plan    string
	Creates bool
	Changes []change.Change
}

// Missed is a request that the policy has no line for. It was not sent.
type Missed struct {
	Request *payload.Request
	Kind    gate.Kind
	Outside bool
	// Try takes the request's snapshot, and fails if it could not be undone.
	Try func(context.Context) (*Trial, error)
}

// Box collects the missed requests of one test. It is safe for concurrent use.
type Box struct {
	App *app.App
	// Taken has the names of the policy's records.
	Taken []string
	// Learning says that Try reads whatever it needs, and not only what the test has read.
	Learning bool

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
	missed := slices.Clone(b.missed)
	b.mu.Unlock()
	records := map[string]*draftRecord{}
	for _, m := range missed {
		line, only := policytext.Pattern(m.Request, b.App)
		s, trial := b.consider(ctx, m, line)
		if s.Key != "records" {
			s.YAML = fmt.Sprintf("%s:\n  - %s\n", s.Key, policytext.Text(s.Name))
			if !slices.Contains(suggestions, s) {
				suggestions = append(suggestions, s)
			}
			continue
		}
		r := records[line]
		if r == nil {
			r = &draftRecord{index: len(suggestions), match: line, only: map[string][]string{}, limitFields: true}
			s.Name = b.freeName(policytext.RecordName(m.Request), suggestions)
			records[line], suggestions = r, append(suggestions, s)
		}
		r.add(only, trial)
		merged := &suggestions[r.index]
		if merged.YAML = r.yaml(merged.Name); !s.Undoable {
			merged.Undoable, merged.Why = false, s.Why
		}
	}
	return suggestions
}

func line(key, name, why string) evidence.Suggestion {
	return evidence.Suggestion{Key: key, Name: name, Why: why}
}

func (b *Box) consider(ctx context.Context, m Missed, match string) (evidence.Suggestion, *Trial) {
	if s, ok := byKind(m, match); ok {
		return s, nil
	}
	req, err := m.Request, ctx.Err()
	var trial *Trial
	if err == nil {
		trial, err = m.Try(ctx)
	}
	switch {
	case err == nil:
		return evidence.Suggestion{Key: "records", Undoable: true, Why: "it can be undone as it is: " + trial.Plan}, trial
	case object.Deletes(req.Verb, req.URL) || field.HasWord(path.Base(req.URL.Path), actionWords):
		return line("risky", match, "it cannot be undone; cover it with a draft, or have a person approve it"), nil
	case !b.Learning && !req.Body.IsForm():
		return line("records", "", "whether it can be undone is not known; `loaner learn` finds out"), nil
	}
	return line("records", "", "it needs a watch, and perhaps an undo: "+err.Error()), nil
}

const (
	actionWords = "delete destroy remove trash purge send submit publish approve reject cancel archive pay charge " +
		"refund transfer toggle reset run inject"
	telemetryWords = "telemetry analytics metrics track tracking beacon collect rum sentry csp"
	readingWords   = "search query refresh preview validate autocomplete suggest lookup " +
		"heartbeat ping poll markup redirect"
)

// byKind returns the line for a request that needs no record.
func byKind(m Missed, match string) (_ evidence.Suggestion, ok bool) {
	req, origin := m.Request, pattern.OriginOf(m.Request.URL)
	words := req.URL.Path
	if req.Operation != nil {
		words = req.Purpose()
	}
	simple := req.Verb == http.MethodPost || req.Verb == http.MethodGet || req.Verb == http.MethodOptions
	switch {
	case req.Verb == classify.VerbSocket:
		const why = "messages on a WebSocket cannot be undone; pass them only if they change no test data"
		return line("pass", match, why), true
	case m.Outside && (m.Kind == gate.Navigation || req.Header.Get("Authorization") != "" || !simple):
		return line("origins", origin, "add it only if it is part of the application"), true
	case m.Outside && payload.IsRead(req.Verb):
		return line("assets", origin, "pages load from it; until it is listed, that is blocked"), true
	case m.Outside:
		return line("drop", match, "it writes to a third party"), true
	case field.HasWord(words, telemetryWords):
		return line("drop", match, "its name suggests telemetry"), true
	case req.Operation != nil && req.Operation.Field == "" && field.HasWord(words, "get list fetch load find"),
		field.HasWord(words, readingWords):
		return line("pass", match, "its name suggests that it only reads; make sure that it does"), true
	}
	return evidence.Suggestion{}, false
}

func (b *Box) freeName(name string, taken []evidence.Suggestion) string {
	for n, free := 2, name; ; n, free = n+1, fmt.Sprint(name, "-", n) {
		suggested := slices.ContainsFunc(taken, func(s evidence.Suggestion) bool { return s.Name == free })
		if !suggested && !slices.Contains(b.Taken, free) {
			return free
		}
	}
}
