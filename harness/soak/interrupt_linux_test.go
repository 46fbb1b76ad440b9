package soak

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/soak/internal/job"
)

// stuck starts a test that edits and then hangs, and returns once its edits are in the database.
func (r *rig) stuck(t *testing.T, args ...string) *process {
	edited := make(chan string, 1)
	p := r.start(t, script{
		next: only(job.Job{N: 1, Edits: []string{job.Profile, job.Create}}),
		point: func(p *process, at job.Point) job.Order {
			if at.Name == job.Edited {
				edited <- r.Dump()
				<-p.exited
			}
			return job.Order{}
		},
	}, args...)
	select {
	case dump := <-edited:
		require.Contains(t, dump, "job-1")
	case <-p.exited:
		t.Fatalf("the suite ended before its edits:\n%s", p.output())
	}
	return p
}

func TestSignalRollsBackBeforeExit(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			r := newRig(t)
			p := r.stuck(t)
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
	r := newRig(t)
	p := r.stuck(t, "-test.timeout=30s")
	require.Error(t, p.wait(t))
	assert.Contains(t, p.output(), "test timed out")
	r.requireRestored(t, p.output())
}

func TestRecoverLeavesALiveRunAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	p := r.stuck(t)
	during := r.Dump()
	r.loaner(t, "recover")
	require.Equal(t, during, r.Dump())

	p.kill()
	r.requireRestored(t, r.loaner(t, "recover"))
	writes := len(r.Requests())
	r.loaner(t, "recover")
	assert.Len(t, r.Requests(), writes, "a second recovery sends nothing")
}
