package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	_ "github.com/loaner/loaner/sandbox/postgres"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

const release = "./testdata/496887a"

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
	policy, err := sandbox.LoadPolicy(release + "/loaner.yaml")
	require.NoError(t, err)
	assertHolds(t, release+"/policy.json", policy)
}

func TestEvidence(t *testing.T) {
	run, err := sandbox.ReadEvidence(release+"/home", "release")
	require.NoError(t, err)
	require.Len(t, run, 9)
	for _, evidence := range run {
		assertHolds(t, evidence.Path, evidence)
	}
}

func TestPairing(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.CopyFS(home, os.DirFS(release+"/home")))
	pairings, err := provider.Pairings(home)
	require.NoError(t, err)
	require.Len(t, pairings, 1)
	p := pairings[0]
	assert.Equal(t, []any{"default", 26755, []string{"http://127.0.0.1:34601"}}, []any{p.Name, p.Port, p.Origins})
}

func TestSharedStore(t *testing.T) {
	url := pgtest.Start(t).NewDatabase(t)
	pgtest.Exec(t, url, string(read(t, release+"/store.sql")))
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
