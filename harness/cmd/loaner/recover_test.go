//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/testsite"
)

const nothingPending = "No rollback is pending.\n"

// crash leaves an edit in the database, and returns the id of its journal.
func crash(t *testing.T, p project) string {
	t.Helper()
	startRename(t, p, "rename").kill()
	list := p.run(t, 0, "recover", "--list").out
	require.Contains(t, list, "exec rename")
	return strings.Fields(list)[0]
}

func TestRecoverWithNothingToDo(t *testing.T) {
	p := emptyProject(t).with("LOANER_BROWSER=no-such-browser")
	assert.Equal(t, result{out: nothingPending}, p.run(t, 0, "recover"))
	assert.Contains(t, p.run(t, 1, "recover", "--discard", "../other").err, "is not pending")
}

func TestRecoverInAManagedBrowser(t *testing.T) {
	p := siteProject(t)
	startRename(t, p, "rename").finish(0)
	id := crash(t, p)
	assert.Equal(t, "Edited", p.displayName(t))
	assert.Contains(t, p.run(t, 0, "status").out, id)
	assert.Contains(t, p.run(t, 0, "report").out, id)
	assert.Contains(t, p.read(t, "loaner-report.html"), "loaner recover "+id)
	assert.NotContains(t, p.read(t, "loaner-report.html"), "Every write was undone")
	assert.Contains(t, p.run(t, 0, "recover").out, "Restored the data of exec rename as qa-alice")
	p.requireRestored(t)
	assert.Equal(t, nothingPending, p.run(t, 0, "recover").out)
}

func TestRecover(t *testing.T) {
	p, person := pairedProject(t)

	t.Run("a running command's journal is left alone", func(t *testing.T) {
		running := startRename(t, p, "rename")
		assert.Equal(t, nothingPending, p.run(t, 0, "recover").out)
		assert.Equal(t, "Edited", p.displayName(t))
		status := p.run(t, 0, "status").out
		assert.Regexp(t, `default +connected`, status)
		assert.Regexp(t, `Running tests\n +exec rename +qa-alice +controlled.write +in default\n`, status)
		assert.Regexp(t, `qa-alice .* writing +exec rename +process \d+`, status)
		running.finish(0)
		p.requireRestored(t)
	})

	t.Run("only the right application and login finish a journal", func(t *testing.T) {
		id := crash(t, p)
		assert.Contains(t, p.elsewhere(t).run(t, 0, "recover", "--preview").out, `display_name: was "Alice Tester", and the test sent "Edited"`)
		assert.Contains(t, p.run(t, 0, "status").out, id)
		assert.Regexp(t, `FAIL journals .*exec rename\s+Fix: Run .loaner recover.`, p.run(t, 1, "doctor").out)

		other, err := testsite.Start(testsite.Options{})
		require.NoError(t, err)
		defer other.Close()
		assert.Contains(t, p.with("APP_URL="+other.URL).run(t, 0, "recover").out, "is for "+p.site.URL)
		assert.Contains(t, p.with("APP_URL="+other.URL).run(t, 4, "recover", id).err, "is for "+p.site.URL)
		assert.Empty(t, other.Requests())

		_, err = p.site.DB().Exec("DELETE FROM sessions")
		require.NoError(t, err)
		assert.Contains(t, p.run(t, 4, "recover").err, "log in to "+p.site.URL)
		assert.Equal(t, "Edited", p.displayName(t))

		person.LogIn(p.site.URL, "qa-alice")
		p.run(t, 0, "recover", id)
		p.requireRestored(t)
	})

	t.Run("kept data is in the report until it is discarded", func(t *testing.T) {
		assert.Contains(t, startRename(t, p, "--keep", "rename", "-exit", "1").finish(4).err, "kept for inspection")
		id := strings.Fields(p.run(t, 0, "recover", "--list").out)[0]
		assert.Contains(t, p.run(t, 0, "report").out, "exec rename left data that was not restored")
		assert.Contains(t, p.read(t, "loaner-report.html"), "loaner recover "+id)

		assert.Contains(t, p.run(t, 0, "recover", "--discard", id).out, `was "Alice Tester"`)
		assert.Equal(t, nothingPending, p.run(t, 0, "recover").out)
		assert.Equal(t, "Edited", p.displayName(t))
	})
}
