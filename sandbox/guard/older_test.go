package guard_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// tagList serves tags a page at a time with no total, as JSON and as a page, and gets or creates one for a POST.
type tagList struct {
	*site
	names map[int]string
	// paging is how a later page is reached: by "page", by a "link", or not at all.
	paging            string
	status, size      int
	newestFirst, bare bool
	dated, duplicates bool
	search            string
}

func newTagList(t *testing.T, record string) *tagList {
	l := &tagList{
		site:  newSite(t, "records: {tag: {match: POST /tags"+record+"}}"),
		names: map[int]string{1: "red", 2: "green", 3: "blue", 4: "black"}, status: http.StatusOK, size: 2,
	}
	l.HandleFunc("GET /tags", l.list)
	l.HandleFunc("POST /tags", l.create)
	l.HandleFunc("/tags/{id}", func(w http.ResponseWriter, r *http.Request) {
		switch id, _ := strconv.Atoi(r.PathValue("id")); {
		case l.names[id] == "":
			http.NotFound(w, r)
		case r.Method == http.MethodDelete:
			delete(l.names, id)
		default:
			reply(w, http.StatusOK, object{"id": id, "name": l.names[id]})
		}
	})
	return l
}

func (l *tagList) list(w http.ResponseWriter, r *http.Request) {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(l.names)), func(id int) bool {
		return !strings.Contains(l.names[id], l.search)
	})
	if l.newestFirst {
		slices.Reverse(ids)
	}
	n, _ := strconv.Atoi(r.FormValue(l.paging))
	n = max(n, 1)
	if l.paging == "link" && n*l.size < len(ids) {
		w.Header().Set("Link", fmt.Sprintf(`</tags?link=%d>; rel="next"`, n+1))
	}
	items, rows := []object{}, ""
	for _, id := range ids[min(len(ids), (n-1)*l.size):min(len(ids), n*l.size)] {
		items = append(items, object{"id": id, "name": l.names[id]})
		rows += fmt.Sprintf(`<li data-id=%d><a href="/tags/%[1]d">%s</a></li>`, id, marked(!l.bare, l.names[id]))
	}
	if strings.Contains(r.Header.Get("Accept"), "json") {
		reply(w, http.StatusOK, items)
	} else {
		page(w, "<p>Last added: %s</p><ul>%s</ul>", l.names[slices.Max(slices.Collect(maps.Keys(l.names)))], rows)
	}
}

func (l *tagList) create(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PostFormValue("name"), fmt.Sprint(body(r)["name"]))
	id, made := max(4, slices.Max(slices.Collect(maps.Keys(l.names))))+1, time.Now()
	for old := range l.names {
		if l.names[old] == name && !l.duplicates {
			id, made = old, made.Add(-time.Hour)
		}
	}
	l.names[id] = name
	tag := object{"id": id, "name": name}
	if l.dated {
		tag["created_at"] = made.Format(time.RFC3339Nano)
	}
	switch l.status {
	case http.StatusSeeOther:
		http.Redirect(w, r, fmt.Sprint("/tags/", id), l.status)
	case http.StatusFound:
		http.Redirect(w, r, "/tags", l.status)
	case http.StatusNoContent:
		w.WriteHeader(l.status)
	default:
		reply(w, l.status, tag)
	}
}

const (
	byLocation  = `, undo: {send: "DELETE {location}"}`
	byJSONWatch = `, watch: {id: {from: /tags, json: "#.id"}}, undo: {send: "DELETE /tags/{new.id}"}`
	byPageWatch = `, watch: {id: {from: /tags, css: li, attr: data-id}}, undo: {send: "DELETE /tags/{new.id}"}`
)

func TestAnOlderObjectInAnAnswerIsNotDeleted(t *testing.T) {
	records := []string{"", byLocation, byJSONWatch, `, watch: {id: {from: /tags, json: "#.id"}}` + byLocation}
	for _, record := range records {
		for _, paging := range []string{"page", "link", "unknown"} {
			for _, status := range []int{http.StatusOK, http.StatusNoContent, http.StatusSeeOther} {
				t.Run(fmt.Sprint(record, paging, status), func(t *testing.T) {
					l := newTagList(t, record)
					l.paging, l.status = paging, status
					r := l.begin(writes("tag"))
					r.sent(r.json("POST", "/tags", `{"name": "blue"}`))
					l.meanwhile(func() { delete(l.names, 1); l.names[9] = "theirs" })
					_, _ = r.end()
					require.Equal(t, map[int]string{2: "green", 3: "blue", 4: "black", 9: "theirs"}, l.names)
				})
			}
		}
	}
}

func TestANewObjectOnALaterPageIsDeletedOnEvidence(t *testing.T) {
	for _, record := range []string{"", byLocation} {
		for evidence, give := range map[string]func(*tagList){
			"pages": func(l *tagList) { l.paging = "page" },
			"links": func(l *tagList) { l.paging = "link" },
			"201":   func(l *tagList) { l.status = http.StatusCreated },
			"time":  func(l *tagList) { l.dated = true },
			"none":  func(*tagList) {},
		} {
			t.Run(record+evidence, func(t *testing.T) {
				l := newTagList(t, record)
				give(l)
				r := l.begin(writes("tag"))
				if r.sent(r.json("POST", "/tags", `{"name": "violet"}`)); evidence == "none" {
					r.reported("may have existed")
					require.Len(t, l.names, 5)
					return
				}
				r.restored()
				require.Len(t, l.names, 4)
			})
		}
	}
}

