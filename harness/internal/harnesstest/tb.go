// Package harnesstest helps Loaner's own tests: it runs a test that is meant to fail, and plays a person at a browser.
package harnesstest

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Result is how an inner test went.
type Result struct {
	Failed, Skipped bool
	// Output is all that it logged, errors included.
	Output string
}

// Run runs body as a test of its own, with its clean-ups. Its failure does not fail t.
func Run(t *testing.T, body func(testing.TB)) Result {
	t.Helper()
	inner := &recorder{T: t}
	inner.call(func() { body(inner) })
	for len(inner.cleanups) > 0 {
		last := inner.cleanups[len(inner.cleanups)-1]
		inner.cleanups = inner.cleanups[:len(inner.cleanups)-1]
		inner.call(last)
	}
	inner.mu.Lock()
	defer inner.mu.Unlock()
	return Result{inner.failed, inner.skipped, inner.output.String()}
}

type recorder struct {
	*testing.T
	cleanups []func()

	mu              sync.Mutex
	failed, skipped bool
	output          strings.Builder
}

// call runs f on a goroutine that FailNow may end.
func (*recorder) call(f func()) {
	var group sync.WaitGroup
	group.Go(f)
	group.Wait()
}

func (r *recorder) set(flag *bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*flag = true
}

func (r *recorder) get(flag *bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *flag
}

func (r *recorder) Log(args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(&r.output, args...)
}

func (r *recorder) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }
func (r *recorder) Fail()                             { r.set(&r.failed) }
func (r *recorder) Failed() bool                      { return r.get(&r.failed) }
func (r *recorder) Skipped() bool                     { return r.get(&r.skipped) }
func (r *recorder) FailNow()                          { r.Fail(); runtime.Goexit() }
func (r *recorder) SkipNow()                          { r.set(&r.skipped); runtime.Goexit() }
func (r *recorder) Logf(format string, args ...any)   { r.Log(fmt.Sprintf(format, args...)) }
func (r *recorder) Error(args ...any)                 { r.Log(args...); r.Fail() }
func (r *recorder) Errorf(format string, args ...any) { r.Logf(format, args...); r.Fail() }
func (r *recorder) Fatal(args ...any)                 { r.Log(args...); r.FailNow() }
func (r *recorder) Fatalf(format string, args ...any) { r.Logf(format, args...); r.FailNow() }
func (r *recorder) Skip(args ...any)                  { r.Log(args...); r.SkipNow() }
func (r *recorder) Skipf(format string, args ...any)  { r.Logf(format, args...); r.SkipNow() }
