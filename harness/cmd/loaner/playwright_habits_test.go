//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/testsite"
)

const privateDatabase = "database: {url: 'file:site.db', private: true, keep: sessions, settle: 50ms}\n"

// habitsProject has the suite in testdata/playwright/habits, which imports runner.
func habitsProject(t *testing.T, runner string) project {
	p, _ := databaseProject(t)
	harnesstest.InstallPlaywrightTest(t, p.dir)
	files, err := filepath.Glob("testdata/playwright/habits/*")
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		p.write(t, filepath.Base(file), strings.ReplaceAll(string(text), "loaner-playwright", runner))
	}
	p.write(t, "loaner.yaml", testsite.Policy+privateDatabase+"any_account: true\n")
	addWaysIn(t, p.site)
	browser, err := provider.FindBrowser()
	require.NoError(t, err)
	return p.with("FORCE_COLOR=0", "CHROMIUM="+browser)
}

func TestHabitsPassInPlainPlaywright(t *testing.T) {
	p := habitsProject(t, "@playwright/test")
	p.playwright(t, 0)
	assert.NotEqual(t, p.dump, p.site.Dump())
}

func TestHabitsPassWithLoaner(t *testing.T) {
	p := habitsProject(t, "loaner-playwright").with("UNDONE=1")
	p.playwright(t, 0)
	p.requireRestored(t)
	assert.Contains(t, p.run(t, 0, "recover").out, "othing")

	p.write(t, "loaner.yaml", testsite.Policy+privateDatabase)
	const title = "logs in as a user that it has seeded, writes, and logs out"
	unlisted := p.playwright(t, 1, "--grep", title)[title].Results[0]
	assert.Regexp(t, `logged in as "carol".*any_account: true`, unlisted.Error.Message)
	p.requireRestored(t)
}
