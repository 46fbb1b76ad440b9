//go:build linux

package provider_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/provider"
)

func TestASnapComesLast(t *testing.T) {
	for name, install := range map[string]func(path string) error{
		"a link to snap": func(path string) error {
			snap := filepath.Join(t.TempDir(), "snap")
			require.NoError(t, os.WriteFile(snap, nil, 0o700))
			return os.Symlink(snap, path)
		},
		"a script that starts one": func(path string) error {
			return os.WriteFile(path, []byte("#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n"), 0o700)
		},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		t.Setenv("LOANER_BROWSER", "")
		require.NoError(t, install(filepath.Join(dir, "chromium")))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "google-chrome"), nil, 0o700))
		found, err := provider.FindBrowser()
		require.NoError(t, err)
		require.Equal(t, filepath.Join(dir, "google-chrome"), found, name)
	}
}
