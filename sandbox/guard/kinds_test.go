package guard_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// These tests have further cases of the faults in exact_test.go, exactform_test.go and unsure_test.go.

// computing serves a JSON object, and lets the server have its say after each write.
func (s *site) computing(initial string, compute func(o, sent object)) object {
	o := parse(initial)
	s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
		if sent := body(r); sent != nil {
			maps.Copy(o, sent)
			compute(o, sent)
		}
		reply(w, http.StatusOK, o)
	})
	return o
}

func TestValueThatFollowsFromTheEditIsNoStamp(t *testing.T) {
	in := func(d time.Duration) string { return time.Now().Add(d).Format(time.RFC3339Nano) }
	// Each has the value that a person gave it, and what the server works out at the write and at its undo.
	for name, values := range map[string][3]any{
		"slug":     {"best-of-2020", "test-42", "top-10"},
		"deadline": {"2021-01-01T00:00:00Z", in(4 * time.Hour), in(72 * time.Hour)},
		"date":     {"2021-01-01", "2031-03-04", "2031-04-03"},
		"total":    {5, 10, 30},
		"no total": {nil, 10, 30},
		"owner":    {"u7", "u12", "u3"},
	} {
		for _, writable := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " ", writable), func(t *testing.T) {
				s := newSite(t, "records: {c: {match: PATCH /c}}")
				before := text(object{"id": 1, "n": "old", "follows": values[0]})
				c := s.computing(before, func(o, sent object) {
					if _, given := sent["follows"]; !given || !writable {
						o["follows"] = map[any]any{"new": values[1], "old": values[2]}[o["n"]]
					}
				})
				r := s.begin(writes("c"))
				r.sent(r.json("PATCH", "/c", `{"n":"new"}`))
				if writable {
					r.restored()
					require.JSONEq(t, before, text(c))
				} else {
					r.reported("follows")
				}
			})
		}
	}
}

func TestStockThatEverySaveUsesUpIsNoStamp(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c}}")
	stock := 10
	s.computing(`{"id":1,"n":"old","stock":10}`, func(o, _ object) { stock -= 3; o["stock"] = stock })
	r := s.begin(writes("c"))
	r.sent(r.json("PATCH", "/c", `{"n":"new"}`))
	r.reported("stock")
}

func TestIrregularStampIsProvedByOneMoreSave(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {c: {match: PATCH /c}}")
		rev := 2
		c := s.computing(`{"id":1,"n":"old","rev":2}`, func(o, _ object) { rev *= 3; o["rev"] = rev })
		r := s.begin(writes("c"))
		r.sent(r.json("PATCH", "/c", `{"n":"new"}`))
		restore(r)
		require.Equal(t, "old", c["n"])
		require.Len(t, s.writes(), 3)
	})
}

func TestRespellingBehindAReplicaComesBack(t *testing.T) {
	for name, write := range map[string]func(r *run){
		"json": func(r *run) { r.sent(r.json("PATCH", "/c", `{"n":"ACME"}`)) },
		"form": func(r *run) { r.sent(r.open("/form").submit("/form", "n=Acme!")); r.open("/form") },
	} {
		s := newSite(t, "records: {c: {match: [PATCH /c, POST /form]}}")
		primary, replica, behind := "Acme", "Acme", 0
		read := func() string {
			if behind--; behind < 0 {
				replica = primary
			}
			return replica
		}
		s.HandleFunc("GET /c", func(w http.ResponseWriter, _ *http.Request) { reply(w, 200, object{"n": read()}) })
		s.HandleFunc("PATCH /c", func(_ http.ResponseWriter, r *http.Request) {
			primary, behind = body(r)["n"].(string), 4
		})
		s.HandleFunc("GET /form", func(w http.ResponseWriter, _ *http.Request) {
			page(w, `<form method=post><input name=n value=%s></form>`, read())
		})
		s.HandleFunc("POST /form", func(w http.ResponseWriter, r *http.Request) {
			primary, behind = r.FormValue("n"), 4
			http.Redirect(w, r, "/form", http.StatusSeeOther)
		})
		r := s.begin(writes("c"))
		write(r)
		r.restored()
		require.Equal(t, "Acme", primary, name)
	}
}

func TestQueuedWriteThatTheTestTakesBackItself(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c}}")
	c := s.resource("/c", `{"note":"old"}`)
	r := s.begin(writes("c"))
	s.queue(202, 1e9)
	r.sent(r.json("PATCH", "/c", `{"note":"new"}`))
	r.sent(r.json("PATCH", "/c", `{"note":"old"}`))
	r.restored()
	require.Equal(t, "old", c["note"])
}

