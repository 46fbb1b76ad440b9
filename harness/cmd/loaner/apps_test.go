//go:build unix && apps

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

// TestApp takes a new user's steps against the application that examples/apps/run has started:
// init, learn, and a suite that passes with what was learned.
func TestApp(t *testing.T) {
	name := os.Getenv("APP")
	app, known := map[string]struct {
		start string
		edits int
	}{"django": {"/admin/", 3}, "gitea": {"/", 2}}[name]
	require.True(t, known, "start this test with examples/apps/run")
	// Django's form has no room for microseconds, and Gitea keeps a redirect after a rename.
	stays := regexp.MustCompile(`(?m)\.\d{6}|^'repo-redirect'.*\n`)
	dump := func() string {
		rows, err := exec.Command("../../../examples/apps/"+name+".sh", "dump", os.Getenv("APP_DIR")).Output()
		require.NoError(t, err)
		return stays.ReplaceAllString(string(rows), "")
	}
	before := dump()

	p := emptyProject(t)
	p.run(t, 0, "init", os.Getenv("APP_URL")+app.start, "--account", "qa-alice")
	edits, err := os.ReadFile("testdata/" + name + "/edits_test.go")
	require.NoError(t, err)
	p.write(t, "edits_test.go", string(edits))
	p.startProgram(t, "go", "mod", "init", "e2e").finish(0)
	p.startProgram(t, "go", "work", "init", ".", absolute(t, "../../..")).finish(0)

	learned := p.run(t, 0, "learn", "--write", "--", "go", "test").out
	assert.Contains(t, learned, "it can be undone as it is")
	assert.NotContains(t, learned, "it needs a watch")
	require.Equal(t, before, dump(), "learning sends nothing")

	assert.Contains(t, p.startProgram(t, "go", "test", "-v").finish(0).out, "--- PASS: TestStartPage")
	assert.Equal(t, before, dump())
	run, err := sandbox.ReadEvidence(p.home, "")
	require.NoError(t, err)
	accepted := 0
	for _, e := range run {
		for _, write := range e.Writes {
			if write.Sent && write.Status/100 == 3 && write.Recovery == sandbox.RecoveryRestored {
				accepted++
			}
		}
	}
	assert.Equal(t, app.edits, accepted, "edits that the application saved, and that were undone")
	_, records, _ := strings.Cut(p.read(t, "loaner.yaml"), "\nrecords:")
	t.Logf("records:%s", records)
}
