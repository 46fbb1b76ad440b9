package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The undo itself is tested in sandbox/database, which this package's tests must not import.
func TestADatabaseWithoutItsDriversNamesTheImport(t *testing.T) {
	t.Setenv("APP_URL", "http://127.0.0.1:1")
	_, err := load(t, basePolicy+"database: {url: 'file:app.db', private: true}")
	require.ErrorContains(t, err, `import _ "github.com/loaner/loaner/sandbox/database"`)
}