func TestControlsThatFollowAnotherKeepTheirValues(t *testing.T) {
	for name, c := range map[string]struct {
		sent string
		form func(first, second string) string
	}{
		"a text hides a field": {"first=&second=tx", func(first, second string) string {
			dependent := marked(first != "", `<input name=second value="`+second+`">`)
			return `<input name=first value="` + first + `">` + dependent
		}},
		"a choice refills a select": {"first=de&second=tx", func(first, second string) string {
			options := map[string]string{"us": "<option>ca<option>tx", "de": "<option>be<option>by"}[first]
			all := "<select name=first><option>us<option>de</select><select name=second>" + options + "</select>"
			return strings.NewReplacer(">"+first, " selected>"+first, ">"+second, " selected>"+second).Replace(all)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, "records: {c: {match: POST /c}}")
				first, second := "us", "tx"
				s.HandleFunc("GET /c", func(w http.ResponseWriter, _ *http.Request) {
					page(w, "<form method=post>%s</form>", c.form(first, second))
				})
				s.HandleFunc("POST /c", func(w http.ResponseWriter, r *http.Request) {
					first, second = r.FormValue("first"), r.FormValue("second")
					http.Redirect(w, r, "/c", http.StatusSeeOther)
				})
				r := s.begin(writes("c")).open("/c")
				r.sent(r.submit("/c", c.sent))
				restore(r.open("/c"))
				require.Equal(t, []string{"us", "tx"}, []string{first, second})
			})
		})
	}
}

func TestSideEffectInTheFormThatAScriptIsAnsweredWith(t *testing.T) {
	s := newSite(t, "records: {c: {match: POST /c}}")
	state, progress := "open", "40"
	s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			if state, progress = r.FormValue("state"), r.FormValue("progress"); state == "done" {
				progress = "100"
			}
		}
		page(w, `<form method=post><input name=state value=%s><input name=progress value=%s></form>`, state, progress)
	})
	r := s.begin(writes("c")).open("/c")
	r.sent(r.post("/c", "state=done&progress=40"))
	r.reported(`progress was "40", now "100"`)
}

func TestTimesThatAPageSendsBackFailNoTest(t *testing.T) {
	const old = "2020-01-01T00:00:00Z"
	for name, c := range map[string]struct{ fields, sent string }{
		"through a Date":  {", fields: [n]", "2020-01-01T00:00:00.000Z"},
		"after a comment": {", fields: [n]", old},
		"its own present": {"", time.Now().UTC().Format(time.RFC3339Nano)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "records: {c: {match: PUT /c"+c.fields+"}, comment: {match: POST /comments}}")
			touch := func(o, _ object) { o["updated_at"] = s.clock.Now().UTC().Format(time.RFC3339) }
			post := s.computing(`{"id":1,"n":"old","updated_at":"`+old+`"}`, touch)
			s.collection("/comments")
			r := s.begin(writes("c", "comment"))
			if c.sent == old {
				s.before = func(_ http.ResponseWriter, r *http.Request) bool {
					if r.Method == http.MethodPost {
						touch(post, nil)
					}
					return false
				}
				r.sent(r.json("POST", "/comments", `{"text":"hi"}`))
			}
			r.sent(r.json("PUT", "/c", `{"id":1,"n":"new","updated_at":"`+c.sent+`"}`))
			r.restored()
			require.Equal(t, "old", post["n"])
		})
	}
}

func TestUpdateOnALaterPageThatAnswers201IsNotDeleted(t *testing.T) {
	s := newSite(t, "records: {note: {match: POST /notes}}")
	notes := s.collection("/notes", `{"text":"a"}`, `{"text":"b"}`)
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		switch r.Method + " " + r.URL.Path {
		case "GET /notes":
			reply(w, 200, object{"items": []object{notes["1"]}, "total": len(notes)})
		case "POST /notes":
			maps.Copy(notes["2"], body(r))
			reply(w, 201, notes["2"])
		default:
			return false
		}
		return true
	}
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"b","pinned":true}`))
	r.reported("may have existed")
	require.Len(t, notes, 2)
}

func TestOutageThatServesAnEmptyListIsNoUndo(t *testing.T) {
	s := newSite(t, `records: {note: {match: POST /notes,
  watch: {id: {from: /notes, json: 'items.#.id'}}, undo: {send: 'DELETE /notes/{new.id}'}}}`)
	notes := s.collection("/notes", `{"text":"hers"}`)
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	s.meanwhile(func() {
		s.before = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path != "/me" {
				reply(w, 200, object{"items": []object{}})
			}
			return r.URL.Path != "/me"
		}
	})
	_, err := r.end()
	require.ErrorContains(t, err, "not restored")
	s.meanwhile(func() { s.before = nil })
	_, err = s.sandbox.Recover(t.Context(), s.pending()[0].ID, r.browser)
	require.NoError(t, err)
	require.Len(t, notes, 1)
}

func TestListIsNoTokenWhateverItIsCalled(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c, fields: [note]}}")
	s.resource("/c", `{"note":"a"}`)
	r := s.begin(writes("c"))
	r.refused(r.json("PATCH", "/c", `{"note":"b","nonce":["x","y"]}`), "nonce")
}
