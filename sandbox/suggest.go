package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	maxMissed   = 200
	suggestWait = 20 * time.Second
)

// missed is a request that the policy has no line for.
type missed struct {
	req     *payload.Request
	kind    Kind
	outside bool
	recent  []undo.Source
}

func (g *Guard) miss(r *Request, f finding, req *payload.Request) {
	m := missed{req, r.Kind, f.class == outside, g.recentReads()}
	g.mu.Lock()
	defer g.mu.Unlock()
	repeated := slices.ContainsFunc(g.missed, func(other missed) bool {
		return m.outside && other.req.Verb == req.Verb && other.kind == r.Kind && pattern.OriginOf(other.req.URL) == pattern.OriginOf(req.URL)
	})
	if len(g.missed) < maxMissed && !repeated {
		g.missed = append(g.missed, m)
	}
}

// draftRecord is a record that is being put together from one or more writes.
type draftRecord struct {
	index       int // of its suggestion
	match       string
	only        map[string][]string
	fields      []string
	limitFields bool
}

// suggest turns the missed requests into lines of policy. None of them was
// sent, so a snapshot now shows what it would have changed.
func (g *Guard) suggest(ctx context.Context) []Suggestion {
	g.mu.Lock()
	missed, refused := slices.Clone(g.missed), len(g.evidence.Refusals)+len(g.evidence.Stops) > 0
	_, stopped := g.stopped()
	g.mu.Unlock()
	if !g.scope.Learn && !refused {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, suggestWait)
	defer cancel()
	if stopped {
		cancel() // after a stop, nothing is read either
	}
	var suggestions []Suggestion
	records := map[string]*draftRecord{}
	for _, m := range missed {
		line, only := generalise(m.req, g.sandbox.app)
		s, w := g.classifyMissed(ctx, m, line)
		if s.Key != "records" {
			s.YAML = fmt.Sprintf("%s:\n  - %s\n", s.Key, yamlText(s.Name))
			if !slices.Contains(suggestions, s) {
				suggestions = append(suggestions, s)
			}
			continue
		}
		r := records[line]
		if r == nil {
			r = &draftRecord{index: len(suggestions), match: line, only: map[string][]string{}, limitFields: true}
			s.Name = g.freeName(recordName(m.req), suggestions)
			records[line], suggestions = r, append(suggestions, s)
		}
		r.add(only, w)
		if merged := &suggestions[r.index]; !s.Undoable {
			merged.Undoable, merged.Why = false, s.Why
		}
		suggestions[r.index].YAML = r.yaml(suggestions[r.index])
	}
	return suggestions
}

func (g *Guard) classifyMissed(ctx context.Context, m missed, line string) (Suggestion, *undo.Write) {
	req, origin := m.req, pattern.OriginOf(m.req.URL)
	words := req.URL.Path
	if req.Operation != nil {
		words = cmp.Or(req.Operation.Field, req.Operation.Name)
	}
	switch {
	case req.Verb == verbSocket:
		return Suggestion{Key: "pass", Name: line, Why: "messages on a WebSocket cannot be undone; pass them only if they change no test data"}, nil
	case m.outside && (m.kind == Navigation || req.Header.Get("Authorization") != "" || req.Verb != http.MethodPost && req.Verb != http.MethodGet && req.Verb != http.MethodOptions):
		return Suggestion{Key: "origins", Name: origin, Why: "add it only if it is part of the application"}, nil
	case m.outside && payload.IsRead(req.Verb):
		return Suggestion{Key: "assets", Name: origin, Why: "pages load from it; until it is listed, that is blocked"}, nil
	case m.outside:
		return Suggestion{Key: "drop", Name: line, Why: "it writes to a third party"}, nil
	case field.HasWord(words, "telemetry analytics metrics track tracking beacon collect rum sentry csp"):
		return Suggestion{Key: "drop", Name: line, Why: "its name suggests telemetry"}, nil
	case req.Operation != nil && req.Operation.Field == "" && field.HasWord(words, "get list fetch load find"),
		field.HasWord(words, "search query refresh preview validate autocomplete suggest lookup heartbeat ping poll markup redirect"):
		return Suggestion{Key: "pass", Name: line, Why: "its name suggests that it only reads; make sure that it does"}, nil
	}
	err := ctx.Err()
	var w *undo.Write
	if err == nil {
		w, err = undo.Snapshot(ctx, g.cautiousClient(req, g.scope.Learn), req, []undo.Record{{Request: req}}, m.recent)
	}
	switch {
	case err == nil:
		return Suggestion{Key: "records", Undoable: true, Why: "it can be undone as it is: " + w.Plan()}, w
	case undo.Deletes(req.Verb, req.URL) || undo.IsAction(req.URL):
		return Suggestion{Key: "risky", Name: line, Why: "it cannot be undone; cover it with a draft, or have a person approve it"}, nil
	case !g.scope.Learn && !req.Body.IsForm():
		return Suggestion{Key: "records", Why: "whether it can be undone is not known; `loaner learn` finds out"}, nil
	}
	return Suggestion{Key: "records", Why: "it needs a watch, and perhaps an undo: " + err.Error()}, nil
}

