package guard_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func crashed(t *testing.T) (*site, object) {
	s := newSite(t, customerPolicy)
	c := s.resource("/c/1", customer)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"dirty"}`))
	require.Empty(t, s.pending(), "a live journal is not pending")
	r.Crash()
	return s, c
}

func TestRecoverChecksAppAndIdentity(t *testing.T) {
	s, c := crashed(t)
	journal := s.pending()[0]
	require.Equal(t, []sandbox.Change{{Field: "note", Old: "old", New: "dirty"}}, journal.Writes[0].Changes)
	_, err := s.sandbox.Recover(t.Context(), journal.ID, &browser{user: "bob"})
	require.ErrorContains(t, err, `"bob"`)
	other, err := guard.New(&sandbox.Policy{BaseURL: s.url + "/other", Identity: sandbox.Probe{CSS: "b"}, Accounts: []sandbox.Account{{Name: "alice"}}})
	require.NoError(t, err)
	_, err = other.Recover(t.Context(), journal.ID, &browser{user: "alice"})
	require.ErrorContains(t, err, "that application's policy")
	require.Equal(t, "dirty", c["note"])

	e, err := s.sandbox.Recover(t.Context(), journal.ID, &browser{user: "alice"})
	require.NoError(t, err)
	require.Equal(t, []any{sandbox.RecoveryRestored, "old"}, []any{e.Recovery.State, c["note"]})
	_, err = s.sandbox.Recover(t.Context(), journal.ID, &browser{user: "alice"})
	require.ErrorContains(t, err, "no such journal")
}

func TestDiscard(t *testing.T) {
	s, c := crashed(t)
	require.NoError(t, guard.WithoutPolicy().Discard(t.Context(), s.pending()[0].ID))
	require.Empty(t, s.pending())
	require.Equal(t, "dirty", c["note"])
}

func TestOneOfSeveralReadersRecoversBeforeAnyStarts(t *testing.T) {
	s, c := crashed(t)
	var readers sync.WaitGroup
	for i := range 6 {
		readers.Go(func() {
			r, err := s.tryBegin("alice", guard.Scope{Test: "Reader" + strings.Repeat("x", i)})
			if assert.NoError(t, err) {
				s.meanwhile(func() { assert.Equal(t, "old", c["note"]) })
				_, _ = r.end()
			}
		})
	}
	readers.Wait()
	require.Len(t, s.writes(), 2)
}

func TestPoolTakesTheAccountWithAJournalFirst(t *testing.T) {
	s, _ := crashed(t)
	lease, err := s.sandbox.Lease(t.Context(), []string{"bob", "alice"}, writes())
	require.NoError(t, err)
	defer lease.Release()
	require.Equal(t, "alice", lease.Account)
}

func TestDeadRunKeepsOtherAccountsOffItsObjects(t *testing.T) {
	s, c := crashed(t)
	bob, err := s.tryBegin("bob", writes("customer"))
	require.NoError(t, err)
	v := bob.json("PATCH", "/c/1", `{"note":"bob"}`)
	require.Equal(t, gate.Park, v.Action)
	waited := make(chan error)
	go func() { waited <- v.Wait(context.Background()) }()
	_, _ = s.begin(guard.Scope{}).end()
	require.NoError(t, <-waited)
	bob.sent(bob.json("PATCH", "/c/1", `{"note":"bob"}`))
	bob.restored()
	require.Equal(t, "old", c["note"])
}

func TestWritersTakeTurnsAtAnObject(t *testing.T) {
	s := newSite(t, customerPolicy+"  mine: {match: PATCH /account/profile}\n  note: {match: POST /notes}")
	s.resource("/c/1", customer)
	s.resource("/account/profile", `{"a":1,"b":1}`)
	s.collection("/notes")
	scope := writes("customer", "mine", "note")
	alice := s.begin(scope)
	scope.Wait = 50 * time.Millisecond
	bob, err := s.tryBegin("bob", scope)
	require.NoError(t, err)
	for r, key := range map[*run]string{alice: "a", bob: "b"} {
		r.sent(r.json("PATCH", "/account/profile", `{"`+key+`":2}`))
		r.sent(r.json("POST", "/notes", `{"by":"`+key+`"}`))
	}
	alice.sent(alice.json("PATCH", "/c/1", `{"note":"alice"}`))
	v := bob.json("PUT", "/c/1/", `{"note":"bob"}`)
	require.Equal(t, gate.Park, v.Action)
	require.ErrorContains(t, v.Wait(t.Context()), "TestOfalice")
	scope.Test = "Second"
	_, err = s.tryBegin("alice", scope)
	require.ErrorContains(t, err, "TestOfalice")
	leases, err := s.sandbox.Leases(t.Context())
	require.NoError(t, err)
	require.Equal(t, "alice", leases[0].Account)
	alice.restored()
	_, err = bob.end()
	require.ErrorContains(t, err, "not free")
}

func TestPassingFailureStaysPendingAndSparesIndependentWrites(t *testing.T) {
	s := newSite(t, customerPolicy)
	first, second := s.resource("/c/1", customer), s.resource("/c/2", customer)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"x"}`))
	r.sent(r.json("PATCH", "/c/2", `{"note":"x"}`))
	r.sent(r.json("PATCH", "/c/2", `{"note":"y"}`))
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		down := r.Method == http.MethodPatch && r.URL.Path == "/c/2"
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	}
	e, err := r.end()
	require.ErrorContains(t, err, "loaner recover")
	require.Equal(t, []any{sandbox.RecoveryPending, "old", "y"}, []any{e.Recovery.State, first["note"], second["note"]})
	_, err = s.tryBegin("alice", guard.Scope{})
	require.ErrorContains(t, err, "503")

	s.meanwhile(func() { s.before, first["note"] = nil, "x" }) // a finished write is not undone again
	s.begin(guard.Scope{})
	require.Equal(t, []any{"x", "old"}, []any{first["note"], second["note"]})
}

