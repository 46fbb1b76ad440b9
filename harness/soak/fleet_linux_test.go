package soak

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/soak/internal/job"
)

// fleet shares numbered jobs among processes, and replaces each process that is killed.
type fleet struct {
	jobs  int
	rig   func() *rig // for each new process
	job   func(n int) job.Job
	point func(*process, job.Point) job.Order

	mu       sync.Mutex
	started  int
	running  map[*process]int
	excused  map[int]bool // jobs that a fault may fail
	shaking  bool         // a fault that touches every process is under way
	results  map[*process][]job.Result
	passed   int
	failed   int
	replaced int
}

// run returns when all jobs have been run. Only an excused job may fail.
func (f *fleet) run(t *testing.T, processes int) {
	f.running, f.excused, f.results = map[*process]int{}, map[int]bool{}, map[*process][]job.Result{}
	ended := make(chan *process, f.jobs+processes)
	start := func() {
		record := func(p *process, r job.Result) { f.record(t, p, r) }
		p := f.rig().start(t, script{next: f.next, point: f.point, result: record})
		go func() { <-p.exited; ended <- p }()
	}
	for range processes {
		start()
	}
	for processes > 0 {
		p := <-ended
		f.judge(t, p)
		if p.killed() {
			f.replaced++
			start()
		} else {
			processes--
		}
	}
	require.Equal(t, f.jobs, f.passed+f.failed+f.replaced, "every job either reported or was killed")
}

func (f *fleet) judge(t *testing.T, p *process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, unfinished := f.running[p]
	assert.False(t, unfinished && !p.killed(), "the process crashed in job %d:\n%s", n, p.output())
	delete(f.running, p)
}

func (f *fleet) next(p *process) *job.Job {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.started == f.jobs {
		return nil
	}
	f.started++
	f.running[p], f.excused[f.started] = f.started, f.shaking
	return new(f.job(f.started))
}

func (f *fleet) record(t *testing.T, p *process, r job.Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.running, p)
	f.results[p] = append(f.results[p], r)
	if r.Passed {
		f.passed++
	} else {
		f.failed++
	}
	if !r.Passed && !f.excused[r.N] {
		_, output, _ := strings.Cut(p.output(), fmt.Sprintf("/job-%d\n", r.N))
		t.Errorf("job %d failed with no fault in its way:\n%s", r.N, output)
	}
	if done := f.passed + f.failed; done%100 == 0 {
		t.Logf("%d of %d jobs done", done, f.jobs)
	}
}

func (f *fleet) excuse(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.excused[n] = true
}

// shake runs a fault that touches every process, and excuses the jobs that are in flight meanwhile.
func (f *fleet) shake(fault func()) {
	mark := func(shaking bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.shaking = shaking
		for _, n := range f.running {
			f.excused[n] = true
		}
	}
	mark(true)
	defer mark(false)
	fault()
}
