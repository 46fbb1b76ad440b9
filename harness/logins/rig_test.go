package logins

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
)

// victimVariable holds the app's URL in a test binary that a test starts and kills.
const victimVariable = "LOANER_VICTIM"

// TestMain keeps these tests away from the developer's own pairings and settings.
func TestMain(m *testing.M) {
	if os.Getenv(victimVariable) != "" {
		os.Exit(m.Run())
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LOANER_") && name != "LOANER_BROWSER" {
			_ = os.Unsetenv(name)
		}
	}
	home, err := os.MkdirTemp("", "loaner-home-")
	if err != nil {
		panic(err)
	}
	_ = os.Setenv("LOANER_HOME", home)
	_ = os.Unsetenv("CI")
	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

// browser is where a scenario's logins come from.
type browser struct {
	provider provider.Provider
	person   *harnesstest.Person // nil for a managed one
}

// hostRules keep every name that these tests use on this machine.
func hostRules(rules ...string) []string {
	rules = append(rules, "MAP * 127.0.0.1")
	return []string{"--host-resolver-rules=" + strings.Join(rules, ","), "--no-proxy-server"}
}

func paired(t *testing.T, flags ...string) browser {
	person, home := harnesstest.NewPerson(t, flags...), t.TempDir()
	person.Pair(home, "work", "http://127.0.0.1:*", "https://127.0.0.1:*", "http://localhost:*", publicOrigin, secondOrigin)
	return browser{provider.Paired{Home: home}, person}
}

// inBoth runs each scenario in a person's browser and in a managed one. With -short, the managed one gets only
// those that are named, for which it has code of its own.
func inBoth(t *testing.T, scenarios map[string]func(*testing.T, browser), short ...string) {
	for kind, start := range map[string]func(*testing.T) browser{
		"paired":  func(t *testing.T) browser { return paired(t) },
		"managed": func(*testing.T) browser { return browser{provider: provider.Managed{}} },
	} {
		t.Run(kind, func(t *testing.T) {
			b := start(t)
			for name, scenario := range scenarios {
				if !testing.Short() || b.person != nil || slices.Contains(short, name) {
					t.Run(name, func(t *testing.T) { scenario(t, b.in(t)) })
				}
			}
		})
	}
}

func (b browser) in(t *testing.T) browser {
	if b.person != nil {
		b.person = b.person.In(t)
	}
	return b
}

// open borrows the browser, and loads the app's home page.
func (b browser) open(t testing.TB, policy *sandbox.Policy, opts ...harness.Option) *harness.Session {
	t.Helper()
	s := harness.New(t, append(opts, harness.Policy(policy), harness.Provider(b.provider))...)
	_, err := s.Page.Goto("/")
	require.NoError(t, err)
	return s
}

// passes runs body as a test of its own, and returns what it printed.
func passes(t *testing.T, body func(testing.TB)) string {
	t.Helper()
	result := harnesstest.Run(t, body)
	require.False(t, result.Failed, result.Output)
	return result.Output
}

// eval runs the body of an async function in the test's page.
func eval(t testing.TB, s *harness.Session, body string) any {
	t.Helper()
	value, err := s.Page.Evaluate("async () => {" + body + "}")
	require.NoError(t, err, body)
	return value
}
