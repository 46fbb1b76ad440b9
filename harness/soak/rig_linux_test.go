package soak

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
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

// goCommand uses the race detector if this test does, which also lets the two share the build cache.
func goCommand(verb string, args ...string) *exec.Cmd {
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	return exec.Command("go", slices.Concat([]string{verb, fmt.Sprint("-race=", race), "-buildvcs=false"}, args)...)
}

func goTool(verb string, args ...string) error {
	if out, err := goCommand(verb, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go %s %s: %w\n%s", verb, args, err, out)
	}
	return nil
}

// rig is a test site, and the environment for processes that run against it.
type rig struct {
	*testsite.Site
	home   string
	before string
	env    []string
	output *os.File // takes the place of a process's log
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
	r.env = slices.Concat(os.Environ(), site.Env(), []string{
		"LOANER_CONFIG=" + policy, "LOANER_HOME=" + r.home, "LOANER_PROVIDER=managed", "LOANER_STORE=", "GORACE=atexit_sleep_ms=0",
	})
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
	return r.loanerExits(t, 0, args...)
}

func (r *rig) loanerExits(t *testing.T, code int, args ...string) string {
	t.Helper()
	require.NoError(t, buildCLI())
	cmd := exec.Command(bin+"/loaner", args...)
	cmd.Env = r.env
	out, err := cmd.CombinedOutput()
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "loaner %s: %v\n%s", args, err, out)
	return string(out)
}

func (r *rig) journals(t *testing.T) []string {
	journals, err := filepath.Glob(filepath.Join(r.home, "journals", "*"))
	require.NoError(t, err)
	return journals
}

// requireRestored checks that the database is as it began, and that no journal file is left.
func (r *rig) requireRestored(t *testing.T, context string) {
	t.Helper()
	require.Equal(t, r.before, r.Dump(), context)
	require.Empty(t, r.journals(t), context)
}
