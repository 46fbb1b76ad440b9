package database_test

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func (s *session) judge(verb, address string, kind gate.Kind) gate.Verdict {
	u, err := url.Parse(address)
	require.NoError(s.t, err)
	return s.Judge(s.t.Context(), &gate.Request{Method: verb, URL: u, Header: http.Header{}, Kind: kind})
}

func (s *session) message() gate.Verdict {
	return s.judge("WS", "ws"+strings.TrimPrefix(s.url, "http")+"/socket", gate.Socket)
}

func TestAMessageDoesNotShortenTheWaitForAnAcceptedWrite(t *testing.T) {
	s := newSite(t, "database: {url: 'file:app.db', private: true}")
	before, test := s.Dump(), s.begin(writes("database"))
	test.judge(http.MethodPost, s.url+"/api/exports", gate.Script).Done(&gate.Response{Status: http.StatusAccepted})
	require.Equal(t, gate.Send, test.message().Action)
	done := s.later(time.Second, "DELETE FROM notes")
	test.restored()
	done()
	require.Equal(t, before, s.Dump())
}

func TestADraftInASharedDatabaseSendsNoMessage(t *testing.T) {
	s := newSite(t, "database: {url: 'file:app.db', owned: {notes: 'owner = {account}'}}")
	test := s.begin(guard.Scope{Level: guard.Draft})
	require.NotEqual(t, gate.Send, test.message().Action)
	_, err := test.end(guard.Outcome{})
	require.NoError(t, err)
}

func TestALoanGoesBackToAMark(t *testing.T) {
	s := newSite(t, private)
	before, test := s.Dump(), s.begin(writes("database"))
	test.send("POST /api/notes", "INSERT INTO notes (id) VALUES (4)")
	setUp := s.Rows()
	mark, err := test.Mark(t.Context())
	require.NoError(t, err)
	test.send("POST /api/notes/1", "DELETE FROM notes")
	_, err = test.RollBack(t.Context(), mark)
	require.NoError(t, err)
	require.Equal(t, setUp, s.Rows())
	test.restored()
	require.Equal(t, before, s.Dump())
}

func TestParallelTestsShareAnAccount(t *testing.T) {
	s, other := newSite(t, "database: {url: 'file:app.db', private: true, parallel: true, settle: 1ms}"), writes("database")
	other.Test = "TestOther"
	before, first, second := s.Dump(), s.begin(writes("database")), s.begin(other)
	first.send("POST /api/notes/1", "UPDATE notes SET body = 'first' WHERE id IN (1, 2)")
	second.send("POST /api/notes/2", "UPDATE notes SET body = 'second' WHERE id IN (2, 3)")
	e, err := first.end(guard.Outcome{})
	require.NoError(t, err)
	require.Contains(t, e.Notices, guard.Deferred)
	require.Equal(t, []string{"one", "second", "second"}, s.bodies())
	second.restored()
	require.Equal(t, before, s.Dump())

	_, err = s.load("database: {url: 'file:app.db', owned: {notes: '1 = 1'}, parallel: true}")
	require.ErrorContains(t, err, "it needs `private: true`")
}

func TestWaitingForAnAccountInAQueueThatMovesIsNoFailure(t *testing.T) {
	s, scope, errs := newSite(t, ""), writes(), make(chan error)
	scope.Wait = 800 * time.Millisecond
	for _, scope.Test = range []string{"TestA", "TestB", "TestC", "TestD"} {
		go func(scope guard.Scope) {
			lease, err := s.box.Lease(t.Context(), []string{"alice"}, scope)
			if err == nil {
				time.Sleep(300 * time.Millisecond)
				lease.Release()
			}
			errs <- err
		}(scope)
	}
	require.NoError(t, errors.Join(<-errs, <-errs, <-errs, <-errs))
}

func TestWhatAnUndoTookIsSealedForSevenDays(t *testing.T) {
	s := newSite(t, private)
	test := s.begin(writes("database"))
	s.Run("UPDATE users SET password = 'a-new-hash' WHERE id = 2")
	require.Regexp(t, "users id=2.*loaner redo", strings.Join(test.restored().Notices, "\n"))
	files, err := filepath.Glob(filepath.Join(os.Getenv("LOANER_HOME"), "redo", "*"))
	require.NoError(t, err)
	stored, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NotContains(t, string(stored), "hash")

	taken, err := s.box.Taken()
	require.NoError(t, err)
	t.Setenv("LOANER_JOURNAL_KEY", "another key, long enough")
	require.ErrorContains(t, s.box.Redo(t.Context(), taken[0]), "another key")
	t.Setenv("LOANER_JOURNAL_KEY", "")
	require.NoError(t, s.box.Redo(t.Context(), taken[0]))
	require.Equal(t, []string{"a-new-hash"}, s.Column("SELECT password FROM users WHERE id = 2"))

	require.NoError(t, os.Chtimes(files[0], time.Time{}, time.Now().AddDate(0, 0, -8)))
	taken, err = s.box.Taken()
	require.NoError(t, err)
	require.Empty(t, taken)
	require.NoFileExists(t, files[0])
}
