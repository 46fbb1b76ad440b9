package guard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

// board is an application whose posts are changed through one dispatcher, and read in another shape.
type board struct {
	*site
	titles map[int]string
	pinned map[int]bool
	order  []int
}

func newBoard(t *testing.T, policy string) *board {
	b := &board{newSite(t, policy), map[int]string{7: "Seven", 8: "Eight", 9: "Nine"}, map[int]bool{}, []int{7, 8, 9}}
	b.HandleFunc("GET /board", func(w http.ResponseWriter, _ *http.Request) { page(w, `<h1>Board</h1>`) })
	b.HandleFunc("GET /api/posts", func(w http.ResponseWriter, _ *http.Request) {
		var posts []object
		for _, id := range b.order {
			title := object{"raw": b.titles[id], "rendered": "<b>" + b.titles[id] + "</b>"}
			posts = append(posts, object{"id": id, "title": title, "pinned": b.pinned[id]})
		}
		reply(w, http.StatusOK, posts)
	})
	b.HandleFunc("POST /ajax.php", func(w http.ResponseWriter, r *http.Request) {
		sent := body(r)
		id, _ := sent["id"].(float64)
		switch r.FormValue("action") {
		case "rename":
			b.titles[int(id)] = sent["title"].(string)
		case "toggle-pinned":
			if b.pinned[int(id)] = !b.pinned[int(id)]; !b.pinned[int(id)] {
				delete(b.pinned, int(id))
			}
		case "reorder":
			b.order = nil
			for _, id := range sent["ids"].([]any) {
				b.order = append(b.order, int(id.(float64)))
			}
		case "create":
			next := slices.Max(b.order) + 1 + len(b.log)
			b.titles[next], b.order = sent["title"].(string), append(b.order, next)
		case "delete":
			delete(b.titles, int(id))
			b.order = slices.DeleteFunc(b.order, func(other int) bool { return other == int(id) })
		}
		reply(w, http.StatusOK, object{})
	})
	return b
}

func (b *board) dump() string { return fmt.Sprint(b.titles, b.pinned, b.order) }

// opened has read the page and its posts.
func opened(r *run) *run {
	r.sent(r.open("/board").do(r.request("GET", "/api/posts", "", "")))
	return r
}

func (r *run) ajax(action, body string) gate.Verdict {
	req := r.request("POST", "/ajax.php?action="+action, "application/json", body)
	req.Control = "Save"
	return r.do(req)
}

func (b *board) learn(edit func(*run)) []sandbox.Suggestion {
	r := opened(b.begin(guard.Scope{Level: guard.Draft, Learn: true}))
	edit(r)
	e, _ := r.end() // a draft may fail its test
	require.Empty(b.t, b.writes(), "learning sends nothing")
	return e.Suggestions
}

// anyObject returns a suggested record as --wide does.
func anyObject(s sandbox.Suggestion) string {
	return regexp.MustCompile(`    only: .*\n`).ReplaceAllString(s.YAML, "")
}

// requireUndoes makes an edit under a suggested record, in a new application.
func requireUndoes(t *testing.T, s sandbox.Suggestion, action, body string) {
	require.True(t, s.Undoable, s.Why)
	b := newBoard(t, anyObject(s))
	before, r := b.dump(), opened(b.begin(writes(s.Name)))
	r.sent(r.ajax(action, body))
	require.NotEqual(t, before, b.dump())
	r.restored()
	require.Equal(t, before, b.dump())
}

func TestLearnWritesTheWatch(t *testing.T) {
	for action, bodies := range map[string][2]string{
		"rename":        {`{"id":7,"title":"Learned"}`, `{"id":9,"title":"Other"}`},
		"toggle-pinned": {`{"id":7}`, `{"id":8}`},
		"reorder":       {`{"ids":[8,7,9]}`, `{"ids":[9,8,7]}`},
	} {
		t.Run(action, func(t *testing.T) {
			lines := newBoard(t, "").learn(func(r *run) { r.ajax(action, bodies[0]) })
			require.Len(t, lines, 1)
			require.Contains(t, lines[0].YAML, "match: POST /ajax.php action="+action+"\n")
			require.Equal(t, action != "reorder", strings.Contains(lines[0].YAML, "only: {id: [7]}"), lines[0].YAML)
			requireUndoes(t, lines[0], action, bodies[1])
		})
	}
}

func TestLearnWatchesABoxForATruthValue(t *testing.T) {
	done := map[int]bool{1: false, 2: true}
	tasks := func(policy string) *board {
		b := newBoard(t, policy)
		b.HandleFunc("GET /tasks", func(w http.ResponseWriter, _ *http.Request) {
			const row = `<li data-id=%d><input type=checkbox name=done %s></li>`
			checked := map[bool]string{true: "checked"}
			page(w, row+row, 1, checked[done[1]], 2, checked[done[2]])
		})
		b.HandleFunc("POST /tasks", func(_ http.ResponseWriter, r *http.Request) {
			var id int
			var value bool
			require.NoError(t, json.NewDecoder(r.Body).Decode(&[]any{&id, &value}))
			done[id] = value
		})
		return b
	}
	line := tasks("").learn(func(r *run) { r.do(r.open("/tasks").action("a1", "Done", `[1,true]`)) })[0]
	for _, arguments := range []string{`[1,true]`, `[2,false]`} {
		r := tasks(anyObject(line)).begin(writes(line.Name)).open("/tasks")
		r.sent(r.do(r.action("a1", "Done", arguments)))
		require.Equal(t, done[1], done[2])
		r.restored()
		require.Equal(t, map[int]bool{1: false, 2: true}, done)
	}
}

