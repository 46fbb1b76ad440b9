package guard_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestABarePatternPassesNoOperationThatItCannotSee(t *testing.T) {
	s := newSite(t, `pass: ["POST /graphql", "POST /graphql documentId=list1", "POST /graphql doc_id=*"]`)
	s.HandleFunc("/graphql", func(http.ResponseWriter, *http.Request) {})
	for _, body := range []string{
		`{"documentId":"ab12","variables":{"id":1}}`, `{"id":"ab12"}`, `{"doc_id":"7"}`, `{"opaque":"ab12"}`,
		`{"extensions":{"persistedQuery":{"sha256Hash":"ab"}}}`, `[{"query":"{ a }"},{"documentId":"list1"}]`,
		`{"payload":{"query":"\u006dutation { a }"}}`, `{"documentId":"list1","id":"other"}`, `"ZW52ZWxvcGU="`,
		`{"documentId":"list1","query":"mutation { a }"}`,
	} {
		r := s.begin(guard.Scope{})
		r.refused(r.json("POST", "/graphql", body), "read-only")
	}
	r := s.begin(guard.Scope{})
	r.refused(r.post("/graphql", "doc_id=7&variables=%7B%7D"), "read-only")
	r = s.begin(guard.Scope{})
	r.sent(r.json("POST", "/graphql", `{"documentId":"list1","variables":{"page":2}}`))
	require.Len(t, s.writes(), 1)
}

func TestAKeptJournalsAliasServesOnlyItsRecovery(t *testing.T) {
	s := newSite(t, customerPolicy)
	user, other := s.resource("/c/1", `{"login":"alice","name":"alice"}`), s.resource("/c/2", customer)
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		shown := r.URL.Path == "/me" && r.Header.Get("X-User") == "alice"
		if shown {
			page(w, `<b id=whoami>%s</b>`, user["name"])
		}
		return shown
	}
	scope := writes("customer")
	scope.KeepOnFailure = true
	r := s.begin(scope)
	r.sent(r.json("PATCH", "/c/1", `{"name":"rita"}`))
	r.Incident("it failed")
	e, _ := r.end()
	require.Equal(t, sandbox.RecoveryKept, e.Recovery.State)

	rita := &browser{user: "rita"}
	name, err := s.sandbox.Identify(t.Context(), rita)
	require.NoError(t, err)
	require.Equal(t, "rita", name)
	lease, err := s.sandbox.Lease(t.Context(), []string{"alice"}, scope)
	require.NoError(t, err)
	_, err = s.sandbox.Begin(t.Context(), lease, rita, scope)
	require.ErrorContains(t, err, `"rita", who is not among`)
	lease.Release()
	require.Equal(t, []any{"rita", "old"}, []any{user["name"], other["note"]})

	name, err = s.sandbox.Recovering(e.Recovery.Journal).Identify(t.Context(), r.browser)
	require.NoError(t, err)
	require.Equal(t, "alice", name)
	_, err = s.sandbox.Recover(t.Context(), e.Recovery.Journal, r.browser)
	require.NoError(t, err)
	require.Equal(t, "alice", user["name"])
}

func TestOneOfTwoTestsInOppositeOrderFailsAtOnce(t *testing.T) {
	s := newSite(t, customerPolicy)
	objects := []object{s.resource("/c/1", customer), s.resource("/c/2", customer)}
	var runs []*run
	for i, user := range []string{"alice", "bob"} {
		r, err := s.tryBegin(user, writes("customer"))
		require.NoError(t, err)
		r.sent(r.json("PATCH", fmt.Sprint("/c/", 1+i), `{"note":"first"}`))
		runs = append(runs, r)
	}
	ends := make(chan error)
	for i, r := range runs {
		go func() {
			edit := func() gate.Verdict { return r.json("PATCH", fmt.Sprint("/c/", 2-i), `{"note":"second"}`) }
			if v := edit(); v.Action == gate.Park && v.Wait(t.Context()) == nil {
				assert.Equal(t, gate.Send, edit().Action)
			}
			_, err := r.end()
			ends <- err
		}()
	}
	first, second := <-ends, <-ends
	require.NotEqual(t, first == nil, second == nil, "exactly one fails: %v, %v", first, second)
	for _, word := range []string{"deadlock", "TestOfalice", "TestOfbob", "/c/1", "/c/2", "in the same order"} {
		require.ErrorContains(t, errors.Join(first, second), word)
	}
	require.Equal(t, []any{"old", "old"}, []any{objects[0]["note"], objects[1]["note"]})
}

