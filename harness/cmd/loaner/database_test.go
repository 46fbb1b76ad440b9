//go:build unix

package main

import (
	"go/format"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/internal/harnesstest"
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/testsite"
)

// databaseProject has the test site on a file, and no policy yet.
func databaseProject(t *testing.T) (project, *dbtest.DB) {
	p := emptyProject(t)
	path := filepath.Join(p.dir, "site.db")
	site, err := testsite.Start(testsite.Options{Database: path})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, site.Close()) })
	p.site, p.dump = site, site.Dump()
	return p.with(site.Env()...), dbtest.Connect(t, "file:"+path)
}

func TestAKilledRunIsUndoneFromTheDatabaseAlone(t *testing.T) {
	p, db := databaseProject(t)
	schema := db.Schema()
	p.write(t, "loaner.yaml", testsite.Policy+"database: {url: 'file:site.db', private: true, keep: sessions}\n")
	run := p.start(t, "exec", "--account", "qa-alice", "--writes", "database", "--", "rename")
	run.await("Profile updated")
	assert.Regexp(t, `site.db +installed: 20 triggers.*\n.*running as qa-alice`, p.run(t, 0, "status").out)
	run.kill()

	p = p.with("LOANER_HOME="+t.TempDir(), "LOANER_BROWSER=/no/browser")
	assert.Regexp(t, `updated users name=qa-alice\n +display_name: was "Alice Tester".*"Edited"`, p.run(t, 0, "recover", "--preview").out)
	assert.Regexp(t, `ok +database +.*site.db has 6 tables; installed: 20 triggers`, p.run(t, 1, "doctor").out)
	assert.Equal(t, "Edited", p.displayName(t))
	assert.Contains(t, p.run(t, 0, "recover").out, "Restored")
	p.requireRestored(t)
	assert.Equal(t, schema, db.Schema())
	assert.Contains(t, p.run(t, 0, "status").out, "nothing of Loaner's is installed")
	assert.Regexp(t, `(?s)updated</b> users name=qa-alice.*Alice Tester.*Edited`, p.run(t, 0, "report", "-o", "-").out)
}

func TestInitWithADatabase(t *testing.T) {
	p, db := databaseProject(t)
	person := harnesstest.NewPerson(t)
	person.LogIn(p.site.URL, "qa-alice")
	person.Pair(p.home, "default", p.site.URL)
	db.Run("CREATE TABLE schema_migrations (v); CREATE TABLE training_sessions (v); CREATE VIRTUAL TABLE search USING fts5(v)")
	before, args := db.Dump(), []string{"init", p.site.URL + "/customers", "--account", "qa-alice", "--database", "file:site.db"}
	assert.Contains(t, p.run(t, 2, args...).err, "--private")

	p.run(t, 0, append(args, "--private")...)
	assert.Regexp(t, `private: true.*\n  keep:.*\n +- "schema_migrations".*\n +- "search".*\n +- "sessions".*\n\n`, p.read(t, "loaner.yaml"))
	assert.Equal(t, before, db.Dump())
	assert.Regexp(t, `ok +database`, p.run(t, 0, "doctor").out)
	test := p.read(t, "loaner_test.go")
	formatted, err := format.Source([]byte(test))
	require.NoError(t, err)
	assert.Equal(t, string(formatted), test)
	assert.Contains(t, test, `_ "github.com/loaner/loaner/sandbox/database"`)
}