func TestLearnAdvisesNoRecordThatCouldNotUndo(t *testing.T) {
	lines := newBoard(t, "").learn(func(r *run) {
		r.do(r.request("POST", "/ajax.php?action=save-layout", "application/json", `{"open":true}`))
		r.ajax("delete", `{"id":7}`)
		r.ajax("create", `{"title":"Ten"}`)
	})
	got := map[string]string{}
	for _, s := range lines {
		require.False(t, s.Undoable, s.YAML)
		got[s.Key] = s.Name
	}
	require.Equal(t, map[string]string{
		"drop": "POST /ajax.php action=save-layout", "risky": "POST /ajax.php action=delete", "records": "create",
	}, got)
}

func TestLearnDoubtsAFormThatShowsNothing(t *testing.T) {
	for control, form := range map[string]string{"Comment": "text=Hello", "Close": "text=&status=close"} {
		b := newBoard(t, "")
		b.HandleFunc("GET /posts/7", func(w http.ResponseWriter, _ *http.Request) {
			page(w, `<form method=post action=/posts/7/comments><textarea name=text></textarea>
				<button>Comment</button><button name=status value=close>Close</button></form>`)
		})
		lines := b.learn(func(r *run) {
			req := r.open("/posts/7").request("POST", "/posts/7/comments", "application/x-www-form-urlencoded", form)
			req.Control = control
			r.do(req)
		})
		require.False(t, lines[0].Undoable, control)
	}
}

func TestLearnWidensARecord(t *testing.T) {
	b := newBoard(t, `records:
  title:
    match: POST /ajax.php action=rename
    only: {id: [7]}
    watch: {title: {from: /api/posts, json: "#(id=={sent.id}).title.raw"}}
`)
	require.Empty(t, b.learn(func(r *run) { r.ajax("rename", `{"id":7,"title":"x"}`) }))
	lines := b.learn(func(r *run) { r.ajax("rename", `{"id":8,"title":"x"}`) })
	require.Len(t, lines, 1)
	require.Equal(t, "records:\n  title:\n    only: {id: [8]}\n", lines[0].YAML)
}

func (b *board) teach(record string) *run {
	return opened(b.begin(guard.Scope{Test: "teach", Level: guard.ControlledWrite, Records: []string{record}, Teach: record}))
}

func TestTeachDerivesACreate(t *testing.T) {
	b := newBoard(t, `risky: ["POST /ajax.php action=delete"]`)
	r := b.teach("post")
	r.sent(r.ajax("create", `{"title":"Shown"}`))
	made := fmt.Sprint(slices.Max(slices.Collect(maps.Keys(b.titles))))
	r.sent(r.ajax("delete", `{"id":`+made+`}`))
	e, err := r.end()
	require.NoError(t, err)
	require.NotContains(t, strings.Join(e.Notes, "\n"), guard.LeftOver)
	require.Empty(t, b.pending())
	require.NotRegexp(t, "Shown|"+made, e.Suggestions[0].YAML, "a rule holds no value of its demonstration")
	requireUndoes(t, e.Suggestions[0], "create", `{"title":"Another"}`)
}

func TestADemonstrationDeletesOnlyWhatItMade(t *testing.T) {
	b := newBoard(t, `risky: ["POST /ajax.php action=delete"]`)
	r := b.teach("post")
	r.sent(r.ajax("create", `{"title":"Shown"}`))
	require.Equal(t, gate.Refuse, r.ajax("delete", `{"id":7}`).Action)
	e, err := r.end()
	require.Error(t, err)
	require.Contains(t, b.titles, 7)
	require.False(t, e.Suggestions[0].Undoable)
	require.Contains(t, strings.Join(e.Notes, "\n"), "Shown")
}

func TestAnUndoClicksTheButtonOfItsObject(t *testing.T) {
	b := newBoard(t, `records:
  post:
    match: POST /ajax.php action=create
    watch: {id: {from: /list, css: li, attr: data-id}}
    undo: {submit: /list, click: "li[data-id='{new.id}'] button[value=bin]"}
`)
	b.HandleFunc("GET /list", func(w http.ResponseWriter, _ *http.Request) {
		rows := ""
		for _, id := range b.order {
			rows += fmt.Sprintf(`<li data-id=%d><form method=post><input type=hidden name=id value=%[1]d>
				<button name=do value=keep>Keep</button><button name=do value=bin>Bin</button></form></li>`, id)
		}
		page(w, "%s", rows)
	})
	b.HandleFunc("POST /list", func(_ http.ResponseWriter, r *http.Request) {
		if id, _ := strconv.Atoi(r.FormValue("id")); r.FormValue("do") == "bin" {
			delete(b.titles, id)
			b.order = slices.DeleteFunc(b.order, func(other int) bool { return other == id })
		}
	})
	before, r := b.dump(), opened(b.begin(writes("post")))
	r.sent(r.ajax("create", `{"title":"Ten"}`))
	r.restored()
	require.Equal(t, before, b.dump())
}
