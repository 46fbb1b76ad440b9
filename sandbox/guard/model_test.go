package guard_test

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/loaner/loaner/sandbox"
)

// TestRollbackAgainstAModel runs random writes, colleagues' edits, failing
// undos and crashes. Every value is unique, so each says whose it is. The seed
// is fixed unless -rapid.seed gives another.
func TestRollbackAgainstAModel(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		require.NoError(t, seed.Value.Set("1"))
	}
	s := newSite(t, "records: {o: {match: ['PATCH /o/{id}', 'PUT /o/{id}', 'POST /o/{id}']}}")
	keys := []string{"a", "b", "c"}
	data := map[string]string{} // by "object/key"
	s.HandleFunc("/o/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, sent, doc := r.PathValue("id"), object{}, object{}
		if id != "form" {
			sent = body(r)
		}
		for _, key := range keys {
			if value := r.PostFormValue(key); value != "" {
				sent[key] = value
			}
			if value, ok := sent[key].(string); ok {
				data[id+"/"+key] = value
			}
			doc[key] = data[id+"/"+key]
		}
		if id == "form" {
			page(w, `<form method=post><input name=a value=%s><input name=b value=%s><input name=c value=%s></form>`, doc["a"], doc["b"], doc["c"])
		} else {
			reply(w, 200, doc)
		}
	})

	rapid.Check(t, func(t *rapid.T) {
		objects := []string{"form", "patch", "put"}
		s.meanwhile(func() {
			s.before = nil
			for _, id := range objects {
				for _, key := range keys {
					data[id+"/"+key] = "first"
				}
			}
		})
		for _, j := range s.pending() { // of a case that failed
			require.NoError(t, s.sandbox.Discard(t.Context(), j.ID))
		}
		want := maps.Clone(data) // the newest value that is not the test's
		r := s.begin(writes("o"))
		defer r.Crash()
		for n := range rapid.IntRange(1, 12).Draw(t, "steps") {
			id, key := rapid.SampledFrom(objects).Draw(t, "object"), rapid.SampledFrom(keys).Draw(t, "key")
			if rapid.IntRange(0, 3).Draw(t, "who") == 0 {
				s.meanwhile(func() { data[id+"/"+key] = fmt.Sprint("theirs", n) })
				want[id+"/"+key] = fmt.Sprint("theirs", n)
				continue
			}
			all, form := object{}, url.Values{}
			for _, k := range keys {
				if all[k] = data[id+"/"+k]; k == key {
					all[k] = fmt.Sprint("mine", n)
				}
				form.Set(k, all[k].(string))
			}
			switch id {
			case "form":
				r.sent(r.open("/o/form").post("/o/form", form.Encode()))
			case "put":
				r.sent(r.json("PUT", "/o/put", text(all)))
			default:
				r.sent(r.json("PATCH", "/o/patch", text(object{key: all[key]})))
			}
		}

		// An undo works (0), is ignored (200), fails (500), or works and then fails (-1).
		faults := rapid.SliceOfN(rapid.SampledFrom([]int{0, 0, 0, 200, 500, -1}), 0, 6).Draw(t, "faults")
		ignored := false
		s.meanwhile(func() {
			s.before = func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodGet || len(faults) == 0 {
					return false
				}
				fault := faults[0]
				if faults, ignored = faults[1:], ignored || fault == 200; fault == -1 {
					s.ServeHTTP(httptest.NewRecorder(), r)
				}
				if fault == -1 || fault == 500 {
					w.WriteHeader(http.StatusInternalServerError)
				}
				return fault != 0
			}
		})
		var reported []sandbox.Leftover
		note := func(e *sandbox.Evidence, err error) {
			require.Equal(t, err == nil, len(e.Recovery.Leftovers) == 0, "%v", err)
			if e.Recovery.State != sandbox.RecoveryPending {
				reported = append(reported, e.Recovery.Leftovers...)
			}
		}
		if rapid.Bool().Draw(t, "crash") {
			r.Crash()
		} else {
			note(r.end())
		}
		unfinished := func(w sandbox.WriteEvidence) bool { return w.Recovery == sandbox.RecoveryPending }
		for attempts := 0; len(s.pending()) > 0; attempts++ {
			require.Less(t, attempts, 8, "the journal never ends")
			if j := s.pending()[0]; slices.ContainsFunc(j.Writes, unfinished) {
				note(s.sandbox.Recover(t.Context(), j.ID, r.browser))
			} else {
				require.NoError(t, s.sandbox.Discard(t.Context(), j.ID))
			}
		}

		for name, value := range data {
			if value == want[name] {
				continue
			}
			require.True(t, strings.HasPrefix(value, "mine"), "%s is %s: someone else's %s was overwritten", name, value, want[name])
			require.True(t, ignored, "%s is still %s, though every undo could work", name, value)
			told := false
			for _, l := range reported {
				told = told || strings.HasSuffix(l.Object+"/"+l.Field, name) && l.Old == want[name]
			}
			require.True(t, told, "%s is %s, and no report has its old value %s: %+v", name, value, want[name], reported)
		}
	})
}
