//go:build unix && apps

package main

import (
	"os"
	"os/exec"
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
	p.write(t, "loaner.yaml", string(policy))
	tests := p.playwright(t, 1, "--workers", "2", "--retries", "1")
	assert.Equal(t, map[string]string{
		"rename": "expected", "read": "expected", "add a note": "flaky", "delete a task without leave": "unexpected",
	}, statuses(tests))
	assert.Regexp(t, "^Error: loaner: refused POST", tests["delete a task without leave"].Results[0].Error.Message)
	assert.Contains(t, string(tests["rename"].Results[0].attachment(t, "loaner-writes").Body), `"Alicia"`)
	assert.Equal(t, before, dump())
}
