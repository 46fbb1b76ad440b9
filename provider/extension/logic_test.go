package extension_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider/extension"
)

// TestScripts runs the unit tests in testdata with Node, each beside an installed copy of the extension.
func TestScripts(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	require.NoError(t, extension.Config{}.Install(dir))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"type": "module"}`), 0o600))
	files, _ := filepath.Glob(filepath.Join(dir, "*.test.mjs"))
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			output, err := exec.CommandContext(t.Context(), "node", file).CombinedOutput()
			assert.NoError(t, err, "%s", output)
		})
	}
}

func TestSitesCoverEveryPortOfAHostOnce(t *testing.T) {
	origins := []string{"https://*.example.test", "http://127.0.0.1:8080", "http://127.0.0.1:*", "http://[::1]:3000"}
	assert.Equal(t, []string{"http://127.0.0.1/*", "http://[::1]/*", "https://*.example.test/*"},
		extension.Sites(origins))
}

func TestABuildChangesWithTheSitesAndNotWithTheSecret(t *testing.T) {
	build := func(secret, origin string) string {
		return extension.Config{Secret: secret, Origins: []string{origin}}.Build()
	}
	assert.Equal(t, build("a", "https://one.test"), build("b", "https://one.test:8443"))
	assert.NotEqual(t, build("a", "https://one.test"), build("a", "https://two.test"))
}
