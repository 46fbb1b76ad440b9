//go:build unix

package main

import (
	"go/format"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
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

func TestInitKeepsNoTableForWhatAFirstVisitWrites(t *testing.T) {
	p, _ := databaseProject(t)
	var due atomic.Bool
	p.site.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if due.Swap(false) {
			_, err := p.site.DB().Exec("INSERT INTO users VALUES ('guest-' || random(), 0, '', '', 'UTC', 0, '', '')")
			assert.NoError(t, err)
		}
		app.ServeHTTP(w, r)
	})
	args := []string{"init", p.site.URL + "/me", "--account", "qa-alice", "--database", "file:site.db", "--private"}

	due.Store(true)
	p.with("QA_PASSWORD=").run(t, 1, args...)
	assert.NotContains(t, p.read(t, "loaner.yaml"), `- "users"`)
	assert.NotRegexp(t, `(?i)a login (also )?(changes|updates)`, p.read(t, "loaner.yaml"))

	person := harnesstest.NewPerson(t)
	person.LogIn(p.site.URL, "qa-alice")
	person.Pair(p.home, "default", p.site.URL)
	due.Store(true)
	assert.Regexp(t, `keep +sessions: .*\n.*kept table stays.*\n +not kept +users: `, p.run(t, 0, args...).out)

	p.dump = p.site.Dump()
	edit := []string{"exec", "--account", "qa-alice", "--writes", "database", "--", "rename"}
	assert.Regexp(t, `1 row of users; served as before: GET /settings/profile; not watched.*: sessions\n`, p.run(t, 0, edit...).err)
	p.requireRestored(t)

	// A person may still keep it, and is then told.
	p.write(t, "loaner.yaml", strings.Replace(p.read(t, "loaner.yaml"), `- "sessions"`, "- users\n    - sessions", 1))
	said := p.run(t, 4, edit...).err
	assert.Equal(t, "Edited", p.displayName(t))
	assert.Regexp(t, `no watched row was left changed.*database.keep.*; not watched.*: users, sessions\n`, said)
	assert.Contains(t, said, "the write changed no watched row or file, and the application now serves this")
	assert.NotContains(t, said, "nothing to undo")
}

func TestInitKeepsNoTableForWhatAFirstLoginWrites(t *testing.T) {
	p := emptyProject(t).with("QA_PASSWORD=open sesame")
	path := filepath.Join(p.dir, "site.db")
	p.write(t, "site.db", "")
	db := dbtest.Connect(t, "file:"+path)
	db.Run("CREATE TABLE posts (title); CREATE TABLE sessions (token)")
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><body>A public page, with no link")
	})
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><form method=post><input id=u><input id=p type=password><button>Go")
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		_, err := db.Exec("INSERT INTO posts VALUES ('Auto draft'); INSERT INTO sessions VALUES ('1')")
		assert.NoError(t, err)
		http.SetCookie(w, &http.Cookie{Name: "in", Value: "1"})
		http.Redirect(w, r, "/admin", http.StatusSeeOther)
	})
	mux.HandleFunc("GET /admin", func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("in"); err != nil {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, "<!doctype html><body><header><b id=me>qa-alice</b></header>")
	})
	app := httptest.NewServer(mux)
	defer app.Close()
	args := []string{"init", "--account", "qa-alice", "--database", "file:site.db", "--private"}

	assert.Regexp(t, `give init a page that needs the login.*\n.*single sign-on, run .loaner pair`,
		p.run(t, 1, append(args, app.URL)...).err)

	p.run(t, 0, append(args, app.URL+"/admin")...)
	assert.Regexp(t, `keep:.*\n +- "sessions".*\n +# Changed while init looked.*\["posts"\]`, p.read(t, "loaner.yaml"))
	assert.Equal(t, []string{"Auto draft"}, db.Column("SELECT title FROM posts"), "init undoes nothing")
}

func TestRecoverNeverSaysThatNothingIsPendingWithoutHavingLooked(t *testing.T) {
	p := siteProject(t)
	p.write(t, "loaner.yaml", testsite.Policy+"database: {url: '${APP_DATABASE}', private: true}\n")
	for address, want := range map[string]string{
		"": "APP_DATABASE", "redis://127.0.0.1": "must begin with", "postgres://u:p@127.0.0.1:1/d": "cannot connect",
	} {
		p := p.with("APP_DATABASE=" + address)
		for _, args := range [][]string{{"recover"}, {"recover", "db-abc"}} {
			result := p.run(t, 4, args...)
			assert.Contains(t, result.err, want)
			assert.NotRegexp(t, "No rollback|is not pending", result.out+result.err)
		}
		assert.Contains(t, p.run(t, 0, "status").out, want)
	}
}
