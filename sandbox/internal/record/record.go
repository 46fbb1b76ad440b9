// Package record holds the records of a policy, and those defined in Go, once they are compiled.
package record

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Record is a kind of data that tests may change. sandbox.Record explains the fields.
type Record struct {
	Name     string
	Patterns []*pattern.Pattern

	Only, Values   map[string][]string
	Fields, Ignore []string
	Owner          string

	Watch  map[string]Probe
	Undo   *Rule
	CSRF   *Probe
	Custom *Custom
}

// Rule is the request that undoes a write: a form to submit, or a verb and a URL. Journals hold it.
type Rule struct {
	// Verb is "" for a form.
	Verb string         `json:"verb,omitempty"`
	URL  string         `json:"url"`
	Set  jsondoc.Object `json:"set,omitempty"`
	// Click selects the button of the form.
	Click string `json:"click,omitempty"`
}

// Names returns the names in the rule's templates.
func (r *Rule) Names() []string {
	if r == nil {
		return nil
	}
	names := Names(r.URL + " " + r.Click)
	jsondoc.Leaves("", r.Set, func(name string, value any) {
		names = slices.Concat(names, Names(name), Names(jsondoc.Text(value)))
	})
	return names
}

// Custom holds the functions of a record that is defined in Go.
type Custom struct {
	Snapshot func(ctx context.Context, vars map[string]string) (any, error)
	Restore  func(ctx context.Context, vars map[string]string, current, want json.RawMessage) error
}

// Match is a record whose pattern matches a request.
type Match struct {
	*Record
	Pattern *pattern.Pattern
	Vars    map[string]string
	// Request is the request or, where that holds several operations, the one that matched.
	Request *payload.Request
}

// Picks returns the values of the path variable or the field that "only" would call name.
func (m Match) Picks(name string) []string {
	if value, ok := m.Vars[name]; ok {
		return []string{value}
	}
	return m.Request.Lookup(name)
}

// AddsTo reports whether the match is of a POST to the collection whose members another of the record's patterns picks
// by this variable. A new object has no such value yet.
func (m Match) AddsTo(name string) bool {
	collection, posts := strings.CutPrefix(m.Pattern.String(), "POST ")
	return posts && slices.ContainsFunc(m.Patterns, func(p *pattern.Pattern) bool {
		return strings.Contains(p.String(), " "+strings.TrimSuffix(collection, "/")+"/{"+name+"}")
	})
}