func TestADispatchersObjectsAreToldApartByTheirIds(t *testing.T) {
	for name, body := range map[string]string{
		"plain":    `{"op":"set","id":%d,"note":"new"}`,
		"JSON-RPC": `{"jsonrpc":"2.0","id":9,"method":"set","params":{"id":%d,"note":"new"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			id := map[string]string{"plain": "id", "JSON-RPC": "params.id"}[name]
			s := newSite(t, `records:
  note: {match: POST /rpc, watch: {note: {from: "/c/{sent.`+id+`}", json: note}}}
  all: {match: POST /rpc op=all, watch: {note: {from: /c/3, json: note}}}`)
			objects := map[any]object{}
			for id := range 3 {
				objects[float64(id+1)] = s.resource(fmt.Sprint("/c/", id+1), customer)
			}
			s.HandleFunc("POST /rpc", func(w http.ResponseWriter, r *http.Request) {
				var call object
				_ = json.NewDecoder(r.Body).Decode(&call)
				if params, ok := call["params"].(object); ok {
					call = params
				}
				objects[call["id"]]["note"] = call["note"]
				reply(w, http.StatusOK, object{})
			})
			set := func(r *run, id int) gate.Verdict { return r.json("POST", "/rpc", fmt.Sprintf(body, id)) }
			scope := writes("note")
			scope.Objects = 2
			alice := s.begin(scope)
			bob, err := s.tryBegin("bob", writes("note", "all"))
			require.NoError(t, err)
			alice.sent(set(alice, 1))
			bob.sent(set(bob, 2))
			require.Equal(t, gate.Park, set(bob, 1).Action)
			require.Equal(t, gate.Park, bob.json("POST", "/rpc", `{"op":"all","note":"new"}`).Action)
			bob.restored()
			alice.sent(set(alice, 2))
			require.Contains(t, set(alice, 3).Reason, "budget of 2 objects")
			_, _ = alice.end()
			for _, o := range objects {
				require.Equal(t, "old", o["note"])
			}
		})
	}
}

func TestTheStateFolderIsRemovedMidTest(t *testing.T) {
	start := func(t *testing.T) (*run, object, object) {
		s := newSite(t, customerPolicy)
		first, second := s.resource("/c/1", customer), s.resource("/c/2", customer)
		r := s.begin(writes("customer"))
		r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
		require.NoError(t, os.RemoveAll(s.home))
		return r, first, second
	}
	t.Run("before the rollback", func(t *testing.T) {
		r, first, _ := start(t)
		r.restored()
		require.Equal(t, "old", first["note"])
	})
	endings(t, func(t *testing.T, restore func(*run)) {
		r, first, second := start(t)
		r.sent(r.json("PATCH", "/c/2", `{"note":"new"}`))
		restore(r)
		require.Equal(t, []any{"old", "old"}, []any{first["note"], second["note"]})
	})
}

func TestTheRollbackOutlivesItsJournal(t *testing.T) {
	s := newSite(t, customerPolicy)
	first, second := s.resource("/c/1", customer), s.resource("/c/2", customer)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
	r.sent(r.json("PATCH", "/c/2", `{"note":"new"}`))
	r.CloseJournal()
	_, _ = r.end()
	require.Equal(t, []any{"old", "old"}, []any{first["note"], second["note"]})
}

func TestAPolicyThatExpandsIsRefusedInFewWords(t *testing.T) {
	long := strings.Repeat("x", 1900)
	for name, text := range map[string]string{
		"merges itself": "records: &a {<<: [" + strings.Repeat("*a,", 2000) + "]}",
		"merges keys":   "records: &a {" + strings.Repeat("<<: *a, ", 700) + "}",
		"aliases text":  "environment: &a " + long + "\npass: [" + strings.Repeat("*a,", 1400) + "]",
		"has a long key over a long list": "records:\n  ? " + strings.Repeat("k", 200_000) + "\n  : {match: [" +
			strings.Repeat("a,", 140_000) + "]}",
		"has a long key over many unknown keys": "records:\n  ? " + strings.Repeat("k", 200_000) + "\n  : {" +
			manyKeys(20_000) + "}",
		"nests aliases": "environment: &a " + long + "\npass: &b [" + strings.Repeat("*a,", 600) +
			"]\nrecords: {r: {undo: {set: {a: [" +
			strings.Repeat("*b,", 600) + "]}}}}",
	} {
		t.Setenv("APP_URL", "http://app.test")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := load(t, basePolicy+text)
		runtime.ReadMemStats(&after)
		require.Error(t, err, name)
		require.Less(t, len(err.Error()), 5000, name)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(64<<20), name)
	}
}

func manyKeys(n int) string {
	var keys strings.Builder
	for i := range n {
		fmt.Fprintf(&keys, "k%d: a, ", i)
	}
	return keys.String()
}

func TestControlCharactersInANameAreEscaped(t *testing.T) {
	const name = `a\u001b[2J\u009b\u202e\nb`
	s := newSite(t, "records: {limited: {match: PATCH /c/1, fields: [note]}, free: {match: PATCH /c/2}}")
	s.resource("/c/1", `{"note":"old","`+name+`":"old"}`)
	o := s.resource("/c/2", `{"`+name+`":"old"}`)
	r := s.begin(writes("limited", "free"))
	r.sent(r.json("PATCH", "/c/2", `{"`+name+`":"new"}`))
	s.meanwhile(func() { maps.Copy(o, parse(`{"`+name+`":"theirs"}`)) })
	v := r.json("PATCH", "/c/1", `{"`+name+`":"new"}`)
	e, err := r.end()
	for _, text := range []string{v.Reason, err.Error(), e.Writes[0].Changes[0].Field, e.Recovery.Leftovers[0].Field} {
		require.Contains(t, text, `a\x1b[2J\u009b\u202e\nb`)
		require.False(t, strings.ContainsAny(text, "\x1b\u009b\u202e"), text)
	}
}

func TestSecretsOfEveryKindStayOutOfEvidenceAndMessages(t *testing.T) {
	const doc = `{"APIToken":"%[1]s-1","signing_key":"%[1]s-2","db":"postgres://app:%[1]s-3@db/app",
		"link":"https://files.test/a?sig=%[1]s-4","env":[{"key":"DB_PASSWORD","value":"%[1]s-5"}],
		"vars":[{"id":1,"name":"SMTP_PASSWORD","value":"%[1]s-6"}],"one":{"name":"API_KEY","value":"%[1]s-7"}}`
	for _, level := range []guard.Level{guard.Draft, guard.ControlledWrite} {
		s := newSite(t, "records: {config: {match: PUT /config}}")
		s.resource("/config", fmt.Sprintf(doc, "hush-old"))
		r := s.begin(guard.Scope{Level: level, Records: []string{"config"}})
		r.open("/config?sig=hush-8").json("PUT", "/config", fmt.Sprintf(doc, "hush-new"))
		s.meanwhile(func() { s.before = func(_ http.ResponseWriter, r *http.Request) bool { return r.Method == "PUT" } })
		v := r.json("POST", "/other?sig=hush-9", "{}")
		_, err := r.end()
		require.Equal(t, level == guard.Draft, err == nil)
		require.NotContains(t, fmt.Sprint(v.Reason, err, s.pending()), "hush")
		require.Contains(t, s.stored("evidence"), "APIToken")
		require.NotContains(t, s.stored("."), "hush")
	}
}
