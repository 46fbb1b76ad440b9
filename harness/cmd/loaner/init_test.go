//go:build unix

package main

import (
	"go/format"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInit(t *testing.T) {
	p, _ := pairedProject(t)
	start := p.site.URL + "/customers"
	assert.Contains(t, p.run(t, 1, "init", start, "--account", "qa-alice").err, "exists already")

	p = p.elsewhere(t)
	assert.Contains(t, p.with("LOANER_PROVIDER=managed").run(t, 1, "init", start, "--account", "qa-alice").err, "Run `loaner pair "+p.site.URL+"` first")
	assert.Contains(t, p.run(t, 1, "init", start, "--account", "qa-bob").err, `shows that "qa-bob" is logged in`)
	assert.NoFileExists(t, filepath.Join(p.dir, "loaner.yaml"))

	r := p.run(t, 0, "init", start, "--account", "qa-alice")
	assert.Regexp(t, `identity +#whoami on /customers reads "qa-alice"\n +login page +/login\n +drop +POST /telemetry\n`, r.out)
	assert.Empty(t, p.site.Requests(), "init only reads")
	assert.Regexp(t, `ok +identity +qa-alice\n`, p.run(t, 0, "doctor").out)

	test := p.read(t, "loaner_test.go")
	formatted, err := format.Source([]byte(test))
	require.NoError(t, err)
	assert.Equal(t, string(formatted), test)
	assert.Contains(t, test, `Goto("/customers")`)
}
