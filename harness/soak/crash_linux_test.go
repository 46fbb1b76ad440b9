package soak

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/harness/soak/internal/job"
)

// exitUnrestored is how `loaner recover` exits when data is not back.
const exitUnrestored = 4

// requirePending checks that the paused test's edits are still in the database, and its journal on the disk.
func (r *rig) requirePending(t *testing.T, context string) {
	t.Helper()
	require.Equal(t, 2, strings.Count(r.Dump(), "job-1"), context)
	require.Len(t, r.journals(t), 1, context)
}

func TestDeadDriver(t *testing.T) {
	r := newRig(t)
	p, resume := r.paused(t)
	drivers := slices.DeleteFunc(descendants(p.cmd.Process.Pid), func(pid int) bool { return !strings.Contains(procFile(pid, "cmdline"), "run-driver") })
	require.Len(t, drivers, 1)
	require.NoError(t, syscall.Kill(drivers[0], syscall.SIGKILL))
	harnesstest.Await(t, "the driver to die", func() bool { return !alive(drivers[0]) })

	resume(job.Order{}, job.Job{N: 2, Edits: []string{job.Status}})
	_ = p.wait(t) // the first job may fail
	assert.Contains(t, p.output(), "--- PASS: TestJobs/job-2", "the next test gets a new driver")
	r.requireRestored(t, p.output())
}

func TestClosedBrowser(t *testing.T) {
	managed := newRig(t)
	r, person, _ := managed.paired(t)
	p, resume := r.paused(t)
	browser := int(person.Call("SystemInfo.getProcessInfo", nil).Get(`processInfo.#(type=="browser").id`).Int())
	require.True(t, alive(browser))
	person.Quit()
	harnesstest.Await(t, "the browser to close", func() bool { return !alive(browser) })
	resume(job.Order{})
	require.Error(t, p.wait(t))
	assert.Contains(t, p.output(), "`loaner recover` or the next run finishes the rollback")
	assert.Contains(t, p.output(), `display_name was "Alice Tester"`)
	r.requirePending(t, p.output())

	out := r.loanerExits(t, exitUnrestored, "recover")
	assert.Contains(t, out, "is not connected")
	r.requirePending(t, out)
	managed.requireRestored(t, managed.loaner(t, "recover"))
}

func TestLoginExpiresBeforeTheUndo(t *testing.T) {
	r, person, _ := newRig(t).paired(t)
	logOut := func() {
		_, err := r.DB().Exec("DELETE FROM sessions")
		require.NoError(t, err)
	}
	p, resume := r.paused(t)
	logOut()
	resume(job.Order{})
	require.Error(t, p.wait(t))
	assert.Contains(t, p.output(), "`loaner recover` or the next run finishes the rollback")
	r.requirePending(t, p.output())

	// The undo of a profile would otherwise overwrite that of whoever is logged in.
	person.LogIn(r.URL, "qa-bob")
	sent := len(r.Requests())
	out := r.loanerExits(t, exitUnrestored, "recover")
	assert.Contains(t, out, `logged in as "qa-bob"`)
	assert.Len(t, r.Requests(), sent)
	r.requirePending(t, out)

	logOut()
	person.LogIn(r.URL, "qa-alice")
	r.recoverByNextRun(t, "after a new login")
	r.requireRestored(t, "after a new login")
}

func TestKeepOnFailure(t *testing.T) {
	r := newRig(t).with("LOANER_KEEP=1")
	p, resume := r.paused(t)
	resume(job.Order{Fail: true}, job.Job{N: 2, Edits: []string{job.Workspace}})
	require.Error(t, p.wait(t))
	assert.Contains(t, p.output(), "kept for inspection")
	assert.Contains(t, p.output(), "--- PASS: TestJobs/job-2")
	assert.EventuallyWithT(t, func(t *assert.CollectT) { // go test would wait for it; a file does not
		assert.Regexp(t, `\nFAIL\nloaner: this data is still not back:\n  TestJobs/job-1: .*loaner recover.*\n$`, p.output())
	}, time.Minute, 10*time.Millisecond)
	assert.NotContains(t, r.Dump(), "job-2", "a test that passes is rolled back")
	r.requirePending(t, p.output())

	out := r.loaner(t, "recover", "--preview")
	assert.Contains(t, out, "Alice Tester")
	r.requirePending(t, out)
	r.requireRestored(t, r.loaner(t, "recover"))
}

func TestKilledRunLeavesNoProcess(t *testing.T) {
	tmp, err := os.MkdirTemp("", "soak") // t.TempDir is too long for the browser's socket
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(tmp)) })
	profiles := func() []string {
		found, err := filepath.Glob(filepath.Join(tmp, "loaner-browser-*"))
		require.NoError(t, err)
		return found
	}
	p, _ := newRig(t).with("TMPDIR=" + tmp).paused(t)
	started := descendants(p.cmd.Process.Pid)
	// The browser's crash handler leaves the tree, but keeps its environment.
	strays := func() []int {
		return pids(func(pid int) bool { return strings.Contains(procFile(pid, "environ"), tmp) })
	}
	require.Greater(t, len(started), 3, "a driver, a browser and its helpers")
	require.Len(t, profiles(), 1)

	p.kill()
	harnesstest.Await(t, "every process to end", func() bool { return !slices.ContainsFunc(append(strays(), started...), alive) })
	assert.Empty(t, profiles(), "the profile holds a login")
}
