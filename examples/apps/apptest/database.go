//go:build apps

package apptest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
	_ "github.com/loaner/loaner/sandbox/database" // the drivers
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

// InDatabase reports whether the suite runs under a policy that has a database and no record.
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
	return append(dbtest.Connect(t, os.Getenv("APP_DATABASE")).Dump(), dumpFiles(t)...)
}

// WithoutFolders returns the beginnings of the rows that stay unless the policy has the application's folders.
func WithoutFolders(stays ...string) []string {
	if InDatabase() {
		return nil
	}
	return stays
}

// dumpFiles lists the mode and the content of all in the applications' folders of uploads.
func dumpFiles(t testing.TB) (rows []string) {
	for _, folder := range []string{"media", "data/gitea-repositories", "pb_data/storage", "pb_migrations"} {
		err := filepath.Walk(filepath.Join(os.Getenv("APP_DIR"), folder), func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				content, _ := os.ReadFile(path) // a folder has none
				rows = append(rows, fmt.Sprintf("file %s %s %x", path, info.Mode(), sha256.Sum256(content)))
			}
			return err
		})
		require.True(t, err == nil || errors.Is(err, fs.ErrNotExist), err)
	}
	return rows
}
