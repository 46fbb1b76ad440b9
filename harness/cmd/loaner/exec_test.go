//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/driver"
)

const (
	saved  = "Profile updated."
	undone = "the writes were undone, and the data was read back"
)

// withPlaywright lets the project's Node scripts require playwright-core.
func withPlaywright(t *testing.T, p project) project {
	installed, err := driver.Install()
	require.NoError(t, err)
	modules := t.TempDir()
	require.NoError(t, os.Symlink(installed.Package, filepath.Join(modules, "playwright-core")))
	return p.with("NODE_PATH=" + modules)
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

// startRename returns once the edit is in the database. The command then waits for its input to end.
func startRename(t *testing.T, p project, args ...string) *process {
	t.Helper()
	running := p.start(t, append([]string{"exec", "--writes", "profile"}, args...)...)
	running.await(saved)
	require.Equal(t, "Edited", p.displayName(t))
	return running
}

func TestExecInAManagedBrowser(t *testing.T) {
	p := withPlaywright(t, siteProject(t))
	r := p.run(t, 0, "exec", "--writes", "profile", "--role", "admin", "--", "node", absolute(t, "../../../examples/exec/rename.js"))
	assert.Equal(t, "renamed qa-root\n", r.out)
	assert.Contains(t, r.err, undone)
	assert.Len(t, p.site.Requests(), 2, "the edit and its undo")
	p.requireRestored(t)
}

func TestExec(t *testing.T) {
	p, _ := pairedProject(t)
	p = withPlaywright(t, p)

	t.Run("Playwright for Node", func(t *testing.T) {
		r := p.run(t, 0, "exec", "--writes", "profile, customer", "--", "node", absolute(t, "testdata/pages.js"))
		assert.Equal(t, "From the API\n", r.out)
		assert.Contains(t, r.err, undone)
		p.requireRestored(t)
	})

	t.Run("a command that fails is rolled back, and keeps its code", func(t *testing.T) {
		r := startRename(t, p, "--", "rename", "-exit", "7").finish(7)
		assert.Equal(t, saved+"\n", r.out)
		p.requireRestored(t)
	})

	t.Run("a refusal fails a command that succeeds", func(t *testing.T) {
		before := p.site.Requests()
		r := p.run(t, 3, "exec", "--", "sh", "-c", "rename; true")
		assert.Contains(t, r.err, "refused POST "+p.site.URL+"/settings/profile")
		assert.Contains(t, r.err, "use --writes profile")
		assert.Equal(t, before, p.site.Requests())
		assert.Contains(t, p.run(t, 0, "report", "-o", "-").out, "data:image/png;base64,", "the page at the refusal")
	})

	t.Run("with --continue, the loan outlasts a refusal and the code still tells", func(t *testing.T) {
		r := p.run(t, 3, "exec", "--continue", "--writes", "profile", "--", "node", absolute(t, "testdata/mistake.js"))
		assert.Regexp(t, "^.*not sent by Loaner: refused DELETE .*/api/customers/101(?s:.*)"+saved, r.out)
		assert.Contains(t, r.err, undone)
		p.requireRestored(t)
		p.run(t, 0, "exec", "--continue", "true")
	})

	t.Run("a conflict is left alone, and reported with the old value", func(t *testing.T) {
		running := startRename(t, p, "rename")
		rename := func(name string) {
			_, err := p.site.DB().Exec("UPDATE users SET display_name = ? WHERE name = 'qa-alice'", name)
			require.NoError(t, err)
		}
		rename("A colleague's")
		defer rename("Alice Tester")
		assert.Contains(t, running.finish(4).err, `display_name was "Alice Tester"`)
		assert.Equal(t, "A colleague's", p.displayName(t))
	})

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			running := startRename(t, p, "rename")
			require.NoError(t, running.cmd.Process.Signal(signal))
			assert.Contains(t, running.wait(128+int(signal)).err, undone)
			p.requireRestored(t)
		})
	}

	t.Run("a command that is killed", func(t *testing.T) {
		r := p.run(t, 128+int(syscall.SIGKILL), "exec", "--writes", "profile", "sh", "-c", "rename && kill -KILL $$")
		assert.Contains(t, r.err, undone)
		p.requireRestored(t)
	})

	t.Run("the address is secret, and ends with the command", func(t *testing.T) {
		r := p.run(t, 0, "exec", "sh", "-c", `echo "$LOANER_CDP_URL" "$PLAYWRIGHT_MCP_CDP_ENDPOINT" "$LOANER_BASE_URL" "$LOANER_ACCOUNT"`)
		address := strings.Fields(r.out)[0]
		assert.Equal(t, []string{address, address, p.site.URL, "qa-alice"}, strings.Fields(r.out))
		require.True(t, strings.HasPrefix(address, "ws://127.0.0.1:"), address)
		assert.NotContains(t, r.err+p.run(t, 0, "report", "-o", "-").out, filepath.Base(address))
		_, err := http.Get("http" + strings.TrimPrefix(address, "ws"))
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
	})

	t.Run("the command does not run without its loan", func(t *testing.T) {
		for words, flags := range map[string][]string{`logged in as "qa-alice"`: {"--account", "qa-bob"}, `"porfile"`: {"--writes", "porfile"}} {
			r := p.run(t, 1, append(append([]string{"exec"}, flags...), "echo", "ran")...)
			assert.Empty(t, r.out)
			assert.Contains(t, r.err, words)
		}
		assert.Contains(t, p.run(t, 127, "exec", "--", "no-such-program").err, "was not found")
		p.run(t, 126, "exec", "--", "./loaner.yaml")
	})
}
