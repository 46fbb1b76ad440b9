package guard_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
)

type entry struct {
	title, tags, summary string
	hidden               bool
}

// blog lists its entries in rows that share one blank form. Each entry has its own token for each action.
type blog struct {
	*board
	entries map[int]entry
	next    int
	// salt changes the tokens.
	salt string
}

const (
	blogRow = `<tr id="entry-{id}"><td><input type=checkbox name="entry[]" value="{id}">
		<div class=title>{title}</div><div class=summary>{summary}</div><span class=state>{hidden}</span>
		<a class=flip href="/do.php?action=show&amp;entry={id}&amp;_nonce={flip}">Show</a>
		<a class=bin href="/do.php?_nonce={bin}&amp;action=delete&amp;entry={id}">Delete</a></td></tr>`
	blogForm = `<form><input name=title><input name=tags></form>`
)

func newBlog(t *testing.T, policy, row, form string) *blog {
	b := &blog{board: newBoard(t, policy), next: 20, salt: "a", entries: map[int]entry{
		4: {title: "Four", summary: "Short"}, 5: {title: "Five", tags: "red,blue", summary: "A summary that is cut"},
	}}
	b.HandleFunc("GET /entries", func(w http.ResponseWriter, _ *http.Request) {
		rows := ""
		for _, id := range slices.Sorted(maps.Keys(b.entries)) {
			e := b.entries[id]
			rows += strings.NewReplacer("{id}", fmt.Sprint(id), "{title}", e.title, "{hidden}", fmt.Sprint(e.hidden),
				"{summary}", fmt.Sprintf("%.10s", e.summary), "{flip}", b.token("flip", id), "{bin}", b.token("bin", id),
			).Replace(row)
		}
		page(w, `<table>%s</table>%s<form action=/do.php><input type=hidden name=_nonce value=%s></form>`,
			rows, form, b.token("any", 0))
	})
	b.HandleFunc("/do.php", func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.FormValue("entry") + r.FormValue("entry_id"))
		e, token := b.entries[id], r.FormValue("_nonce")
		switch action := r.FormValue("action"); {
		case action == "inline-save":
			b.entries[id] = entry{title: r.FormValue("title"), tags: r.FormValue("tags"), summary: r.FormValue("summary")}
		case action == "add":
			b.next++
			b.entries[b.next] = entry{title: r.FormValue("title")}
		case action == "delete" && token == b.token("bin", id):
			delete(b.entries, id)
		case action == "moderate" && token == b.token("flip", id),
			action == "hide", action == "unhide" && token == b.token("any", 0):
			e.hidden = action == "hide" || r.FormValue("to") == "private"
			b.entries[id] = e
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return b
}

func (b *blog) token(action string, id int) string {
	return fmt.Sprintf("%s%s00%dff", b.salt, action, id)
}

func (b *blog) save(r *run, id int, change func(*entry)) gate.Verdict {
	e := b.entries[id]
	change(&e)
	return r.post("/do.php", url.Values{
		"action": {"inline-save"}, "entry_id": {fmt.Sprint(id)},
		"title": {e.title}, "tags": {e.tags}, "summary": {e.summary},
	}.Encode())
}

func titled(title string) func(*entry) { return func(e *entry) { e.title = title } }

func (r *run) click(path string) gate.Verdict {
	req := r.request("GET", path, "", "")
	req.Kind, req.Control = gate.Navigation, "Go"
	return r.do(req)
}

// taught returns the record "entry" of a demonstration.
func (b *blog) taught(show func(*run)) sandbox.Suggestion {
	r := b.teach("entry").open("/entries")
	show(r)
	e, err := r.end()
	require.NoError(b.t, err)
	return e.Suggestions[0]
}

// undoes checks that the server holds what it held before an edit.
func (b *blog) undoes(edit func(*run)) {
	before, r := maps.Clone(b.entries), b.begin(writes("entry")).open("/entries")
	edit(r)
	require.NotEqual(b.t, before, b.entries)
	r.restored()
	require.Equal(b.t, before, b.entries)
}

func TestTeachTakesNoOldValueFromASharedFormOrAText(t *testing.T) {
	b := newBlog(t, "", blogRow, blogForm)
	s := b.taught(func(r *run) {
		r.sent(b.save(r, 4, titled("Shown")))
		r.sent(b.save(r, 4, titled("Four")))
	})
	require.Contains(t, s.Why, "summary would be reported, and not undone; a change to tags would not be seen")

	b = newBlog(t, s.YAML, blogRow, blogForm)
	b.undoes(func(r *run) { r.sent(b.save(r, 5, titled("Other"))) })

	r := b.begin(writes("entry")).open("/entries")
	r.sent(b.save(r, 4, func(e *entry) { e.title, e.summary = "Other", "Changed" }))
	r.reported("summary")
	require.Equal(t, entry{title: "Four", summary: "Changed"}, b.entries[4])
}

func TestLearnTakesNoOldValueFromASharedForm(t *testing.T) {
	const form = `<form><input type=hidden name=entry_id><input name=title value=Untitled>
		<input name=tags><input name=summary></form>`
	b := newBlog(t, "", blogRow, form)
	s := b.learn(func(r *run) { b.save(r.open("/entries"), 4, titled("Shown")) })[0]
	require.False(t, s.Undoable, s.YAML)
}

func TestLearnTakesNoIDForAValue(t *testing.T) {
	const box = `<form><div class=other><input type=checkbox name="entry[]" value=9></div></form>`
	for name, edit := range map[string]func(*run){
		"link": func(r *run) { r.click("/do.php?action=hide&entry=5&_nonce=a1b2c3d4e5") },
		"form": func(r *run) { r.post("/do.php", "action=hide&entry=5") },
	} {
		b := newBlog(t, "", blogRow, box)
		s := b.learn(func(r *run) { edit(r.open("/entries")) })[0]
		require.Equal(t, "records", s.Key, name)
		require.False(t, s.Undoable, "%s: %s", name, s.YAML)
	}
}

// teachHiding hides an entry, and puts it back by a link with this query and a token.
func teachHiding(t *testing.T, query string) sandbox.Suggestion {
	b := newBlog(t, "", blogRow, "")
	return b.taught(func(r *run) {
		r.sent(r.post("/do.php", "action=hide&entry_id=4"))
		r.sent(r.click("/do.php?" + query + "&_nonce=" + b.token("any", 0)))
	})
}

func TestTeachKeepsTheTemplateOfATokenInAURL(t *testing.T) {
	s := teachHiding(t, "action=unhide&entry=4")
	require.True(t, s.Undoable, s.Why)
	b := newBlog(t, s.YAML, blogRow, "")
	b.salt = "b"
	b.undoes(func(r *run) { r.sent(r.post("/do.php", "action=hide&entry_id=5")) })
}

func TestTeachOffersNoRuleWithAMaskedValue(t *testing.T) {
	s := teachHiding(t, "action=unhide&entry=4&secret=sesame")
	require.False(t, s.Undoable, s.YAML)
	require.Contains(t, s.Why, "would hold a secret value")
	require.NotContains(t, s.Why, "sesame")

	r := newBlog(t, s.YAML, blogRow, "").begin(writes("entry")).open("/entries")
	r.refused(r.post("/do.php", "action=hide&entry_id=5"), "teach the record again")
}

func TestTeachFindsTheTokenInANewObjectsLink(t *testing.T) {
	for name, row := range map[string]string{
		"in its row": blogRow, "in a row without an id": strings.Replace(blogRow, ` id="entry-{id}"`, "", 1),
	} {
		for way, remove := range map[string]func(r *run, query string) gate.Verdict{
			"followed":       func(r *run, query string) gate.Verdict { return r.click("/do.php?" + query) },
			"sent by script": func(r *run, query string) gate.Verdict { return r.post("/do.php", query) },
		} {
			t.Run(name+", "+way, func(t *testing.T) {
				b := newBlog(t, "", row, "")
				s := b.taught(func(r *run) {
					r.sent(r.post("/do.php", "action=add&title=Shown"))
					r.sent(remove(r, "action=delete&entry=21&_nonce="+b.token("bin", 21)))
				})
				require.True(t, s.Undoable, s.Why)
				b = newBlog(t, s.YAML, row, "")
				b.next = 30
				b.undoes(func(r *run) {
					r.sent(r.post("/do.php", "action=add&title=Other"))
					b.meanwhile(func() { b.salt = "b" })
				})
			})
		}
	}
}

func TestTeachFindsTheTokenThatAnEditSharesWithItsUndo(t *testing.T) {
	moderate := func(b *blog, r *run, id int, to string) {
		r.sent(r.post("/do.php", fmt.Sprintf("action=moderate&id=%d&entry=%[1]d&to=%s&_nonce=%s",
			id, to, b.token("flip", id))))
	}
	b := newBlog(t, "", blogRow, "")
	s := b.taught(func(r *run) {
		moderate(b, r, 4, "private")
		moderate(b, r, 4, "public")
	})
	require.True(t, s.Undoable, s.Why)
	b = newBlog(t, s.YAML, blogRow, "")
	b.undoes(func(r *run) { moderate(b, r, 5, "private") })
}

func TestTeachSaysWhatToDoWithoutAToken(t *testing.T) {
	b := newBlog(t, "", strings.Replace(blogRow, "{bin}", "", 1), "")
	s := b.taught(func(r *run) {
		r.sent(r.post("/do.php", "action=add&title=Shown"))
		r.sent(r.post("/do.php", "action=delete&entry=21&_nonce="+b.token("bin", 21)))
	})
	require.False(t, s.Undoable)
	require.Contains(t, s.Why, "put it back another way")
}

func TestARuleLooksUpItsTokenAfterACrash(t *testing.T) {
	b := newBlog(t, `records:
  entry:
    match: POST /do.php action=add
    watch:
      id: {css: "input[name='entry[]']", attr: value}
      key: {css: "tr[id='entry-{new.id}'] a.bin", attr: href, regex: '\b_nonce=([^&#]+)'}
    undo: {send: "POST {url}", set: {_nonce: "{now.key}", action: delete, entry: "{new.id}"}}
`, blogRow, "")
	before, r := maps.Clone(b.entries), b.begin(writes("entry")).open("/entries")
	r.sent(r.post("/do.php", "action=add&title=Other"))
	r.Crash()
	b.meanwhile(func() { b.salt = "b" })
	_, err := b.sandbox.Recover(t.Context(), b.pending()[0].ID, &browser{user: "alice"})
	require.NoError(t, err)
	require.Equal(t, before, b.entries)
}

// This delete is confirmed by a POST of its own, sends its id in a serialised list, and has a token that ticks.
func TestTeachGetsPastAConfirmationAndATickingToken(t *testing.T) {
	serve := func(policy string) (*board, map[int]string) {
		b, names, next := newBoard(t, policy), map[int]string{}, 17+len(policy)
		ticks, lastRead := 0, time.Now()
		b.HandleFunc("GET /places.php", func(w http.ResponseWriter, _ *http.Request) {
			rows := ""
			for id, name := range names {
				rows += fmt.Sprintf(`<tr><td><a class=edit href="places.php?action=edit&amp;id=%d">%s</a>
					<a class=back href="places.php?reset=1">All</a>
					<input type=checkbox name=chk_%[1]d id=chk_%[1]d></td></tr>`, id, name)
			}
			if b.clock.Now().Sub(lastRead) >= time.Second {
				ticks++
			}
			lastRead = b.clock.Now()
			page(w, `<table>%s</table><form><input type=hidden name=stamp value=t%d></form>`, rows, ticks)
		})
		b.HandleFunc("POST /places.php", func(_ http.ResponseWriter, r *http.Request) {
			var id int
			ticks++ // as if each write took a second
			if r.FormValue("action") == "save" {
				next++
				names[next] = r.FormValue("name")
			} else if _, err := fmt.Sscanf(r.FormValue("items"), "a:1:{i:0;i:%d;}", &id); err == nil && r.FormValue("do_what") == "1" {
				delete(names, id)
			}
		})
		return b, names
	}
	b, _ := serve("")
	r := b.teach("place").open("/places.php")
	r.sent(r.post("/places.php", "action=save&name=Shown"))
	r.sent(r.post("/places.php", "action=actions&do_what=1&chk_18=on"))
	r.sent(r.post("/places.php", "action=actions&do_what=1&items="+url.QueryEscape("a:1:{i:0;i:18;}")))
	e, err := r.end()
	require.NoError(t, err)
	require.Len(t, e.Suggestions, 1, "a pass line for the confirmation would let every delete through")
	require.True(t, e.Suggestions[0].Undoable, e.Suggestions[0].Why)
	require.NotContains(t, e.Suggestions[0].YAML, "18")
	require.NotContains(t, strings.Join(e.Notes, "\n"), "left over")

	b, names := serve(e.Suggestions[0].YAML)
	r = b.begin(writes("place")).open("/places.php")
	r.sent(r.post("/places.php", "action=save&name=Other"))
	require.Len(t, names, 1)
	r.restored()
	require.Empty(t, names)
}
