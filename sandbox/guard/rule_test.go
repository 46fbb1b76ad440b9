package guard_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

const tagPolicy = `records:
  tag:
    match: POST /tags/add
    watch: {id: {from: "/tags?name={sent.name}", css: input.pick, attr: value}}
    undo: {submit: "/tags/{new.id}/delete"}
`

func (s *site) tagPages() map[string]string {
	tags, next := map[string]string{"1": "sale"}, 1
	s.HandleFunc("GET /tags", func(w http.ResponseWriter, r *http.Request) {
		for id, name := range tags {
			if name == r.FormValue("name") {
				page(w, `<input class=pick value=%s>`, id)
			}
		}
	})
	s.HandleFunc("/tags/add", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			page(w, `<form method=post><input name=name required></form>`)
			return
		}
		next++
		tags[fmt.Sprint(next)] = r.FormValue("name")
		http.Redirect(w, r, "/tags", http.StatusFound)
	})
	s.HandleFunc("/tags/{id}/{action}", func(w http.ResponseWriter, r *http.Request) {
		switch id := r.PathValue("id"); {
		case tags[id] == "":
			http.NotFound(w, r)
		case r.FormValue("sure") == "yes":
			delete(tags, id)
		case r.FormValue("name") != "":
			tags[id] = r.FormValue("name")
		case r.PathValue("action") == "edit":
			page(w, `<form method=post><input name=name value="%s"></form>`, tags[id])
		default:
			page(w, `<form method=post action=/logout><button>Out</button></form><form method=post><input type=hidden name=sure value=yes><button>Yes</button></form>`)
		}
	})
	return tags
}

func TestCreateByRule(t *testing.T) {
	for name, more := range map[string]func(r *run){
		"alone":       func(*run) {},
		"twice":       func(r *run) { r.sent(r.post("/tags/add", "name=a%26b+c")) },
		"then edited": func(r *run) { r.sent(r.open("/tags/2/edit").post("/tags/2/edit", "name=renamed")) },
		"then edited and deleted": func(r *run) {
			r.sent(r.open("/tags/2/edit").post("/tags/2/edit", "name=renamed"))
			r.sent(r.post("/tags/2/delete", "sure=yes"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, tagPolicy)
			tags := s.tagPages()
			r := s.begin(writes("tag")).open("/tags/add")
			r.sent(r.post("/tags/add", "name=a%26b+c"))
			more(r)
			r.restored()
			require.Equal(t, map[string]string{"1": "sale"}, tags)
		})
	}
}

func TestRuleLeavesAnAmbiguousNewObjectAlone(t *testing.T) {
	s := newSite(t, tagPolicy)
	tags := s.tagPages()
	r := s.begin(writes("tag")).open("/tags/add")
	r.sent(r.post("/tags/add", "name=eco"))
	s.meanwhile(func() { tags["9"] = "eco" })
	r.reported("conflict")
	require.Len(t, tags, 3)
}

func TestWatchThatSeesNothingIsNotCalledRestored(t *testing.T) {
	s := newSite(t, strings.Replace(tagPolicy, "input.pick", "input.renamed", 1))
	s.tagPages()
	r := s.begin(writes("tag")).open("/tags/add")
	r.sent(r.post("/tags/add", "name=eco"))
	r.reported("nothing readable changed")
}

func TestDeleteAtLocation(t *testing.T) {
	for _, watch := range []string{"", ", watch: {ids: {from: /notes, json: 'items.#.id'}}"} {
		s := newSite(t, "records: {note: {match: POST /notes, undo: {send: 'DELETE {location}'}"+watch+"}}")
		notes := s.collection("/notes", `{"text":"theirs"}`)
		r := s.begin(writes("note"))
		r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
		r.forward(r.request("POST", "/notes", "application/json", `{"text":"hers"}`))
		r.restored()
		require.Equal(t, []string{"1", "3"}, slices.Sorted(maps.Keys(notes)))
	}
}

func TestDeleteAtALocationThatAnswersNo404(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusFound} {
		s := newSite(t, "records: {note: {match: POST /notes, undo: {send: 'DELETE {location}'}}}")
		notes := s.collection("/notes")
		s.before = func(w http.ResponseWriter, r *http.Request) bool {
			answers := r.Method == http.MethodGet && r.URL.Path == "/notes/1" && (status != http.StatusFound || len(notes) == 0)
			if answers {
				http.Redirect(w, r, "/notes", status)
			}
			return answers
		}
		r := s.begin(writes("note"))
		r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
		r.restored()
		require.Empty(t, notes)
	}
}

func TestDeleteThatARuleRestores(t *testing.T) {
	s := newSite(t, `records:
  note:
    match: DELETE /notes/{id}
    watch: {text: {from: /notes, json: "items.#(id=={id}).text"}}
    undo: {send: "PUT /restore/{id}", set: {text: "{old.text}", id: 1}}
`)
	notes := s.collection("/notes", `{"text":"theirs"}`)
	s.HandleFunc("PUT /restore/{id}", func(_ http.ResponseWriter, r *http.Request) { notes[r.PathValue("id")] = body(r) })
	r := s.begin(writes("note"))
	r.sent(r.json("DELETE", "/notes/1", ""))
	require.Empty(t, notes)
	r.restored()
	require.JSONEq(t, `{"1":{"id":1,"text":"theirs"}}`, text(notes))
}

