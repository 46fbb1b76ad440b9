package harness_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

func TestAnOldExtensionIsReplaced(t *testing.T) {
	l, home, person := newLab(), t.TempDir(), harnesstest.NewPerson(t)
	l.logIn(person, "qa-alice")
	manifest := filepath.Join(person.Pair(home, "work", l.URL, l.Other).ExtensionDir(), "manifest.json")
	current := must(os.ReadFile(manifest))(t)
	old := regexp.MustCompile(`"version_name": "\w+"`).ReplaceAll(current, []byte(`"version_name": "old"`))
	require.NoError(t, os.WriteFile(manifest, old, 0o600))
	person.LoadExtension(filepath.Dir(manifest))
	person.Popup().Await(`chrome.runtime.getManifest().version_name == "old"`)

	s := l.open(t, "/me", harness.Provider(provider.Paired{Home: home}))
	assert.Equal(t, "qa-alice", eval(t, s.Page, "who.textContent"))
	assert.Equal(t, current, must(os.ReadFile(manifest))(t))
	assert.NotEqual(t, "old", person.Popup().Eval(`chrome.runtime.getManifest().version_name`).Str)
}