func (r *draftRecord) add(only map[string]string, w *undo.Write) {
	for name, value := range only {
		if !slices.Contains(r.only[name], value) {
			r.only[name] = append(r.only[name], value)
		}
	}
	if r.limitFields = r.limitFields && w != nil && w.Create == nil; !r.limitFields {
		return
	}
	for _, c := range w.Changes() {
		if name := field.Short(c.Field); name == "" {
			r.limitFields = false
		} else if !slices.Contains(r.fields, name) {
			r.fields = append(r.fields, name)
		}
	}
}

func (r *draftRecord) yaml(s Suggestion) string {
	text := fmt.Sprintf("records:\n  %s:\n    match: %s\n", s.Name, yamlText(r.match))
	var only []string
	for _, name := range slices.Sorted(maps.Keys(r.only)) {
		only = append(only, name+": "+yamlList(r.only[name]))
	}
	if len(only) > 0 {
		text += "    only: {" + strings.Join(only, ", ") + "}\n"
	}
	if r.limitFields && len(r.fields) > 0 {
		text += "    fields: " + yamlList(r.fields) + "\n"
	}
	return text
}

func (g *Guard) freeName(name string, taken []Suggestion) string {
	for n, free := 2, name; ; n, free = n+1, fmt.Sprint(name, "-", n) {
		if _, declared := g.sandbox.policy.Records[free]; !declared && !slices.ContainsFunc(taken, func(s Suggestion) bool { return s.Name == free }) {
			return free
		}
	}
}

// generalise returns a pattern for a request, with its ids as variables, and their values.
func generalise(req *payload.Request, a *app) (line string, ids map[string]string) {
	ids = map[string]string{}
	line = req.Verb + " "
	if !a.Contains(req.URL) {
		line += pattern.OriginOf(req.URL)
	}
	segments := pattern.Segments(req.URL)
	for _, segment := range segments {
		if undo.LooksLikeID(segment) {
			name := strings.TrimSuffix(fmt.Sprint("id", len(ids)+1), "1")
			ids[name], line = segment, line+"/{"+name+"}"
		} else {
			line += "/" + url.PathEscape(segment)
		}
	}
	if len(segments) == 0 || strings.HasSuffix(req.URL.Path, "/") {
		line += "/"
	}
	if req.Operation != nil {
		return line + " " + req.Operation.Condition(), ids
	}
	for _, name := range []string{"action", "_action", "op", "intent", pattern.OperationField} {
		if values := req.Exact(name); len(values) == 1 && plainWord.MatchString(values[0]) {
			line += " " + name + "=" + values[0]
		}
	}
	return line, ids
}

func recordName(req *payload.Request) string {
	name := ""
	for _, segment := range pattern.Segments(req.URL) {
		if !undo.LooksLikeID(segment) && !field.HasWord(segment, "edit change update save add new create api") {
			name = segment
		}
	}
	if req.Operation != nil {
		name = cmp.Or(req.Operation.Field, req.Operation.Name)
	}
	return cmp.Or(strings.Join(field.Words(name), "-"), "record")
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z0-9_][\w.-]*$`)
	plainLine = regexp.MustCompile(`^[A-Za-z][\w ./={}%-]*(?:://[\w.:/%{}-]+)?$`)
)

// yamlText quotes a value in a block where YAML would misread it.
func yamlText(text string) string {
	if plainLine.MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ReplaceAll(text, "${", "$${"))
}

func yamlList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		if quoted[i] = item; !plainWord.MatchString(item) || strings.EqualFold(item, "null") {
			quoted[i] = strconv.Quote(strings.ReplaceAll(item, "${", "$${"))
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
