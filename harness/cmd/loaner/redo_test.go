//go:build unix

package main

import (
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/testsite"
)

func TestRedoGivesBackWhatAPersonSavedDuringATest(t *testing.T) {
	p, db := databaseProject(t)
	db.Run("CREATE TABLE memos (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO memos VALUES (3, 'old')")
	p.write(t, "loaner.yaml", testsite.Policy+"database: {url: 'file:site.db', private: true, keep: sessions}\n")
	assert.Contains(t, p.run(t, 0, "redo").out, "nothing to give back")
	var save sync.Once
	p.site.Intercept(func(w http.ResponseWriter, r *http.Request, app http.Handler) {
		if r.URL.Path == "/settings/profile" {
			save.Do(func() { db.Run("UPDATE memos SET body = 'saved'") })
		}
		app.ServeHTTP(w, r)
	})
	memo := func() string { return db.Column("SELECT body FROM memos")[0] }

	assert.Regexp(t, "memos id=3; `loaner redo`", p.run(t, 0, "exec", "--account", "qa-alice", "--writes", "database", "--", "rename").err)
	assert.Regexp(t, `memos id=3\n.*--yes`, p.run(t, 0, "redo").out)
	assert.Equal(t, "old", memo())
	assert.Contains(t, p.run(t, 1, "redo", "other").err, "--list")

	db.Run("UPDATE memos SET body = 'later'")
	assert.Contains(t, p.run(t, 4, "redo", "--yes").err, "memos id=3: someone else has changed it since")
	db.Run("UPDATE memos SET body = 'old'")
	p.run(t, 0, "redo", "--yes")
	assert.Equal(t, "saved", memo())
	assert.Equal(t, "Alice Tester", p.displayName(t))
	assert.Contains(t, p.run(t, 0, "redo", "--yes").out, "nothing to give back")
	assert.Contains(t, p.run(t, 0, "status").out, "nothing of Loaner's is installed")
}
