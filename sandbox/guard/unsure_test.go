package guard_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/guard"
)

// In these tests the server leaves Loaner unsure. A late effect comes after a number of reads, not after a time.

// patient lets a test wait for as long as its reads take.

// queue answers each write with status, and applies the writes in order, one for every so many reads.
func (s *site) queue(status, reads int) {
	var waiting []*http.Request
	count := 0
	s.before = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet {
			data, _ := io.ReadAll(r.Body)
			late := httptest.NewRequest(r.Method, r.URL.String(), strings.NewReader(string(data)))
			late.Header, waiting = r.Header, append(waiting, late)
			w.WriteHeader(status)
			return true
		}
		if len(waiting) > 0 && r.URL.Path != "/me" {
			if count++; count%reads == 0 {
				s.ServeHTTP(httptest.NewRecorder(), waiting[0])
				waiting = waiting[1:]
			}
		}
		return false
	}
}

func TestFormFromAReplicaThatIsBehind(t *testing.T) {
	for _, answer := range []string{"redirect", "form"} {
		s := newSite(t, "records: {c: {match: POST /c}}")
		name, replica, behind := "old", "old", 0
		s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				if name, behind = r.FormValue("name"), 4; answer == "redirect" {
					http.Redirect(w, r, "/c", http.StatusSeeOther)
					return
				}
			}
			if behind--; behind < 0 {
				replica = name
			}
			page(w, `<form method=post><input name=name value=%s></form>`, replica)
		})
		r := s.begin(writes("c")).open("/c")
		r.sent(r.submit("/c", "name=new"))
		r.open("/c").restored()
		require.Equal(t, "old", name)
		require.Len(t, s.writes(), 2)
	}
}

func TestWriteThatCommitsAfterAnErrorIsUndone(t *testing.T) {
	for _, status := range []int{500, 503, 504} {
		s := newSite(t, "records: {c: {match: [PATCH /c, POST /notes]}}")
		c, notes := s.resource("/c", `{"note":"old"}`), s.collection("/notes", `{"text":"hers"}`)
		s.queue(status, 3)
		r := s.begin(writes("c"))
		r.sent(r.json("PATCH", "/c", `{"note":"new"}`))
		r.restored()
		r = s.begin(writes("c"))
		r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
		r.restored()
		require.Equal(t, "old", c["note"])
		require.Len(t, notes, 1)
		require.Equal(t, []string{"PATCH /c", "PATCH /c", "POST /notes", "DELETE /notes/2"}, s.writes())
	}
}

func TestWriteThatNeverShowsStaysListed(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c}}")
	c := s.resource("/c", `{"note":"old"}`)
	s.queue(503, 1e9)
	r := s.begin(writes("c"))
	r.sent(r.json("PATCH", "/c", `{"note":"new"}`))
	_, err := r.end()
	require.ErrorContains(t, err, "not restored")
	s.meanwhile(func() { s.before, c["note"] = nil, "new" })
	_, err = s.begin(guard.Scope{}).end()
	require.NoError(t, err)
	require.Equal(t, "old", c["note"])
	require.Empty(t, s.pending())
}

func TestQueuedWritesComeBack(t *testing.T) {
	for _, reads := range []int{1, 2, 3, 5} {
		for _, second := range []string{`{"note":"two"}`, `{"phone":"2"}`} {
			s := newSite(t, "records: {c: {match: PATCH /c}}")
			c := s.resource("/c", `{"note":"old","phone":"1"}`)
			s.queue(202, reads)
			r := s.begin(writes("c"))
			r.sent(r.json("PATCH", "/c", `{"note":"one"}`))
			r.sent(r.json("PATCH", "/c", second))
			r.restored()
			for range 20 { // drains the queue
				r.forward(r.request("GET", "/c", "", ""))
			}
			require.JSONEq(t, `{"note":"old","phone":"1"}`, text(c), "%d reads, %s", reads, second)
		}
	}
}

func TestUnreadableListIsNotAnEmptyOne(t *testing.T) {
	outages := map[string]http.HandlerFunc{
		"403":         func(w http.ResponseWriter, _ *http.Request) { reply(w, 403, object{"detail": "no"}) },
		"404":         http.NotFound,
		"maintenance": func(w http.ResponseWriter, _ *http.Request) { page(w, "<h1>Back soon</h1>") },
		"notice":      func(w http.ResponseWriter, _ *http.Request) { reply(w, 200, object{"message": "Back soon"}) },
	}
	records := map[string]string{
		"create": "match: POST /notes",
		"json":   "match: POST /notes, watch: {id: {from: /notes, json: 'items.#.id'}}, undo: {send: 'DELETE /notes/{new.id}'}",
		"css":    "match: POST /notes, watch: {id: {from: /list, css: li}}, undo: {send: 'DELETE /notes/{new.id}'}",
		"where":  "match: POST /notes, undo: {send: 'DELETE {location}'}",
	}
	for outage, answer := range outages {
		for kind, record := range records {
			for _, others := range [][]string{nil, {`{"text":"hers"}`}} {
				t.Run(fmt.Sprint(outage, " ", kind, " ", len(others)), func(t *testing.T) {
					s := newSite(t, "records: {note: {"+record+"}}")
					notes := s.collection("/notes", others...)
					s.HandleFunc("GET /list", func(w http.ResponseWriter, _ *http.Request) {
						page(w, "<nav><a class=home>Notes</a></nav><main><ul class=notes>")
						for id := range maps.Keys(notes) {
							page(w, "<li>%s", id)
						}
					})
					r := s.begin(writes("note"))
					r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
					s.meanwhile(func() {
						s.before = func(w http.ResponseWriter, r *http.Request) bool {
							if r.URL.Path != "/me" {
								answer(w, r)
							}
							return r.URL.Path != "/me"
						}
					})
					_, err := r.end()
					require.ErrorContains(t, err, "not restored")

					s.meanwhile(func() { s.before = nil })
					_, err = s.sandbox.Recover(t.Context(), s.pending()[0].ID, r.browser)
					require.NoError(t, err)
					require.Len(t, notes, len(others))
				})
			}
		}
	}
}

