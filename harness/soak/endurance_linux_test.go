package soak

import (
	"flag"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/harness/soak/internal/job"
)

var enduranceJobs = flag.Int("jobs", 2000, "how many tests TestEndurance runs with -full")

// The bridge lives in each test process, so its restart is a killed process or a cut link, and its memory is that process's.
func TestEndurance(t *testing.T) {
	if testing.Short() {
		t.Skip("make endurance runs it")
	}
	r, person, port := newRig(t).paired(t)
	tabs := slices.Sorted(slices.Values(person.Tabs()))

	const writeEvery = 4
	jobs := size(20, *enduranceJobs)
	writerAt := func(fifths int) int { return jobs * fifths / 5 / writeEvery * writeEvery }
	// Up to thaw all jobs only read, as a writer would rightly wait for the frozen reader. The other three write.
	freeze, thaw, kill, cut, stopWorker := 2, size(5, jobs/20), writerAt(2), writerAt(3), writerAt(4)
	frozen, thawed := make(chan *process, 1), new(atomic.Bool)

	f := &fleet{jobs: jobs, rig: func() *rig { return r }}
	f.job = func(n int) job.Job {
		if n > thaw && n%writeEvery == 0 {
			return job.Job{N: n, Edits: scenarios[n/writeEvery%len(scenarios)]}
		}
		return job.Job{N: n, Chatter: n == freeze}
	}
	f.point = func(p *process, at job.Point) (order job.Order) {
		if at.Name != job.Edited {
			return order
		}
		switch at.N {
		case freeze: // a client that stops reading while its page goes on talking
			f.excuse(at.N) // its link may time out meanwhile
			assert.NoError(t, p.cmd.Process.Signal(syscall.SIGSTOP))
			frozen <- p
		case thaw:
			thawed.Store((<-frozen).cmd.Process.Signal(syscall.SIGCONT) == nil)
		case kill:
			p.kill()
		case cut:
			f.excuse(at.N)
			order.CutPort = port
		case stopWorker:
			f.shake(person.StopWorker)
		}
		return order
	}
	start := time.Now()
	f.run(t, size(2, 4))
	took := time.Since(start).Round(time.Second)

	assert.True(t, thawed.Load(), "the others went on while one process was frozen")
	assert.Equal(t, 1, f.replaced)
	r.requireRestored(t, "later tests finish the rollbacks of those that failed")
	harnesstest.Await(t, "the tests' tabs and block rules to go", func() bool {
		rules := person.Worker().Eval("chrome.declarativeNetRequest.getSessionRules().then(rules => rules.length)")
		return rules.Int() == 0 && slices.Equal(tabs, slices.Sorted(slices.Values(person.Tabs())))
	})
	t.Logf("%d jobs in %s: %d passed, %d killed, %d failed by the freeze, the cut link or the stopped worker", jobs, took, f.passed, f.replaced, f.failed)
	if *full {
		requireFlat(t, f.results)
	}
}

// requireFlat compares, for each long-lived process, the second tenth of its jobs with the last.
func requireFlat(t *testing.T, processes map[*process][]job.Result) {
	compared := 0
	for _, results := range processes {
		tenth := len(results) / 10
		if tenth < 10 {
			continue
		}
		compared++
		early, late := medians(results[tenth:2*tenth]), medians(results[len(results)-tenth:])
		t.Logf("%d jobs: resident %.1f to %.1f MB, heap %.1f to %.1f MB, goroutines %d to %d, descriptors %d to %d", len(results),
			early.ResidentMB, late.ResidentMB, early.HeapMB, late.HeapMB, early.Goroutines, late.Goroutines, early.Descriptors, late.Descriptors)
		assert.Less(t, late.ResidentMB, 60.0)
		assert.Less(t, late.HeapMB, early.HeapMB+2)
		assert.LessOrEqual(t, late.Goroutines, early.Goroutines+3)
		assert.LessOrEqual(t, late.Descriptors, early.Descriptors+2)
	}
	require.NotZero(t, compared)
}

func medians(results []job.Result) job.Result {
	of := func(value func(job.Result) float64) float64 {
		values := make([]float64, len(results))
		for i, r := range results {
			values[i] = value(r)
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return job.Result{
		Goroutines:  int(of(func(r job.Result) float64 { return float64(r.Goroutines) })),
		Descriptors: int(of(func(r job.Result) float64 { return float64(r.Descriptors) })),
		HeapMB:      of(func(r job.Result) float64 { return r.HeapMB }),
		ResidentMB:  of(func(r job.Result) float64 { return r.ResidentMB }),
	}
}
