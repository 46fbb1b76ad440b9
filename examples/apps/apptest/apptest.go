//go:build apps

// Package apptest judges a rollback by the application's own dump of its data.
// A suite of your own needs nothing like it: it is how these examples check Loaner.
package apptest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"
)

// App is the name of an application's script in examples/apps.
type App string

// Dump returns the application's data, a row on each line. With a database, that is its schema and all its tables.
func (a App) Dump(t testing.TB) []string {
	t.Helper()
	if InDatabase() {
		return dumpDatabase(t)
	}
	require.NotEmpty(t, os.Getenv("APP_DIR"), "start this suite with examples/apps/run")
	out, err := exec.Command(filepath.Join("..", "apps", string(a)+".sh"), "dump", os.Getenv("APP_DIR")).Output()
	require.NoError(t, err)
	return strings.Split(string(out), "\n")
}

// Restores checks that edit changes the data, and that the rollback changes it
// back. stays holds the beginnings of rows that no browser can take back.
func (a App) Restores(t *testing.T, edit func(t testing.TB), stays ...string) {
	t.Helper()
	dump := func() []string {
		return slices.DeleteFunc(a.Dump(t), func(row string) bool {
			return slices.ContainsFunc(stays, func(start string) bool { return strings.HasPrefix(row, start) })
		})
	}
	before := dump()
	t.Cleanup(func() { require.Empty(t, cmp.Diff(before, dump()), "the data is not as it was") })
	edit(t)
	require.NotEqual(t, before, dump(), "the edit changed nothing")
}

// Refuses checks that edit fails with these words, and changes nothing. With a database, the edit is undone instead.
func (a App) Refuses(t *testing.T, words string, edit func(t testing.TB)) {
	t.Helper()
	if InDatabase() {
		a.Restores(t, edit)
		return
	}
	before := a.Dump(t)
	require.Contains(t, Failure(t, edit), words)
	require.Empty(t, cmp.Diff(before, a.Dump(t)), "the data has changed")
}

// Failure runs a test that is meant to fail, with its clean-ups, and returns its errors.
func Failure(t *testing.T, test func(t testing.TB)) string {
	inner := &failing{T: t}
	var running sync.WaitGroup
	running.Go(func() { test(inner) })
	running.Wait()
	for _, cleanup := range slices.Backward(inner.cleanups) {
		running.Go(cleanup)
		running.Wait()
	}
	return inner.errors.String()
}

type failing struct {
	*testing.T
	cleanups []func()
	errors   strings.Builder
}

func (f *failing) Cleanup(cleanup func())            { f.cleanups = append(f.cleanups, cleanup) }
func (f *failing) Errorf(format string, args ...any) { fmt.Fprintf(&f.errors, format+"\n", args...) }
func (f *failing) Fatalf(format string, args ...any) { f.Errorf(format, args...); f.FailNow() }
func (f *failing) Failed() bool                      { return f.errors.Len() > 0 }
func (f *failing) FailNow()                          { runtime.Goexit() }
