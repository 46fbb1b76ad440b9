package guard_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// places keeps its list's search term in the session, so what the list shows says little about what exists.
type places struct {
	*site
	names  map[int]string
	filter string
}

func newPlaces(t *testing.T, undo, location string) *places {
	p := &places{names: map[int]string{11: "Alpha", 12: "Beta"}, site: newSite(t, `records:
  place:
    match: POST /places action=save
    watch: {id: {from: /places, css: li, attr: data-id}}
    undo: `+undo)}
	p.HandleFunc("GET /places", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("filter") {
			p.filter = r.FormValue("filter")
		}
		rows := ""
		for _, id := range slices.Sorted(maps.Keys(p.names)) {
			if strings.Contains(p.names[id], p.filter) {
				rows += fmt.Sprintf(`<li data-id=%d>%s</li>`, id, p.names[id])
			}
		}
		page(w, "<ul>%s</ul>", rows)
	})
	p.HandleFunc("POST /places", func(w http.ResponseWriter, r *http.Request) {
		if id, _ := strconv.Atoi(r.FormValue("item")); id != 0 {
			delete(p.names, id)
			return
		}
		p.names[24] = r.FormValue("name")
		http.Redirect(w, r, location, http.StatusSeeOther)
	})
	p.HandleFunc("/places/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		if p.names[id] == "" {
			http.NotFound(w, r)
		} else if r.Method == http.MethodDelete {
			delete(p.names, id)
		}
	})
	return p
}

func TestASearchMakesNoOlderObjectTheTests(t *testing.T) {
	undos := map[string]string{
		"id in the body": `{send: "POST {url}", set: {action: bulk, item: "{new.id}"}}`,
		"id in the path": `{send: "DELETE /places/{new.id}"}`,
	}
	for way, undo := range undos {
		for _, location := range []string{"/places", "/places?action=edit&id=24"} {
			for _, c := range []struct {
				name, search string
				comesBack    bool
			}{
				{"Zulu", "a", false},        // never listed, and Beta appears
				{"Alpha two", "Bet", false}, // listed at first, and then Beta takes its place
				{"Alpha two", "a", true},    // listed at first, and then beside Beta
			} {
				t.Run(fmt.Sprint(way, location, c), func(t *testing.T) {
					p := newPlaces(t, undo, location)
					want := maps.Clone(p.names)
					r := p.begin(writes("place")).open("/places?filter=Alpha")
					r.sent(r.post("/places", "action=save&name="+c.name))
					r.open(location).open("/places?filter=" + c.search)
					if c.comesBack {
						r.restored()
					} else {
						r.reported()
						want[24] = c.name
					}
					require.Equal(t, want, p.names)

					// With the whole list in view, a recovery removes at most the test's own.
					p.meanwhile(func() { p.filter = "" })
					for _, journal := range p.pending() {
						_, err := p.sandbox.Recover(t.Context(), journal.ID, &browser{user: "alice"})
						require.Equal(t, p.names[24] != "", err != nil, "%v", err)
					}
					require.Equal(t, []string{"Alpha", "Beta"}, []string{p.names[11], p.names[12]})
				})
			}
		}
		t.Run(way+", hidden is not removed", func(t *testing.T) {
			p := newPlaces(t, undo, "/places")
			r := p.begin(writes("place")).open("/places?filter=Alpha")
			r.sent(r.post("/places", "action=save&name=Alp+Alpha"))
			r.open("/places")
			p.meanwhile(func() { p.names[11], p.filter = "Alpha one", "one" })
			r.reported()
			require.Contains(t, p.names, 24)
		})
	}
}
