//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
)

// readingSpec prints the clock as each test begins. Playwright's own durations leave out the loan and its rollback.
const readingSpec = `import { expect, test } from %q;
for (let i = 0; i < %d; i++) {
  test("read " + i, async ({ page }) => {
    console.log("began at " + performance.now().toFixed(3) + "ms");
    await page.goto("/settings/profile");
    await expect(page.locator("#whoami")).toBeVisible();
  });
}`

var began = regexp.MustCompile(`began at (\S+)`)

// TestPlaywrightTest compares loaner-playwright with plain Playwright Test that has a saved login.
func TestPlaywrightTest(t *testing.T) {
	const runs = 12
	site, dir := startSite(t), t.TempDir()
	harnesstest.InstallPlaywrightTest(t, dir)
	t.Setenv("LOANER_BIN", filepath.Join(dir, "loaner-command"))
	output, err := exec.Command("go", "build", "-o", os.Getenv("LOANER_BIN"), "../cmd/loaner").CombinedOutput()
	require.NoError(t, err, "%s", output)
	saveLogin(t, site.URL, filepath.Join(dir, "login.json"))
	executable, err := provider.FindBrowser()
	require.NoError(t, err)
	for name, text := range map[string]string{
		"guarded.spec.js": fmt.Sprintf(readingSpec, "loaner-playwright", runs+2),
		"plain.spec.js":   fmt.Sprintf(readingSpec, "@playwright/test", runs+2),
		"playwright.config.js": fmt.Sprintf(`module.exports = { reporter: "list", use: {
			baseURL: %q, storageState: "login.json", launchOptions: { executablePath: %q } } }`, site.URL, executable),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}

	run := func(args ...string) string {
		program := filepath.Join(dir, "node_modules/.bin/playwright")
		command := exec.Command(program, append([]string{"test"}, args...)...)
		command.Dir = dir
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	// One process runs a whole turn, and each call hands out the time from one test's beginning to the next's.
	eachTest := func(spec string) side {
		var clock []time.Duration
		return func() time.Duration {
			if len(clock) < 2 {
				clock = nil
				for _, match := range began.FindAllStringSubmatch(run(spec), -1) {
					reading, err := time.ParseDuration(match[1])
					require.NoError(t, err)
					clock = append(clock, reading)
				}
				require.Len(t, clock, runs+2)
			}
			took := clock[1] - clock[0]
			clock = clock[1:]
			return took
		}
	}
	compareClocks(t, "Playwright Test: a read-only test", runs, eachTest("guarded.spec"), eachTest("plain.spec"))

	oneTest := func(spec string) side { return whole(func() { run(spec, "--grep", "read 0") }) }
	compareClocks(t, "Playwright Test: a whole run of one test", 1, oneTest("guarded.spec"), oneTest("plain.spec"))
}

func saveLogin(t *testing.T, baseURL, path string) {
	pw, err := driver.Start()
	require.NoError(t, err)
	browser := launch(t, pw)
	page, err := browser.NewPage(playwright.BrowserNewPageOptions{BaseURL: &baseURL})
	require.NoError(t, err)
	logIn(t, page)
	_, err = page.Context().StorageState(playwright.BrowserContextStorageStateOptions{Path: &path})
	require.NoError(t, err)
	require.NoError(t, browser.Close())
}