func TestReplayWithTheWatchedValue(t *testing.T) {
	s := newSite(t, "records: {title: {match: 'POST /ajax action=rename', fields: [title], watch: {title: {css: h1}}}}\npass: ['POST /ajax action=heartbeat']")
	title := "Old & good"
	s.HandleFunc("GET /issue", func(w http.ResponseWriter, _ *http.Request) { page(w, "<h1> %s </h1>", title) })
	s.HandleFunc("POST /ajax", func(_ http.ResponseWriter, r *http.Request) {
		if r.FormValue("action") == "rename" {
			title = r.FormValue("title")
		}
	})
	r := s.begin(writes("title")).open("/issue")
	r.sent(r.post("/ajax", "action=heartbeat"))
	r.sent(r.post("/ajax", "action=rename&title=New"))
	r.restored()
	require.Equal(t, "Old & good", title)

	r = s.begin(writes("title")).open("/issue")
	r.sent(r.post("/ajax", "action=rename&title=New"))
	s.meanwhile(func() { title = "Hers" })
	r.reported("conflict", "Old & good")
	require.Equal(t, "Hers", title)

	r = s.begin(writes("title")).open("/issue")
	require.Equal(t, gate.Refuse, r.post("/ajax?action=heartbeat", "action=rename&title=New").Action)
	_, _ = r.end()

	r = s.begin(writes("title")).open("/me")
	r.post("/ajax", "action=rename&title=New")
	kind, _ := r.Stopped()
	require.Equal(t, gate.StopShape, kind)
	require.Equal(t, "Hers", title)
}

func TestGETThatWrites(t *testing.T) {
	s := newSite(t, `records:
  star:
    match: GET /do/{verb}
    watch: {link: {css: a, attr: href}}
    undo: {send: "GET {new.link}"}
`)
	next := "star"
	s.HandleFunc("GET /repo", func(w http.ResponseWriter, _ *http.Request) { page(w, `<a href="/do/%s">`, next) })
	s.HandleFunc("GET /do/{verb}", func(_ http.ResponseWriter, r *http.Request) {
		next = map[string]string{"star": "unstar", "unstar": "star"}[r.PathValue("verb")]
	})
	r := s.begin(guard.Scope{})
	r.refused(r.do(r.request("GET", "/do/star", "", "")), "read-only")
	r = s.begin(writes("star")).open("/repo")
	for _, verb := range []string{"star", "unstar", "star"} {
		r.sent(r.do(r.request("GET", "/do/"+verb, "", "")))
	}
	r.restored()
	require.Equal(t, "star", next)
}

func TestSideEffectThatAnUndoRepeatsIsUndoneAgain(t *testing.T) {
	s := newSite(t, `records:
  save: {match: "PATCH /c/{id}"}
  subscription:
    match: PATCH /c/{id}
    watch: {on: {from: /sub, json: on}}
    undo: {send: PUT /sub, set: {on: "{old.on}"}}
`)
	c, sub := s.resource("/c/1", customer), s.resource("/sub", `{"on":false}`)
	s.before = func(_ http.ResponseWriter, r *http.Request) bool {
		sub["on"] = sub["on"] == true || r.Method == http.MethodPatch
		return false
	}
	r := s.begin(writes("save", "subscription"))
	r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
	r.restored()
	require.Equal(t, []any{"old", false}, []any{c["note"], sub["on"]})
}

const graphQLPolicy = `pass: ["POST /graphql mutation=markSeen", "POST /graphql operationName=Persisted"]
risky: ["POST /graphql mutation=wipe"]
records:
  user:
    match: POST /graphql operationName=Rename
    only: {id: 1}
    fields: [name]
    watch: {name: {from: /graphql, query: "{ user(id: {sent.id}) { name } }", json: data.user.name}}
`

func TestGraphQLMutationIsReplayed(t *testing.T) {
	s := newSite(t, graphQLPolicy)
	name := "Ann"
	s.HandleFunc("POST /graphql", func(w http.ResponseWriter, r *http.Request) {
		if variables, ok := body(r)["variables"].(object); ok {
			name = variables["input"].(object)["name"].(string)
		}
		reply(w, 200, object{"data": object{"user": object{"name": name}}})
	})
	rename := `{"query":"mutation Rename($id: ID, $input: I) { rename(id: $id, input: $input) { name } }","variables":{"id":%d,"input":{%s}}}`
	r := s.begin(writes("user"))
	r.refused(r.json("POST", "/graphql", fmt.Sprintf(rename, 2, `"name":"Bea"`)), "allows only id 1")
	r = s.begin(writes("user"))
	require.Contains(t, r.json("POST", "/graphql", fmt.Sprintf(rename, 1, `"name":"Bea","admin":true`)).Reason, "changes variables.input.admin")
	_, _ = r.end()
	r = s.begin(writes("user"))
	r.sent(r.json("POST", "/graphql", fmt.Sprintf(rename, 1, `"name":"Bea"`)))
	require.Equal(t, "Bea", name)
	r.restored()
	require.Equal(t, "Ann", name)
}

func TestAToggleIsUndoneByTheActionThatTookItsPlace(t *testing.T) {
	s, next := newSite(t, `records:
  star:
    match: POST /repo/action/star
    watch: {next: {from: /repo, css: form, attr: action, regex: "/action/(.+)"}}
    undo: {send: "POST /repo/action/{new.next}"}`), "star"
	s.HandleFunc("GET /repo", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form action=/repo/action/fork></form><form action=/repo/action/%s></form>`, next)
	})
	s.HandleFunc("POST /repo/action/{verb}", func(_ http.ResponseWriter, r *http.Request) {
		next = map[string]string{"star": "unstar", "unstar": "star"}[r.PathValue("verb")]
	})
	r := s.begin(writes("star")).open("/repo")
	r.sent(r.post("/repo/action/star", ""))
	r.restored()
	require.Equal(t, "star", next)
}
