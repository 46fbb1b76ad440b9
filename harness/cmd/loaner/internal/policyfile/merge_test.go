package policyfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

const (
	pass   = `pass: ["POST /b/{id}"]`
	record = "records:\n  tag:\n    match: POST /tag\n"
)

func TestMergeOnlyInserts(t *testing.T) {
	for name, c := range map[string]struct{ policy, addition, want string }{
		"no such key":        {"# top\na: ${A}   # why", pass, "# top\na: ${A}   # why\npass:\n  - \"POST /b/{id}\"\n"},
		"empty file":         {"", record, record},
		"no value":           {"records:  # mine\n\n# next\na: 1\n", record, "records:  # mine\n  tag:\n    match: POST /tag\n\n# next\na: 1\n"},
		"null":               {"records: ~\n", record, record},
		"empty brackets":     {"records: {} # mine\n", record, "records: # mine\n  tag:\n    match: POST /tag\n"},
		"unindented list":    {"pass:\n- POST /a # a\n\na: 1\n", pass, "pass:\n- POST /a # a\n- \"POST /b/{id}\"\n\na: 1\n"},
		"wide indent":        {"records:\n    me:\n        match: x\n    # end\n", record, "records:\n    me:\n        match: x\n    # end\n    tag:\n      match: POST /tag\n"},
		"one-line list":      {"pass: [\"é]\"]  # [x]\na: [1]\n", pass, "pass: [\"é]\", \"POST /b/{id}\"]  # [x]\na: [1]\n"},
		"bracketed lines":    {"pass: [\n  a, # first\n]\n", pass, "pass: [\n  a, # first\n  \"POST /b/{id}\"\n]\n"},
		"one-line mapping":   {"records: {me: {match: x}}\n", record, "records: {me: {match: x}, tag: {match: POST /tag}}\n"},
		"CRLF and a BOM":     {"\ufeffa: 1\r\n", record, "\ufeffa: 1\r\nrecords:\r\n  tag:\r\n    match: POST /tag\r\n"},
		"already there":      {"pass:\n  - POST /b/{id}\n", pass, "pass:\n  - POST /b/{id}\n"},
		"under another name": {"records: {label: {match: POST /tag}}\n", record, "records: {label: {match: POST /tag}}\n"},
		"name taken":         {"records:\n  tag: {match: x}\n", record, "records:\n  tag: {match: x}\n  tag-2:\n    match: POST /tag\n"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Merge(c.policy, c.addition)
			require.NoError(t, err)
			assert.Equal(t, c.want, got)
		})
	}
}

func TestMergeWidensARecord(t *testing.T) {
	const (
		start    = "records:\n  tag:\n    match: POST /tag/{id} # mine\n"
		rest     = "  other: {match: x}\n"
		addition = "records:\n  tag:\n    only: {id: [2]}\n    fields: [name, note]\n"
	)
	for limits, want := range map[string]string{
		"    only: {id: [1]}\n    fields: [name] # why\n": "    only: {id: [1, 2]}\n    fields: [name, note] # why\n",
		"    only: {id: 1}\n    fields:\n      - name\n":  "    only: {id: [1, 2]}\n    fields:\n      - name\n      - note\n",
	} {
		got, err := Merge(start+limits+rest, addition)
		require.NoError(t, err)
		assert.Equal(t, start+want+rest, got)
	}
}

func TestMergeRefusesWhatItWouldGarble(t *testing.T) {
	for _, policy := range []string{"{a: 1}", "drop: &same [a]\npass: *same\n", "pass: 3\n", "a: [\n"} {
		_, err := Merge(policy, pass)
		require.ErrorContains(t, err, "by hand", policy)
	}
}

func TestAddKeepsThePolicyLoadable(t *testing.T) {
	const policy = "base_url: http://127.0.0.1:1\nidentity: {from: /me, css: b}\naccounts: [{name: qa}]\n"
	path := filepath.Join(t.TempDir(), "loaner.yaml")
	require.NoError(t, os.WriteFile(path, []byte(policy), 0o600))

	_, err := Add(path, []sandbox.Suggestion{{YAML: record}, {YAML: "pass: [nonsense]"}})
	require.ErrorContains(t, err, "left as it is")
	for _, want := range []bool{true, false} {
		changed, err := Add(path, []sandbox.Suggestion{{YAML: record}})
		require.NoError(t, err)
		assert.Equal(t, want, changed)
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, policy+record, string(text))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, files, 1)
}

func TestCombineJoinsRecordsWithOnePattern(t *testing.T) {
	item := func(limits string) sandbox.Suggestion {
		return sandbox.Suggestion{Key: "records", Name: "item", Undoable: true, YAML: "records:\n  item:\n    match: PUT /items/{id}\n" + limits}
	}
	search := sandbox.Suggestion{Key: "pass", YAML: pass}
	assert.Equal(t,
		[]sandbox.Suggestion{item("    only: {id: [2, 1]}\n    fields: [note, name]"), search},
		Combine([]sandbox.Suggestion{item("    only: {id: [2]}\n    fields: [note]\n"), search, item("    only: {id: [1]}\n    fields: [name]\n"), search}))
}

func TestARecordGetsTheNameThatItsTestAskedFor(t *testing.T) {
	policy := &sandbox.Policy{Records: map[string]sandbox.Record{"known": {}}}
	tag, search := sandbox.Suggestion{Key: "records", Name: "tag", YAML: record}, sandbox.Suggestion{Key: "pass", YAML: pass}
	named := NamedAsAsked(&sandbox.Evidence{Records: []string{"known", "my: label"}, Suggestions: []sandbox.Suggestion{search, tag}}, policy)
	assert.Equal(t, []sandbox.Suggestion{search, {Key: "records", Name: "my: label", YAML: "records:\n  'my: label':\n    match: POST /tag"}}, named)

	unclear := &sandbox.Evidence{Records: []string{"a", "b"}, Suggestions: []sandbox.Suggestion{tag}}
	assert.Equal(t, unclear.Suggestions, NamedAsAsked(unclear, policy))
}
