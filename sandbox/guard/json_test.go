package guard_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

const (
	customerPolicy = "records:\n  customer:\n    match: ['PATCH /c/{id}', 'PUT /c/{id}']\n"
	customer       = `{"id":1,"note":"old","tier":"free","tags":["a"],"address":{"city":"Oslo","zip":"1"}}`
)

func TestJSONIsRestored(t *testing.T) {
	for _, write := range []string{
		`PATCH {"note":"new"}`,
		`PATCH {"note":null}`,
		`PATCH {"tags":["b","a"],"tier":"pro"}`,
		`PATCH {"address":{"city":"Rome"}}`,
		`PATCH {"address":{"city":"Oslo","zip":"1","floor":2}}`,
		`PUT {"note":"new"}`,
		`PUT {"id":1,"note":"old","tier":"free","tags":[],"address":{},"extra":true}`,
	} {
		t.Run(write, func(t *testing.T) {
			s := newSite(t, customerPolicy+marked(strings.Contains(write, "extra"), "    fields: [tags, address, extra]"))
			c := s.resource("/c/1", customer)
			r := s.begin(writes("customer"))
			verb, data, _ := strings.Cut(write, " ")
			r.sent(r.json(verb, "/c/1", data))
			require.NotEqual(t, parse(customer), c)
			r.restored()
			require.Equal(t, parse(customer), c)
		})
	}
}

func TestJSONShapes(t *testing.T) {
	for name, shape := range map[string]struct {
		kind, sent string
		read       func(o object) any
		write      func(o object, r *http.Request) bool
	}{
		"wrapped read": {"", `{"note":"new"}`, func(o object) any { return object{"data": o, "meta": 1} }, nil},
		"wrapped write": {"", `{"customer":{"note":"new"}}`, nil, func(o object, r *http.Request) bool {
			maps.Copy(o, body(r)["customer"].(object))
			return true
		}},
		"read-only keys": {"", `{"note":"new"}`, nil, func(o object, r *http.Request) bool {
			sent := body(r)
			if len(sent) == 1 {
				maps.Copy(o, sent)
			}
			return len(sent) == 1
		}},
		"lock version": {"", `{"note":"new","version":0}`, nil, func(o object, r *http.Request) bool {
			sent := body(r)
			if sent["version"] == o["version"] {
				o["note"], o["version"] = sent["note"], o["version"].(float64)+1
			}
			return true
		}},
		"ETag": {"", `{"note":"new"}`, nil, func(o object, r *http.Request) bool {
			if r.Header.Get("If-Match") == o["note"] {
				maps.Copy(o, body(r))
			}
			return true
		}},
		"rewritten value": {"", `{"note":"NEW"}`, nil, func(o object, r *http.Request) bool {
			o["note"] = strings.Replace(body(r)["note"].(string), "NEW", "new", 1)
			return true
		}},
		"form fields": {"application/x-www-form-urlencoded", `note=new`, nil, func(o object, r *http.Request) bool {
			o["note"] = r.FormValue("note")
			return true
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, customerPolicy)
			o := parse(`{"id":1,"note":"old","created":"x","version":0}`)
			s.HandleFunc("/c/1", func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("ETag", o["note"].(string))
				switch {
				case r.Method == http.MethodGet && shape.read != nil:
					reply(w, 200, shape.read(o))
				case r.Method == http.MethodGet:
					reply(w, 200, o)
				case shape.write == nil:
					maps.Copy(o, body(r))
				case !shape.write(o, r):
					w.WriteHeader(http.StatusBadRequest)
				}
			})
			r := s.begin(writes("customer"))
			r.header.Set("If-Match", "old")
			r.sent(r.do(r.request("PUT", "/c/1", map[bool]string{true: "application/json", false: shape.kind}[shape.kind == ""], shape.sent)))
			require.Equal(t, "new", o["note"])
			r.restored()
			require.Equal(t, "old", o["note"])
		})
	}
}

func TestJSONOfAnotherShapeIsRefused(t *testing.T) {
	for _, sent := range []string{`{"displayName":"x"}`, `{"note":"x","tag_ids":[1]}`, `{"address":5}`, `{"note":"x","password":"p"}`, `[1]`} {
		s := newSite(t, customerPolicy)
		s.resource("/c/1", customer)
		r := s.begin(writes("customer"))
		v := r.json("PATCH", "/c/1", sent)
		require.Contains(t, v.Reason, "watch")
		r.refused(v, "another shape")
	}
	s := newSite(t, customerPolicy)
	r := s.begin(writes("customer"))
	r.refused(r.json("PUT", "/c/1", `{"note":"x"}`), "answers 404")
}

