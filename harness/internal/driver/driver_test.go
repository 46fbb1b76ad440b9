package driver

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInstallThatFailsSaysWhy(t *testing.T) {
	release := make(chan struct{})
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		<-release
		w.WriteHeader(http.StatusForbidden)
	}))
	defer mirror.Close()
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "PLAYWRIGHT_DRIVER_PATH"} {
		t.Setenv(variable, t.TempDir())
	}
	t.Setenv(mirrorVariable, mirror.URL)

	_, err := installWithin(300 * time.Millisecond)
	close(release)
	require.ErrorContains(t, err, "did not finish within 300ms")
	require.ErrorContains(t, err, mirrorVariable)
	_, err = installWithin(installTimeout)
	require.ErrorContains(t, err, "403 Forbidden")
	require.ErrorContains(t, err, mirror.URL)
}

// without copies the installed Playwright, and renames anchor in its private code.
func without(t *testing.T, anchor string) Installation {
	i, err := Install()
	require.NoError(t, err)
	changed := filepath.Join(t.TempDir(), "playwright-core")
	require.NoError(t, os.CopyFS(changed, os.DirFS(i.Package)))
	bundle := filepath.Join(changed, "lib", "coreBundle.js")
	source, err := os.ReadFile(bundle)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(bundle, bytes.ReplaceAll(source, []byte(anchor), []byte("renamed")), 0o600))
	i.Package = changed
	return i
}

func TestAPlaywrightThatCannotBeHookedDoesNotStart(t *testing.T) {
	for _, anchor := range []string{"__testHookLookup", "fetchRequest", "_revision"} {
		i, err := without(t, anchor).withHook(t.TempDir())
		require.NoError(t, err)
		_, err = i.run()
		require.ErrorContains(t, err, "Loaner cannot guard the API requests")
		assert.ErrorContains(t, err, anchor)
	}

	t.Run("in a command", func(t *testing.T) {
		hook, err := Hook()
		require.NoError(t, err)
		i := without(t, "__testHookLookup")
		output, err := exec.CommandContext(t.Context(), i.Node, "--require", hook, filepath.Join(i.Package, "index.js")).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), "Loaner cannot guard the API requests")
	})
}
