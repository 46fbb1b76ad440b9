package soak

import (
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSignalRollsBackBeforeExit(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) { // under nohup, which the suite would inherit
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sent.String(), func(t *testing.T) {
			r := newRig(t)
			p, _ := r.paused(t)
			// A terminal's Ctrl-C, like a cancelled CI job, reaches the whole group.
			require.NoError(t, syscall.Kill(-p.cmd.Process.Pid, sent))
			require.Error(t, p.wait(t))
			assert.Contains(t, p.output(), "rolling back")
			r.requireRestored(t, p.output())
		})
	}
}

// Under `go test -v | tee`, Ctrl-C ends tee too.
func TestSignalRollsBackWithNobodyReading(t *testing.T) {
	r := newRig(t)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	r.output = writer
	p, _ := r.paused(t)
	require.NoError(t, reader.Close())
	require.NoError(t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT))
	require.ErrorContains(t, p.wait(t), "interrupt")
	r.requireRestored(t, "")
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
