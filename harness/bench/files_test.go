//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
)

// TestDatabaseWithFilesAndAsking times what a folder of 1,000 files and asking the application add to a writing test.
// Loaner does not ask a URL that is called a stream, so that side has only its rows put back.
func TestDatabaseWithFilesAndAsking(t *testing.T) {
	r, folder := newRivals(t), t.TempDir()
	for i := range 1000 {
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i)), []byte(fmt.Sprint(i)), 0o600))
	}
	asked, unasked := newNotebook(t, dbtest.SQLite, "/note", 100, 100), newNotebook(t, dbtest.SQLite, "/stream", 100, 100)
	r.serve(asked, unasked)
	asked.reseed()
	unasked.reseed()
	const lines = "database: {url: %q, private: true}\nfiles: [%s]"
	compare(t, "a writing test with a folder and the application asked, against its rows alone", 3,
		asked.undoneBy(t, "database", fmt.Sprintf(lines, asked.URL, fmt.Sprintf("%q", folder))),
		unasked.undoneBy(t, "database", fmt.Sprintf(lines, unasked.URL, "")))
}
