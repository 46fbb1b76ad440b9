package guard_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

// These tests hold the rollback of a JSON write to what the server has afterwards, exactly.

func TestNoNameGetsAFieldPastFields(t *testing.T) {
	now := time.Now().UTC().Format(time.RFC3339)
	for _, sent := range []string{
		`"last_contacted":"` + now + `"`, `"updated_at":"` + now + `"`, `"lock":true`, `"version":7`, `"token_count":3`,
	} {
		s := newSite(t, "records: {c: {match: PATCH /c, fields: [note]}}")
		s.resource("/c", `{"note":"a","last_contacted":"2020-01-01T00:00:00Z","updated_at":"2020-01-01T00:00:00Z",
			"lock":false,"version":2,"token_count":1}`)
		r := s.begin(writes("c"))
		r.refused(r.json("PATCH", "/c", `{"note":"b",`+sent+`}`), strings.Split(sent, `"`)[1])
	}
}

func TestFieldsWithMisleadingNamesComeBack(t *testing.T) {
	const before = `{"version":2,"lock":false,"last_seen":"2020-01-01T00:00:00Z","token_count":1,"status":"ok","note":"a"}`
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {c: {match: PATCH /c}}")
		c := s.resource("/c", before)
		r := s.begin(writes("c"))
		r.sent(r.json("PATCH", "/c", `{"version":3,"lock":true,"token_count":2,"status":"failed","last_seen":"`+
			time.Now().UTC().Format(time.RFC3339)+`"}`))
		restore(r)
		require.JSONEq(t, before, text(c))
	})
}

func TestTypesComeBack(t *testing.T) {
	const before = `{"id":1,"qty":5,"on":true,"note":"a"}`
	for _, sent := range []string{`{"qty":"5","on":true,"note":"b"}`, `{"qty":"5","on":"true","note":"a"}`} {
		endings(t, func(t *testing.T, restore func(*run)) {
			s := newSite(t, "records: {c: {match: PUT /c}}")
			c := s.resource("/c", before)
			r := s.begin(writes("c"))
			r.sent(r.json("PUT", "/c", sent))
			restore(r)
			require.JSONEq(t, before, text(c))
		})
	}
}

func TestWhatAWriteWipedComesBackOrIsReported(t *testing.T) {
	const before = `{"id":1,"state":"open","assignee":"carol","watchers":["dan","erin"],"title":"T"}`
	for _, writable := range []bool{true, false} {
		s := newSite(t, "records: {ticket: {match: PATCH /ticket}}")
		ticket := parse(before)
		s.HandleFunc("/ticket", func(w http.ResponseWriter, r *http.Request) {
			for key, value := range body(r) {
				if writable || key == "state" {
					ticket[key] = value
				}
			}
			if ticket["state"] == "closed" {
				delete(ticket, "assignee")
				ticket["watchers"] = []any{}
			}
			reply(w, 200, ticket)
		})
		r := s.begin(writes("ticket"))
		r.sent(r.json("PATCH", "/ticket", `{"state":"closed"}`))
		if writable {
			r.restored()
			require.JSONEq(t, before, text(ticket))
		} else {
			r.reported("carol", "dan")
			require.Equal(t, "open", ticket["state"])
		}
	}
}

func TestCreateThatUpdatesARowBehindASummary(t *testing.T) {
	const before = `{"id":1,"email":"a@b.test","phone":"111"}`
	for _, readable := range []bool{true, false} {
		s := newSite(t, "records: {contact: {match: POST /contacts}}")
		contact := parse(before)
		s.HandleFunc("GET /contacts", func(w http.ResponseWriter, _ *http.Request) {
			reply(w, 200, []object{{"id": 1, "email": contact["email"]}})
		})
		s.HandleFunc("POST /contacts", func(w http.ResponseWriter, r *http.Request) {
			contact["phone"] = body(r)["phone"]
			reply(w, 200, contact)
		})
		if readable {
			s.HandleFunc("GET /contacts/1", func(w http.ResponseWriter, _ *http.Request) { reply(w, 200, contact) })
		}
		r := s.begin(writes("contact"))
		r.sent(r.json("POST", "/contacts", `{"email":"a@b.test","phone":"222"}`))
		if readable {
			r.restored()
			require.JSONEq(t, before, text(contact))
		} else {
			r.reported("existed before the test")
		}
		require.NotContains(t, s.writes(), "DELETE /contacts/1")
	}
}

func TestLineThatIsLostComesBackOnceUnderANewID(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {order: {match: PUT /order}}")
		order, next := parse(`{"id":1,"lines":[{"id":1,"sku":"a"},{"id":2,"sku":"b"},{"id":3,"sku":"c"}]}`), 3
		s.HandleFunc("/order", func(w http.ResponseWriter, r *http.Request) {
			if sent := body(r); sent != nil {
				for _, line := range sent["lines"].([]any) {
					next++
					line.(object)["id"] = next
				}
				order["lines"] = sent["lines"]
			}
			reply(w, 200, order)
		})
		r := s.begin(writes("order"))
		r.sent(r.json("PUT", "/order", `{"id":1,"lines":[{"id":1,"sku":"a"},{"id":3,"sku":"c"}]}`))
		restore(r)
		var skus []any
		for _, line := range order["lines"].([]any) {
			skus = append(skus, line.(object)["sku"])
		}
		require.Equal(t, []any{"a", "b", "c"}, skus)
		require.Len(t, s.writes(), 2)
	})
}

