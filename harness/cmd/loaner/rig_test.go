//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/testsite"
)

// patience bounds one command.
const patience = 5 * time.Minute

// bin holds this test binary under the names of the programs that it can be.
var bin string

func TestMain(m *testing.M) {
	programs := map[string]func(){"loaner": main, "rename": renameMain}
	if program := programs[filepath.Base(os.Args[0])]; program != nil {
		program()
		return
	}
	self, err := os.Executable()
	if err == nil {
		bin, err = os.MkdirTemp("", "loaner-bin-")
	}
	for name := range programs {
		if err == nil {
			err = os.Symlink(self, filepath.Join(bin, name))
		}
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

// project is a user's folder, with a Loaner home of its own.
type project struct {
	dir, home string
	env       []string
	site      *testsite.Site
	dump      string // the site's data at the start
}

func emptyProject(t *testing.T) project {
	p := project{dir: t.TempDir(), home: t.TempDir()}
	p.env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "CI=") || strings.HasPrefix(pair, "LOANER_") && !strings.HasPrefix(pair, "LOANER_BROWSER")
	})
	return p.with("LOANER_HOME="+p.home, "PATH="+bin+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
}

// siteProject has the test site's policy, and no paired browser.
func siteProject(t *testing.T) project {
	site, err := testsite.Start(testsite.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, site.Close()) })
	p := emptyProject(t).with(site.Env()...)
	p.site, p.dump = site, site.Dump()
	p.write(t, "loaner.yaml", testsite.Policy)
	return p
}

// pairedProject has a person's browser that is logged in as qa-alice, and no password.
func pairedProject(t *testing.T) (project, *harnesstest.Person) {
	p := siteProject(t).with("QA_PASSWORD=", "QA_TOTP=")
	person := harnesstest.NewPerson(t)
	person.LogIn(p.site.URL, "qa-alice")
	person.Pair(p.home, "default", p.site.URL)
	return p, person
}

func (p project) with(env ...string) project {
	p.env = slices.Concat(p.env, env)
	return p
}

// elsewhere is the same user in an empty folder.
func (p project) elsewhere(t *testing.T) project {
	p.dir = t.TempDir()
	return p
}

func (p project) write(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func (p project) read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(t, err)
	return string(text)
}

// displayName is qa-alice's, in the site's database.
func (p project) displayName(t *testing.T) (name string) {
	t.Helper()
	require.NoError(t, p.site.DB().QueryRow("SELECT display_name FROM users WHERE name = 'qa-alice'").Scan(&name))
	return name
}

func (p project) requireRestored(t *testing.T) {
	t.Helper()
	require.Equal(t, p.dump, p.site.Dump())
}

// run runs loaner with no input, and requires its exit code.
func (p project) run(t *testing.T, code int, args ...string) result {
	t.Helper()
	return p.start(t, args...).finish(code)
}

func (p project) start(t *testing.T, args ...string) *process {
	t.Helper()
	return p.startProgram(t, filepath.Join(bin, "loaner"), args...)
}

func (p project) startProgram(t *testing.T, program string, args ...string) *process {
	t.Helper()
	r := &process{t: t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	r.cmd.Dir, r.cmd.Env, r.cmd.Stdout, r.cmd.Stderr = p.dir, p.env, &r.out, &r.err
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var err error
	r.in, err = r.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, r.cmd.Start())
	go func() {
		defer close(r.exited)
		_ = r.cmd.Wait() // wait checks the code
	}()
	t.Cleanup(r.kill)
	return r
}

// process is a running command, in a process group of its own.
type process struct {
	t        *testing.T
	cmd      *exec.Cmd
	in       io.WriteCloser
	out, err output
	exited   chan struct{}
}

type result struct{ out, err string }

func (r *process) String() string {
	return fmt.Sprintf("%q\nstdout:\n%s\nstderr:\n%s", r.cmd.Args[1:], &r.out, &r.err)
}

func (r *process) hasExited() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

// await waits until the command has printed text, on either stream.
func (r *process) await(text string) {
	r.t.Helper()
	require.True(r.t, r.awaitOrExit(text), "%q was not printed by %s", text, r)
}

// awaitOrExit reports whether the command printed text before it exited.
func (r *process) awaitOrExit(text string) bool {
	printed := func() bool { return strings.Contains(r.out.String()+r.err.String(), text) }
	for deadline := time.Now().Add(patience); !printed() && !r.hasExited() && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return printed()
}

// finish ends the command's input, and waits for it.
func (r *process) finish(code int) result {
	r.t.Helper()
	_ = r.in.Close() // it may have exited
	return r.wait(code)
}

func (r *process) wait(code int) result {
	r.t.Helper()
	select {
	case <-r.exited:
	case <-time.After(patience):
		r.t.Fatalf("timed out: %s", r)
	}
	require.Equal(r.t, code, r.cmd.ProcessState.ExitCode(), "the exit code of %s", r)
	return result{r.out.String(), r.err.String()}
}

// kill ends the command and its children, as a cancelled CI job does.
func (r *process) kill() {
	if !r.hasExited() {
		_ = syscall.Kill(-r.cmd.Process.Pid, syscall.SIGKILL) // it may have exited meanwhile
		<-r.exited
	}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}
