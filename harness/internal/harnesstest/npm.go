package harnesstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// NPM runs npm in dir, and returns what it prints.
func NPM(t testing.TB, dir string, args ...string) string {
	t.Helper()
	command := exec.Command("npm", append(args, "--loglevel=error", "--no-audit", "--no-fund", "--prefer-offline")...)
	var complaints strings.Builder
	command.Dir, command.Stderr = dir, &complaints
	output, err := command.Output()
	require.NoError(t, err, complaints.String())
	return strings.TrimSpace(string(output))
}

// InstallPlaywrightTest makes dir a user's project that has loaner-playwright, with the command left to PATH.
func InstallPlaywrightTest(t testing.TB, dir string) {
	t.Helper()
	InstallPlaywright(t, dir, "./"+NPM(t, dir, "pack", inCheckout("harness/playwright")))
}

// InstallPlaywright makes dir a user's project. It has the packages, and the version of Playwright Test that
// .ci/package.json names, or the one in PLAYWRIGHT_TEST_VERSION.
func InstallPlaywright(t testing.TB, dir string, packages ...string) {
	t.Helper()
	version := os.Getenv("PLAYWRIGHT_TEST_VERSION")
	if version == "" {
		tools, err := os.ReadFile(inCheckout(".ci/package.json"))
		require.NoError(t, err)
		version = gjson.GetBytes(tools, "devDependencies").Map()["@playwright/test"].String()
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "package.json"), []byte(`{"private": true}`), 0o600))
	NPM(t, dir, append([]string{"install", "@playwright/test@" + version}, packages...)...)
}

func inCheckout(path string) string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..", "..", path)
}
