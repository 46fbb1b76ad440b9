package policyfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/loaner/loaner/sandbox"
)

var numbered = regexp.MustCompile(`-\d+$`)

// NamedAsAsked returns a test's suggestions, with its new records under the names that it asked for, so that it runs as
// it is. Several may get one name, which Fold resolves.
func NamedAsAsked(e *sandbox.Evidence, policy *sandbox.Policy) []sandbox.Suggestion {
	missing := slices.DeleteFunc(slices.Clone(e.Records), func(name string) bool {
		_, declared := policy.Records[name]
		return declared
	})
	unused := slices.DeleteFunc(slices.Clone(missing), func(name string) bool {
		return slices.ContainsFunc(e.Suggestions, func(s sandbox.Suggestion) bool { return s.Name == name })
	})
	suggestions := slices.Clone(e.Suggestions)
	for i, s := range suggestions {
		switch base := numbered.ReplaceAllString(s.Name, ""); {
		case MatchOf(s) == "" || slices.Contains(missing, s.Name):
		case len(unused) == 1:
			rename(&suggestions[i], unused[0])
		case slices.Contains(e.Records, base):
			rename(&suggestions[i], base)
		case len(missing) == 1:
			rename(&suggestions[i], missing[0])
		}
	}
	return suggestions
}

func rename(s *sandbox.Suggestion, name string) {
	if document, _ := recordOf(*s); document != nil {
		document.Content[1].Content[0].Value, s.Name = name, name
		s.YAML, _ = render(document) // what was just parsed can be printed
	}
}

// Fold makes a new record that has another's name a further pattern of that one. Where the two could not be undone or
// limited as one, it gets a name of its own.
func Fold(suggestions []sandbox.Suggestion, policy *sandbox.Policy) []sandbox.Suggestion {
	suggestions, records := slices.Clone(suggestions), map[string]sandbox.Record{}
	maps.Copy(records, policy.Records)
	for _, undoable := range []bool{true, false} { // the others are not saved
		for i := range suggestions {
			s := &suggestions[i]
			if MatchOf(*s) == "" || s.Undoable != undoable {
				continue
			}
			next := limitsOf(*s)
			takesAnyField := func(o sandbox.Suggestion) bool {
				return o.Name == s.Name && o.Undoable && MatchOf(o) != "" && limitsOf(o).Fields == nil &&
					fits(limitsOf(o), next)
			}
			_, declared := policy.Records[s.Name]
			if !declared && next.Watch == nil && slices.ContainsFunc(suggestions, takesAnyField) {
				next.Fields = nil // a create has none
				rewrite(s, func(record *yaml.Node) { drop(record, func(key string) bool { return key == "fields" }) })
			}
			had, taken := records[s.Name]
			if taken && undoable && fits(had, next) {
				records[s.Name] = fold(s, had, next)
				continue
			}
			if slices.Contains(had.Match, next.Match[0]) && undoable {
				continue // an earlier run has saved it
			}
			for n, base := 2, s.Name; taken; n++ {
				rename(s, fmt.Sprint(base, "-", n))
				if _, taken = records[s.Name]; !taken {
					s.Why += fmt.Sprintf("\nIt cannot be part of the record %s, so the test must ask for it too.", base)
				}
			}
			records[s.Name] = next
		}
	}
	return suggestions
}

// limitsOf returns the pattern and the limits of a suggested record, and whether it has a rule.
func limitsOf(s sandbox.Suggestion) sandbox.Record {
	var r struct {
		Only        map[string][]string
		Fields      []string
		Watch, Undo any
	}
	_, record := recordOf(s)
	_ = record.Decode(&r) // Loaner has written it
	limits := sandbox.Record{Match: []string{MatchOf(s)}, Only: r.Only, Fields: r.Fields}
	if r.Watch != nil || r.Undo != nil {
		limits.Watch = map[string]sandbox.Probe{"": {}}
	}
	return limits
}

// fits reports whether two records have no rule, and each one's limits make sense for the other's patterns.
func fits(had, next sandbox.Record) bool {
	if len(had.Watch)+len(next.Watch) > 0 || had.Undo != nil || len(had.Values) > 0 || had.Fields != nil && next.Fields == nil {
		return false
	}
	for _, pair := range [][2]sandbox.Record{{had, next}, {next, had}} {
		for name := range pair[0].Only {
			for _, line := range pair[1].Match {
				_, collection, _ := strings.Cut(line, "POST ")
				adds := collection != "" && slices.ContainsFunc(pair[0].Match, func(member string) bool {
					return strings.Contains(member, " "+strings.TrimSuffix(collection, "/")+"/{"+name+"}")
				})
				if !adds && (!strings.Contains(line, "{"+name+"}") || !sameResource(line, pair[0].Match, name)) {
					return false
				}
			}
		}
	}
	return true
}

// sameResource reports whether a variable follows the same path in a pattern as in one of the others.
func sameResource(line string, others []string, name string) bool {
	before, _, _ := strings.Cut(line, "{"+name+"}")
	_, path, _ := strings.Cut(before, " ")
	return slices.ContainsFunc(others, func(other string) bool { return strings.Contains(other, " "+path+"{"+name+"}") })
}

// fold rewrites a suggestion as an addition to a record, without a limit that would narrow it, and returns the two as one.
func fold(s *sandbox.Suggestion, had, next sandbox.Record) sandbox.Record {
	open := slices.ContainsFunc(slices.Collect(maps.Keys(next.Only)), func(name string) bool {
		return had.Only[name] == nil && strings.Contains(strings.Join(had.Match, " "), "{"+name+"}")
	})
	rewrite(s, func(record *yaml.Node) {
		match := record.Content[keyIndex(record, "match")+1]
		*match = yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{new(*match)}}
		drop(record, func(key string) bool { return key == "fields" && had.Fields == nil || key == "only" && open })
	})
	if had.Match = slices.Concat(had.Match, next.Match); had.Only == nil && !open {
		had.Only = next.Only
	}
	return had
}
