package soak

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/soak/internal/job"
)

// script is how a soak test directs a process. The process waits for each function to return.
type script struct {
	next   func(*process) *job.Job // nil ends the process
	point  func(*process, job.Point) job.Order
	result func(*process, job.Result)
}

// only returns a script's next function that hands out each of jobs once.
func only(jobs ...job.Job) func(*process) *job.Job {
	return func(*process) (next *job.Job) {
		if len(jobs) > 0 {
			next, jobs = &jobs[0], jobs[1:]
		}
		return next
	}
}

// process is a run of testdata/suite, in a process group of its own as under a shell.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // set before exited is closed
}

func (r *rig) start(t *testing.T, s script, args ...string) *process {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	require.NoError(t, err)
	defer log.Close()
	p := &process{cmd: exec.Command(bin+"/suite.test", append(args, "-test.v")...), log: log.Name(), exited: make(chan struct{})}
	server := httptest.NewUnstartedServer(s.handler(p))
	p.cmd.Env = slices.Concat(r.env, []string{job.Variable + "=http://" + server.Listener.Addr().String()})
	p.cmd.Stdout, p.cmd.Stderr = cmp.Or(r.output, log), cmp.Or(r.output, log)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	require.NoError(t, p.cmd.Start())
	server.Start()
	go func() {
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		server.Close()
	})
	return p
}

// paused starts job 1, and returns once its two edits are in the database.
// The test then hangs until resume gives it an order, and the jobs to run after it.
func (r *rig) paused(t *testing.T, args ...string) (p *process, resume func(job.Order, ...job.Job)) {
	t.Helper()
	edited, orders := make(chan string, 1), make(chan job.Order, 1)
	var next atomic.Pointer[func(*process) *job.Job]
	next.Store(new(only(job.Job{N: 1, Edits: []string{job.Profile, job.Create}})))
	p = r.start(t, script{
		next: func(p *process) *job.Job { return (*next.Load())(p) },
		point: func(p *process, at job.Point) (order job.Order) {
			if at == (job.Point{N: 1, Name: job.Edited}) {
				edited <- r.Dump()
				select {
				case order = <-orders:
				case <-p.exited:
				}
			}
			return order
		},
	}, args...)
	select {
	case dump := <-edited:
		require.Contains(t, dump, "job-1")
	case <-p.exited:
		t.Fatalf("the suite ended before its edits:\n%s", p.output())
	}
	return p, func(order job.Order, later ...job.Job) {
		next.Store(new(only(later...)))
		orders <- order
	}
}

func (s script) handler(p *process) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a killed process leaves it short, which Unmarshal notices
		var (
			point  job.Point
			result job.Result
			answer any
		)
		switch {
		case r.URL.Path == "/next":
			answer = s.next(p)
		case r.URL.Path == "/point" && s.point != nil && json.Unmarshal(body, &point) == nil:
			answer = s.point(p, point)
		case r.URL.Path == "/result" && s.result != nil && json.Unmarshal(body, &result) == nil:
			s.result(p, result)
		}
		_ = json.NewEncoder(w).Encode(answer) // it may have been killed meanwhile
	})
}

// kill sends SIGKILL to the process alone, and waits until it is dead.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

func (p *process) killed() bool {
	<-p.exited
	return p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// wait returns the process's exit error.
func (p *process) wait(t *testing.T) error {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(3 * time.Minute):
		t.Fatalf("the suite did not exit:\n%s", p.output())
	}
	return p.err
}

// output returns the end of what the process has printed.
func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-20_000):])
}
