//go:build bench

package bench

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/harnesstest"
)

// childVariable makes the test binary run one side of the comparison of first tests.
const childVariable = "BENCH_FIRST_TEST"

// TestFirstTest times a new process up to its first loaded page.
func TestFirstTest(t *testing.T) {
	switch os.Getenv(childVariable) {
	case "loaner":
		visit(t, harness.New(t).Page, "/static/site.css")
		fmt.Println("loaded")
		return
	case "plain":
		pw, err := playwright.Run(&playwright.RunOptions{SkipInstallBrowsers: true})
		require.NoError(t, err)
		page, err := launch(t, pw).NewPage(playwright.BrowserNewPageOptions{BaseURL: new(os.Getenv("APP_URL"))})
		require.NoError(t, err)
		visit(t, page, "/static/site.css")
		fmt.Println("loaded")
		return
	}
	site := startSite(t)
	installed, err := driver.Install()
	require.NoError(t, err)
	person := harnesstest.NewPerson(t)
	person.LogIn(site.URL, "qa-alice")
	person.Pair(os.Getenv("LOANER_HOME"), "work", site.URL)
	child := func(env ...string) side {
		return func() time.Duration {
			cmd := exec.Command(os.Args[0], "-test.run=^TestFirstTest$")
			cmd.Env = append(os.Environ(), env...)
			output, err := cmd.StdoutPipe()
			require.NoError(t, err)
			start := time.Now()
			require.NoError(t, cmd.Start())
			var word string
			_, _ = fmt.Fscan(output, &word)
			took := time.Since(start)
			rest, _ := io.ReadAll(output)
			require.NoError(t, cmd.Wait(), "%s %s", word, rest)
			return took
		}
	}
	compareClocks(t, "first test of a package", 2, child(childVariable+"=loaner", "LOANER_PROVIDER=bridge"),
		child(childVariable+"=plain", "PLAYWRIGHT_DRIVER_PATH="+filepath.Dir(installed.Package)))

	busy, busyHome := harnesstest.NewPerson(t), t.TempDir()
	busy.LogIn(site.URL, "qa-alice")
	busy.Pair(busyHome, "busy", site.URL)
	busy.OpenManyTabs()
	compareClocks(t, "the same with 50 other tabs, against none", 1,
		child(childVariable+"=loaner", "LOANER_PROVIDER=bridge", "LOANER_HOME="+busyHome),
		child(childVariable+"=loaner", "LOANER_PROVIDER=bridge"))
}
