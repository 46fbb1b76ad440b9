package policyfile

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/loaner/loaner/sandbox"
)

// suggestedRecord holds the keys that the sandbox suggests.
type suggestedRecord struct {
	Match  string              `yaml:"match"`
	Only   map[string][]string `yaml:"only,omitempty,flow"`
	Fields []string            `yaml:"fields,omitempty,flow"`
}

// Combine joins the suggestions of several tests. Repeats go, and records with one name and pattern become one.
func Combine(suggestions []sandbox.Suggestion) []sandbox.Suggestion {
	var combined []sandbox.Suggestion
	for _, next := range suggestions {
		record := recordOf(next)
		i := slices.IndexFunc(combined, func(s sandbox.Suggestion) bool {
			return s.YAML == next.YAML || s.Name == next.Name && record.Match != "" && recordOf(s).Match == record.Match
		})
		if i < 0 {
			combined = append(combined, next)
			continue
		}
		s := &combined[i]
		if !next.Undoable {
			s.Undoable, s.Why = false, next.Why
		}
		if s.YAML == next.YAML {
			continue
		}
		var document yaml.Node
		if document.Encode(map[string]any{"records": map[string]any{s.Name: recordOf(*s).widen(record)}}) == nil {
			s.YAML, _ = render(&document) // what was just encoded can be printed
		}
	}
	return combined
}

func recordOf(s sandbox.Suggestion) suggestedRecord {
	var document struct{ Records map[string]suggestedRecord }
	_ = yaml.Unmarshal([]byte(s.YAML), &document) // anything else has no Match, and is left as it is
	return document.Records[s.Name]
}

// widen allows what either record allows. A limit that one of them lacks is dropped.
func (r suggestedRecord) widen(other suggestedRecord) suggestedRecord {
	union := func(a, b []string) []string {
		if len(a) == 0 || len(b) == 0 {
			return nil
		}
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	}
	r.Fields = union(r.Fields, other.Fields)
	for name, values := range r.Only {
		if r.Only[name] = union(values, other.Only[name]); r.Only[name] == nil {
			delete(r.Only, name)
		}
	}
	return r
}