func TestNothingIsUndoneAsSomeoneElse(t *testing.T) {
	s := newSite(t, customerPolicy)
	s.resource("/c/1", customer)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"x"}`))
	r.browser.user = "rita"
	e, err := r.end()
	require.ErrorContains(t, err, `note was "old"`)
	require.Equal(t, gate.StopIdentity, e.Stops[0].Kind)
	require.Len(t, s.pending(), 1)
	require.Len(t, s.writes(), 1)
}

func TestConflictInARecoveryFailsOneTestOnly(t *testing.T) {
	s, c := crashed(t)
	c["note"] = "hers"
	_, err := s.tryBegin("alice", guard.Scope{})
	require.ErrorContains(t, err, `note was "old", now "hers"`)
	s.begin(guard.Scope{})
}

func TestWriteWithNoAnswer(t *testing.T) {
	start := func(t *testing.T, path string) (*site, *run, *gate.Request, gate.Verdict) {
		s := newSite(t, customerPolicy+"  note: {match: POST /notes}")
		c, notes := s.resource("/c/1", customer), s.collection("/notes", `{"note":"x"}`)
		r := s.begin(writes("customer", "note"))
		req := r.request(map[string]string{"/c/1": "PATCH", "/notes": "POST"}[path], path, "application/json", `{"note":"x"}`)
		before := text(c) + text(notes)
		t.Cleanup(func() { require.Equal(t, before, text(c)+text(notes)) })
		return s, r, req, r.Judge(t.Context(), req)
	}
	for _, path := range []string{"/c/1", "/notes"} {
		t.Run("killed before it left "+path, func(t *testing.T) {
			s, r, _, _ := start(t, path)
			r.Crash()
			s.begin(guard.Scope{})
			require.Empty(t, s.writes())
		})
		t.Run("killed after it arrived "+path, func(t *testing.T) {
			s, r, req, _ := start(t, path)
			r.forward(req)
			r.Crash()
			s.begin(guard.Scope{})
		})
		t.Run("lands during the rollback "+path, func(t *testing.T) {
			s, r, req, v := start(t, path)
			v.Done(nil)
			s.clock.waiting = sync.OnceFunc(func() { r.forward(req) })
			r.restored()
		})
		t.Run("lands after the test "+path, func(t *testing.T) {
			s, r, req, v := start(t, path)
			v.Done(nil)
			_, err := r.end()
			require.ErrorContains(t, err, "may still")
			r.forward(req)
			s.begin(guard.Scope{})
		})
	}
}

func TestKeepOnFailure(t *testing.T) {
	s := newSite(t, customerPolicy)
	c := s.resource("/c/1", customer)
	scope := writes("customer")
	scope.KeepOnFailure = true
	r := s.begin(scope)
	r.sent(r.json("PATCH", "/c/1", `{"note":"x"}`))
	_, err := r.End(t.Context(), guard.Outcome{Failed: true})
	r.lease.Release()
	require.ErrorContains(t, err, "kept for inspection")

	r = s.begin(scope)
	require.Contains(t, r.json("PATCH", "/c/1", `{"note":"y"}`).Reason, "loaner recover")
	_, _ = r.end()
	require.Equal(t, "x", c["note"])
	require.True(t, s.pending()[0].Kept)
	_, err = s.sandbox.Recover(t.Context(), s.pending()[0].ID, r.browser)
	require.NoError(t, err)
	require.Equal(t, "old", c["note"])
}

func TestNoJournalNoWrite(t *testing.T) {
	s := newSite(t, customerPolicy)
	s.resource("/c/1", customer)
	s.resource("/c/2", customer)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"x"}`))
	r.CloseJournal()
	require.Contains(t, r.json("PATCH", "/c/2", `{"note":"x"}`).Reason, "no snapshot, no write")
	require.Len(t, s.writes(), 1)
}

