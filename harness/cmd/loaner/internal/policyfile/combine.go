package policyfile

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/loaner/loaner/sandbox"
)

// Combine joins the suggestions of several tests. Repeats go, and records with one name and pattern become one.
func Combine(suggestions []sandbox.Suggestion) []sandbox.Suggestion {
	var combined []sandbox.Suggestion
	for _, next := range suggestions {
		i := slices.IndexFunc(combined, func(s sandbox.Suggestion) bool {
			return s.YAML == next.YAML || s.Key == "records" && s.Name == next.Name && MatchOf(s) == MatchOf(next)
		})
		if i < 0 {
			combined = append(combined, next)
			continue
		}
		s := &combined[i]
		if !next.Undoable {
			s.Undoable, s.Why = false, next.Why
		}
		if _, other := recordOf(next); s.YAML != next.YAML && other != nil {
			rewrite(s, func(record *yaml.Node) {
				if MatchOf(next) != "" {
					// A limit that one of them lacks is no limit.
					drop(record, func(key string) bool { return isLimit(key) && keyIndex(other, key) < 0 })
					drop(other, func(key string) bool { return isLimit(key) && keyIndex(record, key) < 0 })
				}
				unite(record, other)
			})
		}
	}
	return combined
}

// Unlimited returns the suggestions with new records that take any object, and any field that can be read back.
func Unlimited(suggestions []sandbox.Suggestion) []sandbox.Suggestion {
	suggestions = slices.Clone(suggestions)
	for i, s := range suggestions {
		if MatchOf(s) != "" {
			rewrite(&suggestions[i], func(record *yaml.Node) {
				// A replay puts back only the fields that it has watches for.
				watched := keyIndex(record, "watch") >= 0
				drop(record, func(key string) bool { return key == "only" || key == "fields" && !watched })
			})
		}
	}
	return suggestions
}

// MatchOf returns the pattern of a suggested record, or "" for any other suggestion.
func MatchOf(s sandbox.Suggestion) string {
	if _, record := recordOf(s); record != nil && keyIndex(record, "match") >= 0 {
		return record.Content[keyIndex(record, "match")+1].Value
	}
	return ""
}

func isLimit(key string) bool { return key == "only" || key == "fields" }

func recordOf(s sandbox.Suggestion) (document, record *yaml.Node) {
	document, err := parse(s.YAML)
	if err != nil || s.Key != "records" || len(document.Content) != 2 || len(document.Content[1].Content) != 2 {
		return nil, nil
	}
	return document, document.Content[1].Content[1]
}

func rewrite(s *sandbox.Suggestion, change func(record *yaml.Node)) {
	if document, record := recordOf(*s); record != nil {
		change(record)
		s.YAML, _ = render(document) // what was just parsed can be printed
	}
}

func drop(mapping *yaml.Node, unwanted func(key string) bool) {
	for i := len(mapping.Content) - 2; i >= 0; i -= 2 {
		if unwanted(mapping.Content[i].Value) {
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
		}
	}
}

// unite adds to a list or a mapping what another has.
func unite(into, from *yaml.Node) {
	if into.Kind != from.Kind {
		return
	}
	for i, item := range from.Content {
		if from.Kind == yaml.SequenceNode {
			if !slices.ContainsFunc(into.Content, func(n *yaml.Node) bool { return sameMeaning(n, item) }) {
				into.Content = append(into.Content, item)
			}
		} else if at := keyIndex(into, item.Value); i%2 == 0 && at < 0 {
			into.Content = append(into.Content, item, from.Content[i+1])
		} else if i%2 == 0 {
			unite(into.Content[at+1], from.Content[i+1])
		}
	}
}
