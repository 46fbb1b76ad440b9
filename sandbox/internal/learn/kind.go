package learn

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// Line suggests an item for one of the policy's lists.
func Line(key, item, why string) evidence.Suggestion {
	text := fmt.Sprintf("%s:\n  - %s\n", key, policy.YAMLText(item))
	return evidence.Suggestion{Key: key, Name: item, Why: why, YAML: text}
}

// withoutRecord returns the line for a request that needs no record.
func (a *adviser) withoutRecord(m Missed) (_ evidence.Suggestion, ok bool) {
	req, origin := m.Request, pattern.OriginOf(m.Request.URL)
	match, _ := policy.PatternFor(req, a.Rules.App)
	simple := req.Verb == http.MethodPost || req.Verb == http.MethodGet || req.Verb == http.MethodOptions
	switch {
	case req.Verb == payload.VerbSocket:
		line, ok := policy.ExactPattern(req, a.Rules.App)
		if s, named := ByName(req, a.Rules.App); named && req.Which() != "" {
			return s, true
		} else if ok && !req.Prompted {
			return Line("pass", line, "the page sent it by itself; pass it only if it changes no test data"), true
		}
		return evidence.Suggestion{}, true // it may be a save, which only a database can undo
	case m.Outside && (m.Kind == gate.Navigation || req.Header.Get("Authorization") != "" || !simple):
		return Line("origins", origin, "add it only if it is part of the application"), true
	case m.Outside && payload.IsRead(req.Verb):
		return Line("assets", origin, "pages load from it; until it is listed, that is blocked"), true
	case m.Outside:
		return Line("drop", match, "it writes to a third party"), true
	}
	if s, ok := ByName(req, a.Rules.App); ok {
		return s, true
	}
	return a.unprompted(m)
}

// ByName returns the line for a request whose name says that it is nobody's edit.
func ByName(req *payload.Request, a *pattern.App) (_ evidence.Suggestion, ok bool) {
	match, _ := policy.PatternFor(req, a)
	words := req.Which()
	if req.Speaks(payload.ServerAction) {
		return evidence.Suggestion{}, false
	} else if req.Operation == nil {
		words += " " + req.URL.Path
	}
	first := append(guess.Split(guess.Leaf(req.Which())), "")[0]
	switch {
	case guess.Telemetry.In(words):
		return Line("drop", match, "its name suggests telemetry"), true
	case guess.Autosaving.In(words):
		return Line("drop", match, "its name suggests that the page sends it by itself"), true
	case guess.Querying.In(words),
		guess.Getters.In(first) && (!req.Speaks(payload.GraphQL) || req.Operation.Field == ""):
		return Line("pass", match, "its name suggests that it only reads; make sure that it does"), true
	}
	return evidence.Suggestion{}, false
}

// unprompted returns a line for a write that came before any control of its page was used, in a run whose other
// writes did follow one.
func (a *adviser) unprompted(m Missed) (_ evidence.Suggestion, ok bool) {
	var prompted []*payload.Request
	for _, other := range a.missed {
		if other.Request.Control != "" && !other.Outside {
			prompted = append(prompted, other.Request)
		}
	}
	req := m.Request
	if req.Control != "" || req.Page == "" || m.Kind != gate.Script || len(prompted) == 0 {
		return evidence.Suggestion{}, false
	}
	s, exact := ByPage(req, a.Rules.App)
	p, err := pattern.Parse(s.Name)
	covers := func(edit *payload.Request) bool {
		return !edit.Speaks(payload.ServerAction) && p.Covers(new(a.Rules.Target(edit)))
	}
	return s, exact && err == nil && !slices.ContainsFunc(prompted, covers)
}

// ByPage returns the line for a request that a page sent before any control was used. Where reads and saves share a
// channel, that is how the page loads, unless its name says otherwise. ok is false if any line would be too wide.
func ByPage(req *payload.Request, a *pattern.App) (_ evidence.Suggestion, ok bool) {
	line, ok := policy.ExactPattern(req, a)
	changes := guess.Changing.In(req.Which()) || guess.Telemetry.In(req.Which()) || guess.Autosaving.In(req.Which())
	if req.SharesChannel() && !changes {
		return Line("pass", line, "the page loads with it; make sure that it only reads"), ok
	}
	return Line("drop", line, "the page sent it by itself, before any control was used"), ok
}

// Narrowest returns patterns for a write that teach saw change nothing, and as little else as can be told.
// Where no operation is named, the same URL may take real edits too, so they ask for one of its fields.
func Narrowest(req *payload.Request, a *pattern.App) (lines []string) {
	match, _ := policy.PatternFor(req, a)
	if req.Which() != "" {
		lines = append(lines, match)
	}
	for _, f := range req.Arguments() {
		if !guess.IsReference(f.Name) && policy.IsPlain(f.Name) {
			lines = append(lines, match+policy.Condition(f.Name, "*"))
		}
	}
	return append(lines, match)
}
