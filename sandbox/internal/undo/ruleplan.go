package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

// Rule is the request that undoes a write: a form to submit, or a verb and a URL.
type Rule struct {
	// Verb is "" for a form.
	Verb string         `json:"verb,omitempty"`
	URL  string         `json:"url"`
	Set  jsondoc.Object `json:"set,omitempty"`
}

// Names returns the names in the rule's templates.
func (r *Rule) Names() []string {
	if r == nil {
		return nil
	}
	names := probe.Names(r.URL)
	jsondoc.Leaves("", r.Set, func(name string, value any) {
		names = slices.Concat(names, probe.Names(name), probe.Names(jsondoc.Text(value)))
	})
	return names
}

// ruleStep undoes a write as its record says.
type ruleStep struct {
	Record  string     `json:"record"`
	Vars    probe.Vars `json:"vars,omitempty"`
	Watches []*watch   `json:"watches,omitempty"`
	// Rule is nil when the held request is replayed.
	Rule *Rule        `json:"rule,omitempty"`
	Body payload.Body `json:"body"`

	made string // the path of the object that the write created, once known
}

type watch struct {
	Name  string       `json:"name"`
	Probe probe.Probe  `json:"probe"`
	Old   probe.Result `json:"old"`
	// Field is the request's field that sets the watched value, and Sent its values.
	Field string   `json:"field,omitempty"`
	Sent  []string `json:"sent,omitempty"`

	theirs []string // values that appeared and are not the test's
	left   []string // what the test left, once seen
}

func (s *ruleStep) changes() []Change {
	var changes []Change
	for _, w := range s.Watches {
		if w.Field != "" && !slices.Equal(w.Old.Values, w.Sent) {
			changes = append(changes, Change{Field: w.Field, Old: list(w.Old.Values), New: list(w.Sent), Values: w.Sent})
		}
	}
	return changes
}

// uses reports whether the rule has {kind.name} for a watch, or {kind} for the only one.
func (s *ruleStep) uses(kind string, w *watch) bool {
	names := s.Rule.Names()
	return slices.Contains(names, kind+"."+w.Name) || slices.Contains(names, kind) && len(s.Watches) == 1
}

// deletes reports whether the rule deletes an object that the write creates.
func (s *ruleStep) deletes() bool {
	if s.Rule == nil {
		return false
	}
	fresh := slices.ContainsFunc(probe.Names(s.Rule.URL), func(name string) bool {
		return name == "location" || name == "new" || strings.HasPrefix(name, "new.")
	})
	path, _, _ := strings.Cut(s.Rule.URL, "?")
	path = strings.TrimRight(path, "/")
	return fresh && (s.Rule.Verb == http.MethodDelete || field.HasWord(path[strings.LastIndexAny(path, "/}")+1:], deleteWords))
}

// templateVars returns the path variables, and the sent fields that the templates name.
func templateVars(w *Write, record Record, names []string) probe.Vars {
	vars := probe.Vars{"url": w.URL, "page": w.pageOrURL()}
	for name, value := range record.Vars {
		vars[name] = value
	}
	for _, name := range names {
		if sent, ok := strings.CutPrefix(name, "sent."); ok {
			if values := record.Request.Lookup(sent); len(values) > 0 {
				vars[name] = values[0]
			}
		}
	}
	return vars
}

// planRule takes the request both as the record has it, in UTF-8, and as it was sent.
func (p *planner) planRule(ctx context.Context, record Record, asSent *payload.Request) error {
	switch {
	case record.Custom != nil:
		return p.planCustom(ctx, record)
	case !record.HasRule():
		return nil
	}
	names := record.Undo.Names()
	for _, w := range record.Watch {
		names = slices.Concat(names, probe.Names(w.From), probe.Names(w.CSS), probe.Names(w.JSON), probe.Names(w.Regex), probe.Names(w.Query))
	}
	s := &ruleStep{Record: record.Name, Rule: record.Undo, Body: record.Request.Body, Vars: templateVars(p.w, record, names)}
	if p.formSuffices(s) {
		return nil
	}
	for _, name := range names {
		if _, ok := s.Vars[name]; !ok && strings.HasPrefix(name, "sent.") {
			return &Unreadable{Shape: true, Reason: fmt.Sprintf("the request has no field for {%s}", name)}
		}
	}
	inURL := templateVars(p.w, Record{Vars: record.Vars, Request: asSent}, names)
	for _, name := range slices.Sorted(maps.Keys(record.Watch)) {
		filled, err := s.Vars.Probe(record.Watch[name])
		if err == nil {
			filled.From, err = inURL.URL(record.Watch[name].From)
		}
		if err != nil {
			return &Unreadable{Reason: fmt.Sprintf("watch %s: %v", name, err)}
		}
		if filled.From == "" {
			filled.From = p.w.pageOrURL()
		}
		s.Watches = append(s.Watches, &watch{Name: name, Probe: filled})
	}
	results, err := s.read(ctx, p.Client, p.w)
	if err != nil {
		return err
	}
	for i, w := range s.Watches {
		w.Old = results[i]
		s.tie(w, record.Request)
		if (s.Rule == nil && w.Field != "" || s.uses("old", w)) && !w.Old.Found && !w.isSwitch() {
			return &Unreadable{Shape: true, Reason: fmt.Sprintf("watch %s finds nothing in %s, so there is no old value to put back", w.Name, w.Probe.From)}
		}
	}
	if err := p.checkRule(s, record); err != nil {
		return err
	}
	p.w.Rules = append(p.w.Rules, s)
	return nil
}

