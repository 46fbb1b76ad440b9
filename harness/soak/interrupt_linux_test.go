package soak

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSignalRollsBackBeforeExit(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newRig(t)
			p, _ := r.paused(t)
			// A terminal's Ctrl-C, like a cancelled CI job, reaches the whole group.
			require.NoError(t, syscall.Kill(-p.cmd.Process.Pid, signal))
			require.Error(t, p.wait(t))
			assert.Contains(t, p.output(), "rolling back")
			r.requireRestored(t, p.output())
		})
	}
}

func TestTimeoutRollsBackBeforeExit(t *testing.T) {
	t.Parallel() // it mostly waits
	// The browser starts and logs in before the clock does, so that a busy machine has time for the edits.
	r, _, _ := newRig(t).paired(t)
	p, _ := r.paused(t, "-test.timeout=45s")
	require.Error(t, p.wait(t))
	assert.Contains(t, p.output(), "test timed out")
	r.requireRestored(t, p.output())
}

func TestRecoverLeavesALiveRunAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p, _ := r.paused(t)
	during := r.Dump()
	r.loaner(t, "recover")
	require.Equal(t, during, r.Dump())

	p.kill()
	r.requireRestored(t, r.loaner(t, "recover"))
	writes := len(r.Requests())
	r.loaner(t, "recover")
	assert.Len(t, r.Requests(), writes, "a second recovery sends nothing")
}
