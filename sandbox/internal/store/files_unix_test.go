//go:build linux || darwin

package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFullDiskLeavesTheJournalReadable(t *testing.T) {
	j, err := openIn(t, t.TempDir()).Create(t.Context(), Meta{})
	require.NoError(t, err)
	require.NoError(t, j.Append(t.Context(), json.RawMessage("1")))

	// A limit on file size cuts a write short, as a full disk does.
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err = j.Append(t.Context(), json.RawMessage(strconv.Quote(strings.Repeat("x", 2<<20))))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.ErrorContains(t, err, "the disk is full")

	require.NoError(t, j.Append(t.Context(), json.RawMessage("2")))
	assert.Equal(t, "[1 2]", entriesOf(t, j))
}

func TestJournalIsPrivateAndPutBackWhenDeleted(t *testing.T) {
	home := t.TempDir()
	j, err := openIn(t, home).Create(t.Context(), Meta{ID: "mine"})
	require.NoError(t, err)
	path := filepath.Join(home, "journals", "mine.jsonl")
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, j.Append(t.Context(), json.RawMessage("1")))
	require.NoError(t, os.RemoveAll(home))
	require.NoError(t, j.Append(t.Context(), json.RawMessage("2")))
	assert.Equal(t, "[1 2]", entriesOf(t, j))
	_, err = openIn(t, home).Adopt(t.Context(), "mine")
	assert.ErrorIs(t, err, ErrLive)
}

func TestALockSurvivesItsFolderUnlessAnotherTookIt(t *testing.T) {
	home := t.TempDir()
	take := func(s Store, key string) Lock {
		lock, err := s.Acquire(t.Context(), []string{key}, Holder{}, true, false)
		require.NoError(t, err)
		return lock
	}
	first := openIn(t, home)
	kept, lost := take(first, "kept"), take(first, "lost")
	require.NoError(t, os.RemoveAll(home))
	take(openIn(t, home), "lost")
	assert.NoError(t, kept.Check(t.Context()))
	assert.ErrorIs(t, lost.Check(t.Context()), ErrLost)
}
