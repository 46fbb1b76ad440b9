package policyfile

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/loaner/loaner/sandbox"
)

func TestRecordsThatATestAsksForByOneNameBecomeOne(t *testing.T) {
	suggest := func(name, lines string) sandbox.Suggestion {
		return sandbox.Suggestion{Key: "records", Name: name, Undoable: true, YAML: "records:\n  " + name + ":\n" + lines}
	}
	const create, edit = "    match: POST /notes\n", "    match: PATCH /notes/{id}\n    only: {id: [4]}\n    fields: [text]\n"
	for name, c := range map[string]struct {
		declared    map[string]sandbox.Record
		text        string
		suggestions []sandbox.Suggestion
		want        string
	}{
		"two new ones": {
			nil, "", []sandbox.Suggestion{suggest("notes", edit), suggest("notes-2", create)},
			`records: {notes: {match: ["PATCH /notes/{id}", POST /notes], only: {id: [4]}}}`,
		},
		"one that exists": {
			map[string]sandbox.Record{"notes": {Match: []string{"POST /notes"}}}, "records:\n  notes:\n" + create,
			[]sandbox.Suggestion{suggest("notes-2", edit)},
			`records: {notes: {match: [POST /notes, "PATCH /notes/{id}"], only: {id: [4]}}}`,
		},
		"another kind of object": {
			nil, "", []sandbox.Suggestion{suggest("notes", edit), suggest("users", "    match: PUT /users/{id}\n")},
			`records: {notes: {match: "PATCH /notes/{id}", only: {id: [4]}, fields: [text]}, notes-2: {match: "PUT /users/{id}"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			policy, text := &sandbox.Policy{Records: c.declared}, c.text
			named := NamedAsAsked(&sandbox.Evidence{Records: []string{"notes"}, Suggestions: c.suggestions}, policy)
			for _, s := range Fold(Combine(named), policy) {
				var err error
				text, err = Merge(text, s.YAML)
				require.NoError(t, err)
			}
			var got, want any
			require.NoError(t, yaml.Unmarshal([]byte(text), &got))
			require.NoError(t, yaml.Unmarshal([]byte(c.want), &want))
			require.Equal(t, want, got, text)
		})
	}
}

func TestASharedValueIsNotWidened(t *testing.T) {
	for _, policy := range []string{
		"records:\n  a:\n    only: &o\n      id: [1]\n  b:\n    only: *o\n",
		"records:\n  a: &r\n    only: {id: [1]}\n  b:\n    <<: *r\n",
		"records:\n  b: &r\n    only: {id: [1]}\n  a:\n    <<: *r\n",
		"records:\n  a:\n    only: {id: &i 1}\n  b:\n    only: {id: *i}\n",
	} {
		_, err := Merge(policy, "records:\n  a:\n    only: {id: [2]}\n")
		require.ErrorContains(t, err, "shares", policy)
	}
}
