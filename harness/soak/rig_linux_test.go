package soak

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/harness/soak/internal/job"
	"github.com/loaner/loaner/testsite"
)

var (
	full = flag.Bool("full", false, "run the soak tests at full size")
	seed = flag.Uint64("seed", 1, "the seed of the soak tests' choices")
	bin  string // holds the CLI and the suite
)

func size(small, large int) int {
	if *full {
		return large
	}
	return small
}

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "loaner-soak-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

var (
	buildCLI   = sync.OnceValue(func() error { return goTool("build", "-o", bin+"/loaner", "../cmd/loaner") })
	buildSuite = sync.OnceValue(func() error { return goTool("test", "-c", "-o", bin+"/suite.test", "./testdata/suite") })
)

func goTool(args ...string) error {
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go %s: %w\n%s", args, err, out)
	}
	return nil
}

// rig is a test site, and the environment for processes that run against it.
type rig struct {
	*testsite.Site
	home   string
	before string
	env    []string
}

// newRig starts a site whose processes use the managed provider and one home.
func newRig(t *testing.T) *rig {
	require.NoError(t, buildSuite())
	site, err := testsite.Start(testsite.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, site.Close()) })
	r := &rig{Site: site, home: t.TempDir(), before: site.Dump()}
	policy := filepath.Join(t.TempDir(), "loaner.yaml")
	require.NoError(t, os.WriteFile(policy, []byte(testsite.Policy), 0o600))
	r.env = slices.Concat(os.Environ(), site.Env(), []string{"LOANER_CONFIG=" + policy, "LOANER_HOME=" + r.home, "LOANER_PROVIDER=managed", "LOANER_STORE="})
	return r
}

// with returns the same rig with further variables.
func (r rig) with(env ...string) *rig {
	r.env = slices.Concat(r.env, env)
	return &r
}

// paired returns the same rig on a person's browser that is logged in as qa-alice, and the port of its pairing.
func (r *rig) paired(t *testing.T) (*rig, *harnesstest.Person, int) {
	person := harnesstest.NewPerson(t)
	person.LogIn(r.URL, "qa-alice")
	pairing := person.Pair(r.home, "work", r.URL)
	return r.with("LOANER_PROVIDER=bridge", "QA_PASSWORD=", "QA_TOTP="), person, pairing.Port
}

// loaner runs the CLI, which must succeed.
func (r *rig) loaner(t *testing.T, args ...string) string {
	t.Helper()
	require.NoError(t, buildCLI())
	cmd := exec.Command(bin+"/loaner", args...)
	cmd.Env = r.env
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "loaner %s:\n%s", args, out)
	return string(out)
}

// requireRestored checks that the database is as it began, and that no journal file is left.
func (r *rig) requireRestored(t *testing.T, context string) {
	t.Helper()
	require.Equal(t, r.before, r.Dump(), context)
	journals, err := filepath.Glob(filepath.Join(r.home, "journals", "*"))
	require.NoError(t, err)
	require.Empty(t, journals, context)
}

// script is how a soak test directs a process. The process waits for each function to return.
type script struct {
	next   func(*process) *job.Job // nil ends the process
	point  func(*process, job.Point) job.Order
	result func(*process, job.Result)
}

// only returns a script's next function that hands out j once.
func only(j job.Job) func(*process) *job.Job {
	next := &j
	return func(*process) *job.Job {
		defer func() { next = nil }()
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
	p := &process{cmd: exec.Command(bin+"/suite.test", args...), log: log.Name(), exited: make(chan struct{})}
	server := httptest.NewUnstartedServer(s.handler(p))
	p.cmd.Env = slices.Concat(r.env, []string{job.Variable + "=http://" + server.Listener.Addr().String()})
	p.cmd.Stdout, p.cmd.Stderr = log, log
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
