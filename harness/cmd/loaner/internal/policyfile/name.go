package policyfile

import (
	"slices"

	"github.com/loaner/loaner/sandbox"
)

// NamedAsAsked returns a test's suggestions. If it asked for one record that the policy lacks, and
// needs one, that record gets the name, so that the test runs as it is.
func NamedAsAsked(e *sandbox.Evidence, policy *sandbox.Policy) []sandbox.Suggestion {
	missing := slices.DeleteFunc(slices.Clone(e.Records), func(name string) bool {
		_, declared := policy.Records[name]
		return declared
	})
	isRecord := func(s sandbox.Suggestion) bool { return MatchOf(s) != "" }
	i := slices.IndexFunc(e.Suggestions, isRecord)
	if len(missing) != 1 || i < 0 || slices.ContainsFunc(e.Suggestions[i+1:], isRecord) {
		return e.Suggestions
	}
	document, err := parse(e.Suggestions[i].YAML)
	if err != nil {
		return e.Suggestions
	}
	suggestions := slices.Clone(e.Suggestions)
	document.Content[1].Content[0].Value, suggestions[i].Name = missing[0], missing[0]
	suggestions[i].YAML, _ = render(document) // what was just parsed can be printed
	return suggestions
}