func TestPOSTIsNotTakenForACreateOnTheOffChance(t *testing.T) {
	for path, reason := range map[string]string{"/prefs": "another shape", "/payments": "nothing shows", "/messages": "nothing shows"} {
		s := newSite(t, "records: {r: {match: 'POST /{any}'}}")
		s.resource("/prefs", `{"name":"Ann","tags":[]}`)
		s.collection("/payments")
		r := s.begin(writes("r"))
		r.refused(r.json("POST", path, `{"display_name":"Bea"}`), reason)
	}
}

func TestOnlyAndFieldsInJSON(t *testing.T) {
	s := newSite(t, customerPolicy+"    only: {id: [1]}\n    fields: [note, address.city]")
	s.resource("/c/1", customer)
	r := s.begin(writes("customer"))
	r.refused(r.json("PATCH", "/c/2", `{"note":"x"}`), "only: {id: [1, 2]}")
	r = s.begin(writes("customer"))
	r.refused(r.json("PATCH", "/c/1", `{"address":{"city":"Rome","zip":"2"}}`), "changes address.zip")
	r = s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"tier":"free","address":{"city":"Rome","zip":"1"}}`))
	r.restored()
}

func TestSideEffectInTheAnswerIsPutBack(t *testing.T) {
	s := newSite(t, customerPolicy)
	c := s.resource("/c/1", `{"tier":"pro","discount":10,"edit_count":0}`)
	s.before = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch {
			if c["edit_count"] = c["edit_count"].(float64) + 1; c["edit_count"] == 1.0 {
				c["discount"] = 0
			}
		}
		return false
	}
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"tier":"free"}`))
	r.restored()
	require.JSONEq(t, `{"tier":"pro","discount":10,"edit_count":3}`, text(c))
}

func TestWholeDocumentMergesByID(t *testing.T) {
	s := newSite(t, "records: {flows: {match: POST /flows}}")
	doc := parse(`{"rev":1,"flows":[{"id":"a","name":"A"},{"id":"b","name":"B"},{"id":"c","name":"C"},{"id":"d","name":"D"}]}`)
	s.HandleFunc("/flows", func(w http.ResponseWriter, r *http.Request) {
		switch sent := body(r); {
		case r.Header.Get("Api-Version") != "2":
			reply(w, 200, doc["flows"])
		case sent == nil:
			reply(w, 200, doc)
		case sent["rev"] != doc["rev"]:
			w.WriteHeader(http.StatusConflict)
		default:
			doc = object{"rev": doc["rev"].(float64) + 1, "flows": sent["flows"]}
		}
	})
	r := s.begin(writes("flows"))
	r.header.Set("Api-Version", "2")
	r.sent(r.json("POST", "/flows", `{"rev":1,"flows":[{"id":"d","name":"D"},{"id":"a","name":"edited"},{"id":"mine"},{"id":"c","name":"C"}]}`))
	s.meanwhile(func() {
		doc = parse(`{"rev":7,"flows":[{"id":"hers"},{"id":"d","name":"D"},{"id":"a","name":"edited","x":1},{"id":"mine"},{"id":"c","name":"her C"}]}`)
	})
	r.restored()
	require.JSONEq(t, `[{"id":"hers"},{"id":"a","name":"A","x":1},{"id":"b","name":"B"},{"id":"c","name":"her C"},{"id":"d","name":"D"}]`, text(doc["flows"]))
}

func TestJSONPatch(t *testing.T) {
	s := newSite(t, customerPolicy)
	note := "old"
	s.HandleFunc("/c/1", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			data := make([]byte, 200)
			n, _ := r.Body.Read(data)
			note = parse(strings.Trim(string(data[:n]), "[]"))["value"].(string)
		}
		reply(w, 200, object{"note": note})
	})
	r := s.begin(writes("customer"))
	r.sent(r.do(r.request("PATCH", "/c/1", "application/json-patch+json", `[{"op":"replace","path":"/note","value":"new"}]`)))
	r.restored()
	require.Equal(t, "old", note)
}

const notePolicy = "records:\n  note: {match: POST /notes}\n  edit: {match: ['PATCH /notes/{id}', 'DELETE /notes/{id}'], only: {id: 1}}\n"