func TestColleaguesRespellingOfTheTestsValueStays(t *testing.T) {
	for _, echoes := range []bool{true, false} {
		s := newSite(t, "records: {c: {match: PATCH /c}}")
		c := parse(`{"id":1,"name":"Old"}`)
		s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
			if sent := body(r); sent != nil {
				if c["name"] = sent["name"]; !echoes {
					return
				}
			}
			reply(w, 200, c)
		})
		r := s.begin(writes("c"))
		r.sent(r.json("PATCH", "/c", `{"name":"acme ltd"}`))
		s.meanwhile(func() { c["name"] = "ACME Ltd" })
		r.reported("conflict")
		require.Equal(t, "ACME Ltd", c["name"])
	}
}

func TestWeakETagIsSpelledAsThePageDid(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {c: {match: PUT /c}}")
		c, version := parse(`{"note":"old"}`), 1
		s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				if r.Header.Get("If-Match") != fmt.Sprintf(`"v%d"`, version) {
					w.WriteHeader(http.StatusPreconditionFailed)
					return
				}
				c, version = body(r), version+1
			}
			w.Header().Set("ETag", fmt.Sprintf(`W/"v%d"`, version))
			reply(w, 200, c)
		})
		r := s.begin(writes("c"))
		r.header.Set("If-Match", `"v1"`)
		r.sent(r.json("PUT", "/c", `{"note":"new"}`))
		restore(r)
		require.Equal(t, "old", c["note"])
	})
}

func TestReorderedIDsComeBack(t *testing.T) {
	for name, rule := range map[string]string{
		"replay": "watch: {ids: {from: /tasks, json: '#.id'}}",
		"rule":   "watch: {order: {from: /tasks, json: '#.id'}}, undo: {send: POST /reorder, set: {ids: '{old.order}'}}",
	} {
		t.Run(name, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, "records: {order: {match: POST /reorder, "+rule+"}}")
				ids := []any{1.0, 2.0, 3.0}
				s.HandleFunc("GET /tasks", func(w http.ResponseWriter, _ *http.Request) {
					reply(w, 200, []object{{"id": ids[0]}, {"id": ids[1]}, {"id": ids[2]}})
				})
				s.HandleFunc("POST /reorder", func(_ http.ResponseWriter, r *http.Request) { ids = body(r)["ids"].([]any) })
				r := s.begin(writes("order"))
				r.sent(r.json("POST", "/reorder", `{"ids":[3,1,2]}`))
				restore(r)
				require.Equal(t, []any{1.0, 2.0, 3.0}, ids)
			})
		})
	}
}

func TestMistypedWatchStopsTheWrite(t *testing.T) {
	for _, rule := range []string{
		"watch: {note: {from: /c, json: notte}}",
		"watch: {was: {from: /c, json: notte}}, undo: {send: POST /save, set: {note: '{old.was}'}}",
		"watch: {note: {from: /c, json: 'tags.#.notte'}}",
	} {
		s := newSite(t, "records: {c: {match: POST /save, "+rule+"}}")
		s.resource("/c", `{"note":"old","tags":[{"note":"x"}]}`)
		r := s.begin(writes("c"))
		r.refused(r.json("POST", "/save", `{"note":"new"}`), "finds nothing")
	}
}

func TestUndoThatMovesSomethingElseFailsTheTest(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c}}")
	c := parse(`{"id":1,"stage":"open","owner":"carol"}`)
	s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
		if sent := body(r); sent != nil {
			if c["stage"] = sent["stage"]; sent["stage"] == "open" {
				c["owner"] = "triage"
			}
		}
		reply(w, 200, c)
	})
	r := s.begin(writes("c"))
	r.sent(r.json("PATCH", "/c", `{"stage":"done"}`))
	r.reported(`owner was "carol", now "triage"`)
}

func TestEvidenceHasEachExcuseAndWhatWasReadBack(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c, ignore: [views]}}")
	c, reads := parse(`{"id":1,"note":"old","phone":"1","rev":1,"views":0}`), 0
	s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
		if sent := body(r); sent != nil {
			c["note"], c["rev"], c["views"] = sent["note"], c["rev"].(float64)+1, 9
		}
		reads++
		c["nonce"] = fmt.Sprint("n", reads*7919%1000)
		reply(w, 200, c)
	})
	r := s.begin(writes("c"))
	r.sent(r.json("PATCH", "/c", `{"note":"new"}`))
	s.meanwhile(func() { c["phone"] = "2" })
	e := r.restored()
	grounds := map[string]string{}
	for _, x := range e.Recovery.Excuses {
		grounds[x.Field] = x.Grounds
	}
	require.Contains(t, []string{"not data", "stamped by the server"}, grounds["nonce"])
	delete(grounds, "nonce")
	require.Equal(t, map[string]string{"rev": "stamped by the server", "phone": "someone else's", "views": "declared"}, grounds)
	require.Equal(t, []string{"the document at " + s.url + "/c"}, e.Recovery.ReadBack)
	stored, err := sandbox.ReadEvidence(s.home, "")
	require.NoError(t, err)
	require.True(t, slices.Equal(e.Recovery.Excuses, stored[0].Recovery.Excuses))
}
