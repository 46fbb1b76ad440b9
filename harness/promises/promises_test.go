package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	_ "github.com/loaner/loaner/sandbox/postgres"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

const first, second = "./testdata/496887a", "./testdata/01bbe78"

var releases = []string{first, second}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// assertHolds checks that value, as JSON, has all that is in the file. It may have gained fields.
func assertHolds(t *testing.T, file string, value any) {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	var was, now any
	require.NoError(t, json.Unmarshal(read(t, file), &was))
	require.NoError(t, json.Unmarshal(encoded, &now))
	found := map[string]any{}
	eachLeaf("", now, func(path string, leaf any) { found[path] = leaf })
	eachLeaf("", was, func(path string, leaf any) { assert.Equal(t, leaf, found[path], "%s in %s", path, file) })
}

func eachLeaf(path string, value any, visit func(path string, leaf any)) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			eachLeaf(path+"/"+key, child, visit)
		}
	case []any:
		for i, child := range value {
			eachLeaf(fmt.Sprint(path, "/", i), child, visit)
		}
	default:
		visit(path, value)
	}
}

func TestPolicyKeys(t *testing.T) {
	t.Setenv("APP_URL", "https://staging.example.com")
	t.Setenv("ROOT_PASSWORD", "not-a-secret")
	t.Setenv("ENVIRONMENT", "")
	policy, err := sandbox.LoadPolicy(first + "/loaner.yaml")
	require.NoError(t, err)
	assertHolds(t, first+"/policy.json", policy)
}

// The sandbox's tests hold today's schema to the keys that a policy takes.
func TestTheSchemaHasLostNoKey(t *testing.T) {
	keys := func(file string) map[string]bool {
		var schema any
		require.NoError(t, json.Unmarshal(read(t, file), &schema))
		found := map[string]bool{}
		eachLeaf("", schema, func(path string, _ any) {
			if key := schemaKey.FindString(path); key != "" {
				found[key] = true
			}
		})
		return found
	}
	now, then := keys("../../sandbox/loaner.schema.json"), keys(second+"/loaner.schema.json")
	require.NotEmpty(t, then)
	for key := range then {
		assert.True(t, now[key], key)
	}
}

var schemaKey = regexp.MustCompile(`^.*/properties/\w+`)

func TestEvidence(t *testing.T) {
	run, err := sandbox.ReadEvidence(first+"/home", "release")
	require.NoError(t, err)
	require.Len(t, run, 9)
	for _, evidence := range run {
		assertHolds(t, evidence.Path, evidence)
	}
}

func TestPairing(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.CopyFS(home, os.DirFS(first+"/home")))
	pairings, err := provider.Pairings(home)
	require.NoError(t, err)
	require.Len(t, pairings, 1)
	p := pairings[0]
	assert.Equal(t, []any{"default", 26755, []string{"http://127.0.0.1:34601"}}, []any{p.Name, p.Port, p.Origins})
}

func TestSharedStore(t *testing.T) {
	url := pgtest.Start(t).NewDatabase(t)
	pgtest.Exec(t, url, string(read(t, first+"/store.sql")))
	t.Setenv("LOANER_HOME", t.TempDir())
	t.Setenv("LOANER_STORE", url)
	box, err := guard.New(&sandbox.Policy{
		BaseURL:  "http://127.0.0.1:34601",
		Identity: sandbox.Probe{From: "/me", CSS: "#whoami"},
		Accounts: []sandbox.Account{{Name: "qa-alice"}},
	})
	require.NoError(t, err)

	lease, err := box.Lease(t.Context(), []string{"qa-alice"}, guard.Scope{Test: t.Name(), Level: guard.ControlledWrite})
	require.NoError(t, err, "the killed runner's lease runs out")
	defer lease.Release()

	pending, err := box.Pending(t.Context())
	require.NoError(t, err)
	require.Len(t, pending, 1)
	journal := pending[0]
	assert.Equal(t, []string{"qa-alice", "exec rename", "runner-1", ""},
		[]string{journal.Account, journal.Test, journal.Host, journal.Problem})
	require.Len(t, journal.Writes, 1)
	assert.Contains(t, journal.Writes[0].Changes, sandbox.Change{Field: "display_name", Old: "Alice Tester", New: "Edited"})
}