// formSuffices reports whether the rule would only submit a form that already
// shows all the write does. Whatever its watch then saw would be someone else's.
func (p *planner) formSuffices(s *ruleStep) bool {
	if p.w.Form == nil || p.w.Blind != "" || s.Rule == nil || s.Rule.Verb != "" {
		return false
	}
	target, _ := s.Vars.URL(s.Rule.URL) // "" when it needs more than is known yet
	u, err := p.App.Resolve(target)
	return target != "" && err == nil && pattern.Path(u) == pattern.Path(mustParse(p.w.Form.Source.URL))
}

// isSwitch reports whether finding nothing is a value: a box that is not checked.
func (w *watch) isSwitch() bool {
	return strings.Contains(w.Probe.CSS, "checked") || strings.Contains(w.Probe.CSS, "selected")
}

// tie finds the field that sets a watched value, which tells the test's edit from a colleague's.
func (s *ruleStep) tie(w *watch, req *payload.Request) {
	name := w.Name
	if s.Rule != nil {
		if !s.uses("old", w) {
			return
		}
		jsondoc.Leaves("", s.Rule.Set, func(key string, value any) {
			if value == "{old."+w.Name+"}" || value == "{old}" {
				name = key
			}
		})
	}
	names := req.Resolve(name)
	if len(names) == 0 {
		names = req.Resolve(field.Leaf(name))
	}
	if len(names) == 1 {
		w.Field, w.Sent = names[0], req.Lookup(names[0])
	} else if w.isSwitch() && req.Body.IsForm() {
		w.Field = name
	}
}

func (p *planner) checkRule(s *ruleStep, record Record) error {
	settable := slices.ContainsFunc(s.Watches, func(w *watch) bool { return w.Field != "" && !strings.HasPrefix(w.Field, "arguments.") })
	switch {
	case s.Rule != nil && len(s.Watches) == 0 && !s.deletes():
		return &Unreadable{Reason: fmt.Sprintf("record %s has an undo but no watch, so nothing could show that the undo worked", record.Name)}
	case s.Rule != nil:
	case s.Body.Encoding == payload.Opaque || slices.ContainsFunc(s.Body.Fields, func(f payload.Field) bool { return f.File && f.Value != "" }):
		return &Unreadable{Reason: fmt.Sprintf("an upload cannot be replayed, so record %s needs an undo", record.Name)}
	case !settable && !field.HasWord(p.req.URL.Path, "toggle") && p.w.Form == nil && p.w.Doc == nil:
		return &Unreadable{Reason: fmt.Sprintf("no watch of record %s is named after a field or variable of the request, so a replay would only repeat the write", record.Name)}
	}
	return nil
}

// checkCovered refuses a write that the rules would undo only in part, and then call restored.
func (p *planner) checkCovered(records []Record) error {
	w := p.w
	if len(w.Rules) == 0 || len(w.Custom) > 0 || w.Creates() {
		return nil
	}
	covered := func(name string) bool {
		return slices.ContainsFunc(w.Rules, func(s *ruleStep) bool {
			return s.Rule != nil && s.Rule.Set[name] != nil || slices.ContainsFunc(s.Watches, func(w *watch) bool { return w.Field == name })
		})
	}
	for _, c := range w.Unread {
		if field.IsSecret(c.Field) && field.HasWord(c.Field, "new confirm confirmation password1 password2") && !covered(c.Field) {
			return &Unreadable{Reason: c.Field + " sets a password, which no watch can read and no undo puts back"}
		}
	}
	if w.Form != nil || w.Doc != nil || slices.ContainsFunc(w.Rules, func(s *ruleStep) bool { return s.Rule != nil }) {
		return nil
	}
	for _, c := range p.unwatched(records) {
		if field.In(p.fields, c.Field) && !covered(c.Field) && !field.IsID(c.Field) && slices.ContainsFunc(w.Rules, (*ruleStep).setsFields) {
			return &Unreadable{Reason: fmt.Sprintf("no watch is named after %s, so a replay would leave it as the test set it", c.Field)}
		}
	}
	return nil
}

func (s *ruleStep) setsFields() bool {
	return slices.ContainsFunc(s.Watches, func(w *watch) bool { return w.Field != "" })
}

// read runs the watches, reading each page once.
func (s *ruleStep) read(ctx context.Context, c *Client, write *Write) ([]probe.Result, error) {
	results := make([]probe.Result, len(s.Watches))
	pages := map[probe.Probe]*Answer{}
	for i, w := range s.Watches {
		var err error
		key := probe.Probe{From: w.Probe.From, Query: w.Probe.Query, JSON: fmt.Sprint(w.Probe.JSON != "")}
		if page := pages[key]; page != nil && page.ok() {
			results[i], err = w.Probe.Pick(page.Body)
		} else {
			results[i], pages[key], err = c.Probe(ctx, w.Probe, write.readHeader)
		}
		if unreadable := new(Unreadable); errors.As(err, &unreadable) {
			return nil, &Unreadable{Shape: unreadable.Shape, Reason: "watch " + w.Name + ": " + unreadable.Reason}
		} else if err != nil {
			return nil, err
		}
	}
	return results, nil
}