func TestCreatedObjectsAreTheTestsOwn(t *testing.T) {
	s := newSite(t, notePolicy)
	notes := s.collection("/notes", `{"text":"theirs"}`)
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	r.sent(r.json("PATCH", "/notes/2", `{"text":"edited"}`))
	r.sent(r.json("DELETE", "/notes/3", ""))
	r.forward(r.request("POST", "/notes", "application/json", `{"text":"mine"}`)) // a colleague's, which looks the same
	r.restored()
	require.JSONEq(t, `{"1":{"id":1,"text":"theirs"},"4":{"id":4,"text":"mine"}}`, text(notes))
}

func TestDeletingSomeoneElsesObjectIsHighRisk(t *testing.T) {
	s := newSite(t, notePolicy)
	s.collection("/notes", `{"text":"theirs"}`)
	r := s.begin(writes("edit"))
	r.refused(r.json("DELETE", "/notes/1", ""), "high risk")
}

func TestCreateThatReturnsAnExistingObjectDeletesNothing(t *testing.T) {
	s := newSite(t, notePolicy)
	notes := s.collection("/notes", `{"text":"theirs"}`)
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			notes["1"]["text"] = "overwritten"
			reply(w, 200, notes["1"])
		}
		return r.Method == http.MethodPost
	}
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"overwritten"}`))
	r.reported("existed before", "theirs")
	require.Len(t, notes, 1)
}

func TestCreateThatCannotBeDeletedIsReported(t *testing.T) {
	s := newSite(t, notePolicy)
	s.collection("/notes")
	s.before = func(_ http.ResponseWriter, r *http.Request) bool { return r.Method == http.MethodDelete }
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	r.reported("/notes/1: it is still there after the undo, which the application answered with 200")
}

func TestCSRFHeaderIsFetchedAfresh(t *testing.T) {
	for source, policy := range map[string]string{
		"meta": "", "input": "", "script": "", "cookie": "", "endpoint": "",
		"probe": "csrf: {from: /odd, regex: 'is (\\S+)', header: X-Csrf-Token}\n",
	} {
		for _, crash := range []bool{false, true} {
			t.Run(fmt.Sprint(source, " crash=", crash), func(t *testing.T) {
				s := newSite(t, policy+customerPolicy)
				c := s.resource("/c/1", customer)
				token, cookies := "first-token-value", map[string]string{}
				s.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
					page(w, map[string]string{
						"meta /page": `<meta name=csrf-param content=p><meta name=csrf-token content=%s>`, "input /page": `<input type=hidden name=_csrf value=%s>`,
						"script /page": `<script>config = {csrfToken: '%s'}</script>`, "endpoint /csrf": `{"token":"%s"}`, "probe /odd": `it is %s`,
					}[source+" "+r.URL.Path]+"%.0[1]s", token)
				})
				s.before = func(_ http.ResponseWriter, r *http.Request) bool {
					if r.Method == http.MethodGet {
						return false
					}
					require.Equal(t, token, r.Header.Get("X-Csrf-Token"))
					token = "later-token-value"
					cookies["t"] = map[bool]string{true: token}[source == "cookie"]
					return false
				}
				r := s.begin(writes("customer")).open("/page")
				if source == "endpoint" {
					r.do(r.request("GET", "/csrf", "", ""))
				}
				cookies["t"], r.browser.cookies = map[bool]string{true: token}[source == "cookie"], cookies
				r.header.Set("X-Csrf-Token", token)
				r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
				require.NotContains(t, s.stored("."), "token-value")
				if crash {
					r.Crash()
					_, err := s.sandbox.Recover(t.Context(), s.pending()[0].ID, r.browser)
					require.NoError(t, err)
				} else {
					r.restored()
				}
				require.Equal(t, "old", c["note"])
			})
		}
	}
}

func TestUndoThatLogsOutEndsTheRollback(t *testing.T) {
	s := newSite(t, customerPolicy)
	s.resource("/c/1", customer)
	s.resource("/c/2", customer)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
	r.sent(r.json("PATCH", "/c/2", `{"note":"new"}`))
	out := false
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		if out = out || r.Method == http.MethodPatch; out && r.URL.Path != "/c/2" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodPatch {
			w.WriteHeader(http.StatusBadRequest)
		}
		return out && (r.URL.Path != "/c/2" || r.Method == http.MethodPatch)
	}
	e, err := r.end()
	require.ErrorContains(t, err, "nobody is logged in")
	require.Equal(t, sandbox.RecoveryPending, e.Recovery.State)
	require.Len(t, s.writes(), 3, "an undo was sent after the login had gone")
}