func TestLeftoverStaysListedUntilItIsRestored(t *testing.T) {
	s := newSite(t, "records: {c: {match: PATCH /c}}")
	c := s.resource("/c", `{"note":"old","phone":"1"}`)
	r := s.begin(writes("c"))
	r.sent(r.json("PATCH", "/c", `{"note":"new"}`))
	s.meanwhile(func() { s.before = func(_ http.ResponseWriter, r *http.Request) bool { return r.Method == "PATCH" } })
	_, err := r.end()
	require.ErrorContains(t, err, "not restored")
	require.Len(t, s.writes(), 2, "an undo is not repeated blindly")
	journal := s.pending()[0]
	require.Equal(t, "old", journal.Leftovers[0].Old)
	s.meanwhile(func() { s.before = nil })

	r = s.begin(writes("c"))
	r.sent(r.json("PATCH", "/c", `{"phone":"2"}`))
	e, err := r.end()
	require.NoError(t, err)
	require.Contains(t, e.Notices[0], `note was "old", now "new"`)
	require.Equal(t, "new", c["note"])

	_, err = s.sandbox.Recover(t.Context(), journal.ID, r.browser)
	require.NoError(t, err)
	require.JSONEq(t, `{"note":"old","phone":"1"}`, text(c))
	require.Empty(t, s.pending())
}

func TestRecoverDoesNotTrustAWatchThatNeverShowedTheWrite(t *testing.T) {
	s := newSite(t, "records: {c: {match: POST /save, watch: {note: {from: /other, json: note}}}}")
	c := parse(`{"note":"old"}`)
	s.resource("/other", `{"note":"old"}`)
	s.HandleFunc("POST /save", func(_ http.ResponseWriter, r *http.Request) { c["note"] = body(r)["note"] })
	r := s.begin(writes("c"))
	r.sent(r.json("POST", "/save", `{"note":"new"}`))
	_, err := r.end()
	require.ErrorContains(t, err, "not restored")

	_, err = s.sandbox.Recover(t.Context(), s.pending()[0].ID, r.browser)
	require.ErrorContains(t, err, "not restored")
	require.Equal(t, "new", c["note"])
	require.Len(t, s.pending(), 1)
}

func TestValidationErrorIsQuick(t *testing.T) {
	s := newSite(t, "records: {c: {match: [PATCH /c, POST /profile]}}")
	s.profileForm()
	s.HandleFunc("GET /c", func(w http.ResponseWriter, _ *http.Request) { reply(w, 200, object{"note": "old"}) })
	s.HandleFunc("PATCH /c", func(w http.ResponseWriter, _ *http.Request) { reply(w, 422, object{"note": "too short"}) })
	r := s.begin(writes("c")).open("/profile")
	r.sent(r.submit("/profile", filled("name", "")))
	r.sent(r.json("PATCH", "/c", `{"note":"x"}`))
	r.restored()
	require.Len(t, s.writes(), 2)
	require.False(t, s.clock.Now().After(time.Now()), "the rollback waited")
}

func TestTwoTestsCreateInOneCountedList(t *testing.T) {
	for _, firstEndsFirst := range []bool{true, false} {
		s := newSite(t, "records: {note: {match: POST /notes}}")
		notes := s.collection("/notes", `{"text":"a"}`, `{"text":"b"}`)
		s.before = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path != "/notes":
				return false
			case r.Method == http.MethodGet:
				reply(w, 200, object{"items": []object{notes["1"]}, "total": len(notes)})
			default:
				made := httptest.NewRecorder()
				s.ServeHTTP(made, r)
				reply(w, 200, parse(made.Body.String()))
			}
			return true
		}
		first := s.begin(writes("note"))
		second, err := s.tryBegin("bob", writes("note"))
		require.NoError(t, err)
		first.sent(first.json("POST", "/notes", `{"text":"first"}`))
		second.sent(second.json("POST", "/notes", `{"text":"second"}`))
		if !firstEndsFirst {
			first, second = second, first
		}
		first.restored()
		second.restored()
		require.Len(t, notes, 2)
	}
}