func TestA201ForAnObjectThatLooksOlderDeletesNothing(t *testing.T) {
	l := newTagList(t, "")
	l.status, l.dated = http.StatusCreated, true
	r := l.begin(writes("tag"))
	r.sent(r.json("POST", "/tags", `{"name": "blue"}`))
	r.reported("may have existed")
	require.Len(t, l.names, 4)
}

func TestAFormThatRedirectsToAnOlderObjectDeletesNothing(t *testing.T) {
	for _, name := range []string{"red", "blue"} {
		l := newTagList(t, byLocation)
		l.status = http.StatusSeeOther
		r := l.begin(writes("tag"))
		r.sent(r.submit("/tags", "name="+name))
		r.reported("left alone")
		require.Len(t, l.names, 4)
	}
}

func TestAnOlderObjectThatComesIntoViewStays(t *testing.T) {
	for how, change := range map[string]func(*tagList){
		"a row is deleted":        func(l *tagList) { delete(l.names, 1) },
		"the last row is deleted": func(l *tagList) { delete(l.names, 2) },
		"the search changes":      func(l *tagList) { l.search = "blu" },
	} {
		for _, name := range []string{"violet", "dark blue", "red"} {
			for _, flags := range []string{"", "bare", "early", "bare early", "script", "bare script"} {
				t.Run(how+name+flags, func(t *testing.T) {
					l := newTagList(t, byPageWatch)
					l.status, l.bare, l.duplicates = http.StatusFound, strings.Contains(flags, "bare"), true
					if strings.Contains(flags, "script") {
						l.status = http.StatusNoContent
					}
					r := l.begin(writes("tag")).open("/tags")
					r.sent(r.post("/tags", "name="+name))
					if strings.Contains(flags, "early") {
						l.meanwhile(func() { change(l) })
					}
					if l.status == http.StatusFound {
						r.open("/tags")
					}
					l.meanwhile(func() { change(l) })
					_, err := r.end()
					require.Equal(t, "blue", l.names[3])
					require.Equal(t, err == nil, l.names[5] == "", "%v", err)
				})
			}
		}
	}
}

func TestANewObjectThatPushesAnotherOffThePageIsDeleted(t *testing.T) {
	for _, bare := range []bool{false, true} {
		for _, status := range []int{http.StatusFound, http.StatusNoContent} {
			l := newTagList(t, byPageWatch)
			l.status, l.bare, l.newestFirst = status, bare, true
			r := l.begin(writes("tag")).open("/tags")
			if r.sent(r.post("/tags", "name=violet")); status == http.StatusFound {
				r.open("/tags")
			}
			r.restored()
			require.Len(t, l.names, 4)
		}
	}
}

func TestANewObjectWithAShortNameIsKnownByIt(t *testing.T) {
	for _, name := range []string{"QA", "R+%26+D&commit=Create"} {
		l := newTagList(t, byPageWatch)
		l.status, l.size = http.StatusFound, 10
		r := l.begin(writes("tag")).open("/tags")
		r.sent(r.submit("/tags", "name="+name))
		r.restored()
		require.Len(t, l.names, 4)
	}
}

func TestTheTwinOfACreateIsReported(t *testing.T) {
	for _, record := range []string{"", byLocation, byJSONWatch, byPageWatch} {
		t.Run(record, func(t *testing.T) {
			l := newTagList(t, record)
			l.size, l.status, l.duplicates = 10, http.StatusCreated, true
			r := l.begin(writes("tag"))
			l.before = func(_ http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodPost {
					l.create(httptest.NewRecorder(), httptest.NewRequest("POST", "/", strings.NewReader(`{"name": "violet"}`)))
				}
				return false
			}
			r.sent(r.json("POST", "/tags", `{"name": "violet"}`))
			r.reported("5")
			require.Equal(t, []string{"violet", ""}, []string{l.names[5], l.names[6]})
		})
	}
}

func TestAnObjectThatASearchHidesIsNotTakenForRemoved(t *testing.T) {
	for _, record := range []string{"", byJSONWatch, byPageWatch} {
		t.Run(record, func(t *testing.T) {
			l := newTagList(t, record)
			l.size, l.status = 10, http.StatusCreated
			l.before = func(w http.ResponseWriter, r *http.Request) bool {
				hidden := r.Method == http.MethodGet && strings.HasPrefix(r.URL.Path, "/tags/")
				if hidden {
					http.NotFound(w, r)
				}
				return hidden
			}
			r := l.begin(writes("tag")).open("/tags")
			r.sent(r.json("POST", "/tags", `{"name": "violet"}`))
			r.open("/tags")
			l.meanwhile(func() { l.search = "bl" })
			r.reported()
			require.Len(t, l.names, 5)
		})
	}
}
