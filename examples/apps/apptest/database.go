//go:build apps

package apptest

import (
	"os"
	"sync"
	"testing"

	"github.com/loaner/loaner/harness"
	_ "github.com/loaner/loaner/sandbox/database" // the drivers
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

// InDatabase reports whether the suite runs under its database.yaml, a policy that has a database and no record.
func InDatabase() bool { return os.Getenv("APP_DATABASE") != "" }

// NeedDatabase skips a test whose edit no browser can undo.
func NeedDatabase(t *testing.T) {
	if !InDatabase() {
		t.Skip("only a database can undo this")
	}
}

// Writes lets a test change these records, or with a database, anything.
func Writes(records ...string) harness.Option {
	if InDatabase() {
		return harness.Writes("database")
	}
	return harness.Writes(records...)
}

var loggedIn sync.Once

// dumpDatabase has the browser log in first, since the rows of a login are no test's.
func dumpDatabase(t testing.TB) []string {
	loggedIn.Do(func() { t.(*testing.T).Run("login", func(t *testing.T) { harness.New(t) }) })
	return dbtest.Connect(t, os.Getenv("APP_DATABASE")).Dump()
}
