//go:build unix && apps

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestPlaywrightTestOnNextjs runs against the application that examples/apps/run has started.
func TestPlaywrightTestOnNextjs(t *testing.T) {
	require.Equal(t, "nextjs", os.Getenv("APP"), "start this test with `examples/apps/run nextjs`")
	dump := func() string {
		rows, err := exec.Command("../../../examples/apps/nextjs.sh", "dump", os.Getenv("APP_DIR")).Output()
		require.NoError(t, err)
		return string(rows)
	}
	policy, err := os.ReadFile("../../../examples/nextjs/loaner.yaml")
	require.NoError(t, err)
	before := dump()

	p := withPlaywrightTest(t, emptyProject(t), "nextjs.spec.js")
	fourTests := func(t *testing.T, p project, renamed string) {
		tests := p.playwright(t, 1, "--workers", "2", "--retries", "1")
		assert.Equal(t, map[string]string{
			"rename": "expected", "read": "expected", "add a note": "flaky", "delete a task without leave": "unexpected",
		}, statuses(tests))
		assert.Regexp(t, "^Error: loaner: refused POST", tests["delete a task without leave"].Results[0].Error.Message)
		assert.Contains(t, string(tests["rename"].Results[0].attachment(t, "loaner-writes").Body), renamed)
		assert.Equal(t, before, dump())
	}

	t.Run("with records", func(t *testing.T) {
		p.write(t, "loaner.yaml", string(policy))
		fourTests(t, p.with("DATABASE_URL="), `"Alice" → "Alicia"`)
	})
	t.Run("with a database and no record", func(t *testing.T) {
		login, _, _ := strings.Cut(string(policy), "\nrecords:")
		p.write(t, "loaner.yaml", login+"\ndatabase: {url: '${DATABASE_URL}', private: true, keep: sessions}\n")
		fourTests(t, p.with("DATABASE_URL=file:"+filepath.Join(os.Getenv("APP_DIR"), "app.db")),
			"updated users id=1: restored\n  display_name: \"Alice\" → \"Alicia\"\n")
	})
}
