package guard_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
)

// In these cases a careless rollback says "restored" wrongly, or takes what is someone else's.

func TestFormWithDefaultsIsNoEditForm(t *testing.T) {
	s := newSite(t, "records: {order: {match: POST /orders}}")
	s.HandleFunc("GET /shop", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<p class=error>Few left</p><form method=post action=/orders><input name=qty value=1><button>Order</button></form>`)
	})
	s.HandleFunc("POST /orders", func(w http.ResponseWriter, _ *http.Request) { page(w, `<p class=error>Few left</p>Thank you`) })
	r := s.begin(writes("order")).open("/shop")
	r.refused(r.submit("/orders", "qty=1"), "sent as it was served")
	r = s.begin(writes("order")).open("/shop")
	r.sent(r.submit("/orders", "qty=2"))
	r.reported("nothing readable changed")
}

func TestAcceptedWriteThatNoReadShows(t *testing.T) {
	for answer, reported := range map[string]bool{``: true, `{"id":1,"note":"new"}`: true, `{"id":1,"note":"old"}`: false} {
		s := newSite(t, customerPolicy)
		s.HandleFunc("GET /c/1", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"id":1,"note":"old"}`) })
		s.HandleFunc("PATCH /c/1", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
		r := s.begin(writes("customer"))
		if r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`)); reported {
			r.reported(`note was "old"`, "nothing readable changed")
		} else {
			r.restored()
		}
	}
}

func TestWritesThatShowLate(t *testing.T) {
	s := newSite(t, customerPolicy)
	stored, cached, staleReads := "old", "", 0
	s.HandleFunc("/c/1", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			stored, cached, staleReads = body(r)["note"].(string), stored, 1
		} else if staleReads--; staleReads >= 0 {
			reply(w, 200, object{"note": cached})
		} else {
			reply(w, 200, object{"note": stored})
		}
	})
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
	r.restored()
	require.Equal(t, "old", stored)
	require.Len(t, s.writes(), 2)
}

func TestValueThatComesBackNearlyIsReported(t *testing.T) {
	for old, kept := range map[string]any{`null`: "", `"007"`: "7", `" a "`: "a"} {
		s := newSite(t, customerPolicy)
		c := s.resource("/c/1", `{"note":`+old+`}`)
		r := s.begin(writes("customer"))
		r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
		s.before = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPatch {
				c["note"] = kept
			}
			return r.Method == http.MethodPatch
		}
		r.reported("neither the old value")
	}
}

func TestUndoDoesNotBlankWhatScriptFillsIn(t *testing.T) {
	s := newSite(t, "records: {r: {match: POST /edit}}")
	posted := s.editForm("text/html", `<form method=post><input name=v value=%s><select name=city></select><textarea name=note></textarea>`, "v", new("old"))
	r := s.begin(writes("r")).open("/edit")
	r.sent(r.submit("/edit", "v=new&city=7&note=hello"))
	r.reported("city", "note")
	require.Equal(t, "v=old&city=7&note=", (*posted)[1])
}

func TestCommandsInAFormAreRefused(t *testing.T) {
	for _, sent := range []string{"v=old&action=publish&op=", "v=old&action=&op=deleteAll"} {
		s := newSite(t, "records: {r: {match: POST /edit}}")
		s.editForm("text/html", `<form method=post><input name=v value=%s><select name=action><option><option>publish</select><input type=hidden name=op>`, "v", new("old"))
		r := s.begin(writes("r")).open("/edit")
		r.refused(r.submit("/edit", sent), "more than saving")
	}
}

func TestRuleThatCoversPartOfAWriteIsRefused(t *testing.T) {
	s := newSite(t, `records:
  post: {match: POST /ajax, fields: [title, body], watch: {title: {css: "[name=v]"}}}
  account: {match: POST /edit, watch: {v: {css: "[name=v]"}}}`)
	s.editForm("text/html", `<form method=post><input name=v value=%s><input type=password name=new_password>`, "v", new("old"))
	r := s.begin(writes("post")).open("/edit")
	r.refused(r.post("/ajax", "title=new&body=new"), "no watch is named after body")
	r = s.begin(writes("account")).open("/edit")
	r.refused(r.submit("/edit", "v=new&new_password=another"), "sets a password")
}

func TestUploadBesideWhatARuleSeesIsReported(t *testing.T) {
	s := newSite(t, `records: {r: {match: POST /edit, watch: {v: {css: b}}, undo: {send: POST /edit, set: {row-0-v: "{old.v}"}}}}`)
	value := "none"
	s.editForm("text/html", `<b>%s</b><form method=post><input name=name value=x><input type=file name=photo><input type=hidden name=row-0-id><input name=row-0-v>`, "row-0-v", &value)
	r := s.begin(writes("r")).open("/edit")
	r.sent(r.submit("/edit", "name=x&photo=me.png&row-0-id=&row-0-v=new"))
	r.reported("me.png", "saw only some")
	require.Equal(t, "none", value)
}

func TestLoginPageInPlaceOfARecordLeavesTheJournal(t *testing.T) {
	for name, write := range map[string]func(r *run) gate.Verdict{
		"update": func(r *run) gate.Verdict { return r.json("PATCH", "/notes/1", `{"text":"mine"}`) },
		"create": func(r *run) gate.Verdict { return r.json("POST", "/notes", `{"text":"mine"}`) },
		"rule":   func(r *run) gate.Verdict { return r.post("/tags/add", "name=eco") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, notePolicy+strings.TrimPrefix(tagPolicy, "records:\n"))
			notes, tags := s.collection("/notes", `{"text":"theirs"}`), s.tagPages()
			r := s.begin(writes("note", "edit", "tag")).open("/tags/add")
			r.sent(write(r))
			expired := false
			s.before = func(w http.ResponseWriter, r *http.Request) bool {
				if expired = expired || r.Method != http.MethodGet; expired {
					page(w, "Please log in")
				}
				return expired
			}
			e, _ := r.end()
			require.Equal(t, sandbox.RecoveryPending, e.Recovery.State)
			s.meanwhile(func() { s.before = nil })
			_, err := s.sandbox.Recover(t.Context(), e.Recovery.Journal, r.browser)
			require.NoError(t, err)
			require.JSONEq(t, `[{"1":{"id":1,"text":"theirs"}},{"1":"sale"}]`, text([]any{notes, tags}))
		})
	}
}

func TestIDThatIsGivenOutAgain(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, notePolicy)
		notes := s.collection("/notes")
		r := s.begin(writes("note"))
		r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
		r.sent(r.json("DELETE", "/notes/1", ""))
		s.meanwhile(func() { notes["1"] = object{"id": 1, "text": "hers"} })
		restore(r)
		require.Len(t, notes, 1)
	})

	s := newSite(t, notePolicy)
	notes := s.collection("/notes")
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	s.meanwhile(func() { notes["1"] = object{"id": 1, "text": "hers"} }) // after an undo that was not journaled
	require.ErrorContains(t, r.recovered(), "not what the test created")
	require.Len(t, notes, 1)
}

func TestOwnEditedObjectIsRemovedAfterACrash(t *testing.T) {
	s := newSite(t, notePolicy)
	notes := s.collection("/notes")
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	r.sent(r.json("PATCH", "/notes/1", `{"text":"edited"}`))
	require.NoError(t, r.recovered())
	require.Empty(t, notes)
}

func TestColleaguesObjectDoesNotStandInForOneThatIsGone(t *testing.T) {
	for _, target := range []string{"/notes/{new.id}", "{location}"} {
		t.Run(target, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, "records: {note: {match: POST /notes, watch: {id: {from: /notes, json: 'items.#.id'}}, undo: {send: 'DELETE "+target+"'}}}")
				notes := s.collection("/notes")
				r := s.begin(writes("note"))
				r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
				r.sent(r.json("DELETE", "/notes/1", ""))
				r.forward(r.request("POST", "/notes", "application/json", `{"text":"hers"}`))
				restore(r)
				require.Equal(t, []string{"2"}, slices.Collect(maps.Keys(notes)))
			})
		})
	}

	s := newSite(t, "records: {note: {match: POST /notes, watch: {id: {from: /notes, json: 'items.#.id'}}, undo: {send: 'DELETE /notes/{new.id}'}}}")
	notes := s.collection("/notes")
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
	r.forward(r.request("DELETE", "/notes/1", "", ""))
	r.forward(r.request("POST", "/notes", "application/json", `{"text":"hers"}`))
	require.NoError(t, r.recovered())
	require.Len(t, notes, 1)
}

func TestObjectOnALaterPageIsNotTakenForANewOne(t *testing.T) {
	s := newSite(t, notePolicy)
	notes := s.collection("/notes", `{"text":"first"}`, `{"text":"second"}`)
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		switch r.Method + " " + r.URL.Path {
		case "GET /notes":
			reply(w, 200, object{"results": []any{notes["1"]}, "count": len(notes)})
		case "POST /notes":
			data, _ := io.ReadAll(r.Body)
			if !strings.Contains(string(data), "second") {
				s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/notes", strings.NewReader(string(data))))
			}
			reply(w, 200, notes[fmt.Sprint(len(notes))])
		default:
			return false
		}
		return true
	}
	r := s.begin(writes("note"))
	r.refused(r.json("POST", "/notes", `{"id":2,"text":"overwritten"}`), "which exists")
	r = s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"second"}`))
	r.reported("may have existed")
	r = s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":"third"}`))
	r.restored()
	require.Len(t, notes, 2)

	r = s.begin(writes("note"))
	unanswered := r.request("POST", "/notes", "application/json", `{"text":"fourth"}`)
	r.sent(r.Judge(t.Context(), unanswered))
	r.forward(unanswered)
	require.ErrorContains(t, r.recovered(), "later page")
}