func TestVersion1Journal(t *testing.T) {
	s := newSite(t, "")
	p, c, notes, tags := s.profileForm(), s.resource("/c/1", `{"note":"new"}`), s.collection("/notes", `{"text":"mine"}`), s.tagPages()
	p.Name, tags["2"] = "Edited", "eco"
	fixture, err := os.ReadFile(filepath.Join("testdata", "journal-v1.jsonl"))
	require.NoError(t, err)
	require.NoError(t, s.sandbox.Plant(t.Context(), "alice", strings.Split(strings.TrimSpace(strings.ReplaceAll(string(fixture), "http://app.test", s.url)), "\n")))
	s.begin(guard.Scope{})
	require.Equal(t, []any{"Alice", "old", 0, 1}, []any{p.Name, c["note"], len(notes), len(tags)})
}

// The release 01bbe78 wrote this journal of a form, a document with a secret, a create and a rule.
func TestVersion2Journal(t *testing.T) {
	t.Setenv("LOANER_JOURNAL_KEY", "the key of the fixture")
	s := newSite(t, "")
	p, notes := s.profileForm(), s.collection("/notes", `{"text":"mine"}`)
	c, flag := s.resource("/c/1", `{"note":"new","api_token":"new-secret"}`), s.resource("/c/2", `{"on":true}`)
	killed := &run{site: s, browser: &browser{user: "alice"}, header: http.Header{}}
	killed.forward(killed.request("POST", "/profile", "application/x-www-form-urlencoded", filled("name", "Edited")))
	require.Equal(t, "Edited", p.Name)
	fixture, err := os.ReadFile(filepath.Join("testdata", "journal-v2.jsonl"))
	require.NoError(t, err)
	entries := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(fixture), "http://app.test", s.url)), "\n")
	require.NoError(t, s.sandbox.Plant(t.Context(), "alice", entries))
	s.begin(guard.Scope{})
	require.Equal(t, []any{"Alice", "old", "old-secret", 0, false}, []any{p.Name, c["note"], c["api_token"], len(notes), flag["on"]})
}

func TestTestThatRenamesItsOwnAccountIsStillThatAccount(t *testing.T) {
	s := newSite(t, customerPolicy)
	user, other := s.resource("/c/1", `{"login":"alice","name":"alice"}`), s.resource("/c/2", `{"name":"someone"}`)
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		shown := r.URL.Path == "/me" && r.Header.Get("X-User") == "alice"
		if shown {
			page(w, `<b id=whoami>%s</b>`, user["name"])
		}
		return shown
	}
	for _, crash := range []bool{false, true} {
		r := s.begin(writes("customer"))
		r.sent(r.json("PATCH", "/c/1", `{"name":"Ally"}`))
		r.sent(r.json("PATCH", "/c/2", `{"name":"rita"}`))
		name, err := s.sandbox.Identify(t.Context(), &browser{user: "rita"})
		require.NoError(t, err)
		require.Equal(t, "rita", name, "another object's name is no alias")
		if crash {
			r.Crash()
			_, _ = s.begin(guard.Scope{}).end()
		} else {
			r.restored()
		}
		require.Equal(t, []any{"alice", "someone"}, []any{user["name"], other["name"]})
	}
}
