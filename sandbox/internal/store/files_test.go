package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The behaviour that both stores share is tested in sandbox/postgres.

func openIn(t testing.TB, home string) Store {
	s, err := Open(t.Context(), home, "")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func entriesOf(t *testing.T, j Journal) string {
	entries, err := j.Entries(t.Context())
	require.NoError(t, err)
	return fmt.Sprintf("%s", entries)
}

// withJournal opens a store whose journal "v1" is the version 1 fixture, as edit leaves it.
func withJournal(t *testing.T, edit func(string) string) Store {
	fixture, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	home := t.TempDir()
	s := openIn(t, home)
	require.NoError(t, os.WriteFile(filepath.Join(home, "journals", "v1.jsonl"), []byte(edit(string(fixture))), 0o600))
	return s
}

func TestVersion1JournalWithATornEnd(t *testing.T) {
	for _, tail := range []string{"", `{"step":3,"old":"a long value that was cu`, `{"step":3}`, "12", "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00:3}\n"} {
		s := withJournal(t, func(text string) string { return text + tail })
		j, err := s.Adopt(t.Context(), "v1")
		require.NoError(t, err)
		assert.Equal(t, "qa-alice", j.Meta().Account)
		require.NoError(t, j.Append(t.Context(), json.RawMessage("4")))
		require.NoError(t, j.Close())

		j, err = s.Adopt(t.Context(), "v1")
		require.NoError(t, err)
		assert.Equal(t, `[{"step":1} {"step":2} 4]`, entriesOf(t, j), "%q", tail)
		require.NoError(t, j.Close())
	}
}

func TestTornHeaderIsNoJournal(t *testing.T) {
	pending, err := withJournal(t, func(text string) string { return text[:20] }).Pending(t.Context())
	require.NoError(t, err)
	assert.Empty(t, pending)
}

func TestDamageInTheMiddleIsReported(t *testing.T) {
	j, err := withJournal(t, func(text string) string { return text + "garbage\n{}\n" }).Adopt(t.Context(), "v1")
	require.NoError(t, err)
	_, err = j.Entries(t.Context())
	assert.ErrorContains(t, err, "v1.jsonl is damaged at line 4")
	require.NoError(t, j.Close())
}

func TestLockFilesDoNotPileUp(t *testing.T) {
	home := t.TempDir()
	for i := range 20 {
		s := openIn(t, home)
		_, err := s.Acquire(t.Context(), []string{fmt.Sprint("abandoned ", i)}, Holder{}, true, false)
		require.NoError(t, err)
		require.NoError(t, s.Close())
	}
	lock, err := openIn(t, home).Acquire(t.Context(), []string{"released"}, Holder{}, true, false)
	require.NoError(t, err)
	lock.Release()
	left, err := os.ReadDir(filepath.Join(home, "locks"))
	require.NoError(t, err)
	assert.Len(t, left, 2, "the mutex and the open store's session")
}

func TestPostgresNeedsItsImport(t *testing.T) {
	_, err := Open(t.Context(), "", "postgres://ci:hunter2@127.0.0.1/loaner")
	require.ErrorContains(t, err, `import _ "github.com/loaner/loaner/sandbox/postgres"`)
	assert.NotContains(t, err.Error(), "hunter2")
}

func BenchmarkUncontendedLease(b *testing.B) {
	s := openIn(b, b.TempDir())
	for b.Loop() {
		lock, err := s.Acquire(b.Context(), []string{"alice"}, Holder{}, false, true)
		require.NoError(b, err)
		_, err = s.Pending(b.Context())
		require.NoError(b, err)
		lock.Release()
	}
}
