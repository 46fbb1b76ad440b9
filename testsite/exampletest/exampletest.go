// Package exampletest lets an Example, which has no testing.T, run a test against the test site.
package exampletest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/loaner/loaner/testsite"
)

// The examples of a package share one site, and so one browser and its login.
var sharedSite = sync.OnceValues(func() (*testsite.Site, error) { return testsite.Start(testsite.Options{}) })

// Run runs body as a test that has the test site's policy. It prints the test's errors, and then whether the site's
// data is as it was.
func Run(body func(t testing.TB)) {
	site, err := sharedSite()
	check(err)
	folder, err := os.MkdirTemp("", "loaner-example-")
	check(err)
	defer os.RemoveAll(folder)
	policy := filepath.Join(folder, "loaner.yaml")
	check(os.WriteFile(policy, []byte(testsite.Policy), 0o600))
	for _, pair := range append(site.Env(), "LOANER_CONFIG="+policy, "LOANER_PROVIDER=managed") {
		name, value, _ := strings.Cut(pair, "=")
		if old, set := os.LookupEnv(name); set {
			defer os.Setenv(name, old)
		} else {
			defer os.Unsetenv(name)
		}
		check(os.Setenv(name, value))
	}

	before, t := site.Dump(), &test{origin: site.URL}
	untilExit(func() { body(t) })
	for _, cleanup := range slices.Backward(t.cleanups) {
		untilExit(cleanup)
	}
	if site.Dump() == before {
		fmt.Println("After the test, the database is as it was.")
	} else {
		fmt.Println("After the test, the database has changed.")
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// untilExit runs f on a goroutine that FailNow may end.
func untilExit(f func()) {
	var group sync.WaitGroup
	group.Go(f)
	group.Wait()
}

// test has the methods that Loaner and testify call.
type test struct {
	testing.TB
	origin   string // left out of what is printed, since its port changes
	cleanups []func()
	failed   bool
}

func (*test) Name() string         { return "Example" }
func (*test) Helper()              {}
func (*test) Logf(string, ...any)  {}
func (*test) Skipped() bool        { return false }
func (t *test) Failed() bool       { return t.failed }
func (t *test) Cleanup(end func()) { t.cleanups = append(t.cleanups, end) }

func (*test) Context() context.Context { return context.Background() }

func (t *test) Errorf(format string, args ...any) {
	t.failed = true
	fmt.Println("FAIL:", strings.ReplaceAll(fmt.Sprintf(format, args...), t.origin, ""))
}

func (t *test) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	t.FailNow()
}

func (t *test) FailNow() {
	t.failed = true
	runtime.Goexit()
}
