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

	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox"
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

// The page /bio loads and saves by server actions that look alike.
func TestInitOnNextjs(t *testing.T) {
	url, file := os.Getenv("APP_URL"), filepath.Join(os.Getenv("APP_DIR"), "app.db")
	bio := func() string {
		rows, err := exec.Command("sqlite3", "-cmd", ".timeout 5000", file, "select bio from users order by id").Output()
		require.NoError(t, err)
		return string(rows)
	}
	before, p := bio(), emptyProject(t)
	assert.Regexp(t, `pass +POST /bio takes=string 0=bio `, p.run(t, 0, "init", url+"/bio", "--account", "qa-alice").out)
	written := p.read(t, "loaner.yaml")
	assert.Contains(t, written, "drop: []")

	// store types a word that the page's own load sends too. It returns what the database held just after.
	store := func(policyText string, opts ...harness.Option) (result harnesstest.Result, loaded bool, stored string) {
		p.write(t, "loaner.yaml", policyText+"\ndatabase: {url: 'file:"+file+"', private: true, keep: sessions}\n")
		policy, err := sandbox.LoadPolicy(filepath.Join(p.dir, "loaner.yaml"))
		require.NoError(t, err)
		result = harnesstest.Run(t, func(t testing.TB) {
			page := harness.New(t, append(opts, harness.Policy(policy))...).Page
			_, err := page.Goto("/bio")
			require.NoError(t, err)
			loaded = page.GetByLabel("Bio").Fill("bio") == nil
			_, _ = page.GetByText("Store").Click(), page.GetByText("Stored").WaitFor() // a refusal cuts these short
			stored = bio()
		})
		assert.Equal(t, before, bio())
		return result, loaded, stored
	}
	result, loaded, stored := store(written)
	assert.True(t, loaded, "a read-only test has a working page")
	assert.Contains(t, result.Output, "the test is read-only")
	assert.Equal(t, before, stored)

	result, _, stored = store(written, harness.Writes("database"))
	assert.False(t, result.Failed, result.Output)
	assert.Regexp(t, "^bio\n", stored)
}
