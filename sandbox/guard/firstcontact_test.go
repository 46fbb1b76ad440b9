package guard_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestTeachDeletesOnlyWhatItMade(t *testing.T) {
	for _, policy := range []string{"", `risky: ["DELETE /tags/{id}"]`} {
		for _, path := range []string{"/tags/2", "/tags/green", "/tags/2?id=5", "/tags?ids[]=5&ids[]=2", "/tags/5"} {
			b := newBoard(t, policy)
			tags := b.collection("/tags", `{"name": "red"}`, `{"name": "green"}`, `{"name": "blue"}`, `{"name": "black"}`)
			r := b.teach("tag").open("/board")
			r.sent(r.do(r.request("GET", "/tags", "", "")))
			r.sent(r.json("POST", "/tags", `{"name": "violet"}`))
			verdict := r.json("DELETE", path, "")
			_, _ = r.end()
			require.Equal(t, path == "/tags/5", verdict.Action == gate.Send, "%s: %s", path, verdict.Reason)
			require.Contains(t, tags, "2")
		}
	}
	r := opened(newBoard(t, "").teach("post"))
	r.refused(r.ajax("delete", `{"id": 7}`), "not seen to make")
}

func TestTeachTakesAClientsTimeForNoToken(t *testing.T) {
	for _, now := range []func() any{
		func() any { return time.Now().UnixMicro() }, func() any { return time.Now().Format(time.RFC3339Nano) },
	} {
		send := func(r *run, fields string) {
			r.sent(r.ajax("rename", fmt.Sprintf(`{%s, "at": %s}`, fields, text(now()))))
		}
		r := opened(newBoard(t, "").teach("post"))
		send(r, `"id": 7, "title": "Shown"`)
		send(r, `"id": 7, "title": "Seven"`)
		e, err := r.end()
		require.NoError(t, err)
		require.True(t, e.Suggestions[0].Undoable, e.Suggestions[0].Why)

		b := newBoard(t, e.Suggestions[0].YAML)
		r = opened(b.begin(writes("post")))
		send(r, `"id": 8, "title": "Other"`)
		r.restored()
		require.Equal(t, "Eight", b.titles[8])
	}
}

func TestLearnLimitsTheObjectAndIgnoresWhatIsNeverServed(t *testing.T) {
	for path, only := range map[string]string{
		"/posts/post00000000001": "only: {id: [post00000000001]}", "/post?post_id=4": "only: {post_id: [4]}",
	} {
		b := newBoard(t, "")
		route, _, _ := strings.Cut(path, "?")
		b.resource(route, `{"title": "Old"}`)
		s := b.learn(func(r *run) { r.json("PUT", path, `{"title": "New", "dirty": true, "pending": []}`) })[0]
		require.Contains(t, s.YAML, only)
		require.Contains(t, s.YAML, "fields: [title]\n    ignore: [pending, dirty]")
	}
}

func TestAnIgnoredFieldThatIsStoredComesBack(t *testing.T) {
	s, stored := newSite(t, fmt.Sprintf(profileRecord, ", ignore: [notes]")), map[string]string{"name": "Ann", "notes": ""}
	s.storingForm(stored, func() string { return fmt.Sprintf(`<input name=notes value="%s">`, stored["notes"]) })
	r := s.begin(writes("profile")).open("/profile")
	r.sent(r.submit("/profile", "name=Bea&notes=kept"))
	r.restored()
	require.Equal(t, map[string]string{"name": "Ann", "notes": ""}, stored)
}

func TestLearnTellsApartFormsThatShareAnAction(t *testing.T) {
	b := newBoard(t, "")
	b.HandleFunc("GET /index.php", func(w http.ResponseWriter, r *http.Request) {
		page(w, `<form method=post action="/index.php?action=submit"><input name=%s value=old><input name=summary>
			<button>Save</button></form>`, r.FormValue("form"))
	})
	lines := b.learn(func(r *run) {
		for _, form := range []string{"pageText", "newTitle"} {
			r.open("/index.php?form="+form).submit("/index.php?action=submit", form+"=new&summary=why")
		}
	})
	require.Len(t, lines, 2)
	require.Contains(t, lines[0].YAML, "action=submit pageText=*\n    fields: [pageText]\n    ignore: [summary]")
	require.Contains(t, lines[1].YAML, "action=submit newTitle=*\n")
}

func TestAnIdentityThatIsAPostAndALoginAtARoute(t *testing.T) {
	s := newSite(t, "")
	s.HandleFunc("POST /whoami", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, object{"name": r.Header.Get("X-User")})
	})
	const policy = `base_url: ${APP_URL}
identity: {from: POST /whoami, json: name}
accounts: [{name: alice, login: alice@example.test}]
login: {page: "/app/#/login", fill: {"#user": "{account}"}}
`
	for _, more := range []string{"", "risky: [POST /whoami]"} {
		p, err := load(t, policy+more)
		require.NoError(t, err)
		s.sandbox, err = guard.New(p)
		require.NoError(t, err)
		r, err := s.tryBegin("alice", guard.Scope{})
		if more != "" {
			require.ErrorContains(t, err, "risky")
			continue
		}
		require.NoError(t, err)
		_, err = r.open("/app/").end()
		require.NoError(t, err)
		_, steps, err := s.sandbox.LoginSteps("alice")
		require.NoError(t, err)
		require.Equal(t, "alice@example.test", steps[0].Fill[0].Value)
	}
}

func TestLearnTellsApartThePagesAndButtonsOfOneScript(t *testing.T) {
	b := newBoard(t, "")
	b.HandleFunc("GET /wiki.php", func(w http.ResponseWriter, r *http.Request) {
		page(w, `<form method=post action=/wiki.php><input type=hidden name=do value=admin>
			<input type=hidden name=page value=%s><input name=title value=old><button name=fn[modify]>Save</button></form>`,
			r.FormValue("page"))
	})
	lines := b.learn(func(r *run) {
		r.open("/wiki.php?do=admin&page=users").open("/wiki.php?do=admin&page=users&fn[edit][ann]=1&sectok=0123456789")
		r.submit("/wiki.php", "do=admin&page=users&title=new&fn[modify]=")
		r.open("/wiki.php?do=admin&page=config").submit("/wiki.php", "do=admin&page=config&title=new")
		link := r.request("GET", "/wiki.php?do=admin&page=config&flip=1&sectok=0123456789", "", "")
		link.Kind = gate.Navigation
		r.do(link)
	})
	require.Len(t, lines, 3)
	require.Contains(t, lines[0].YAML, "POST /wiki.php do=admin page=users fn[modify]=*")
	require.Contains(t, lines[1].YAML, "POST /wiki.php do=admin page=config\n")
	require.Contains(t, lines[2].YAML, "GET /wiki.php do=admin page=config sectok=*")
}

func TestTeachDeletesByABoxThatIsNamedAfterItsObject(t *testing.T) {
	serve := func(policy string) (*board, map[string]bool) {
		b, users := newBoard(t, policy), map[string]bool{"ann": true, "zoe": true}
		b.HandleFunc("/users.php", func(w http.ResponseWriter, r *http.Request) {
			_, rows := r.ParseForm(), ""
			if r.PostForm.Has("fn[add]") {
				users[r.PostForm.Get("login")] = true
			}
			for _, name := range slices.Sorted(maps.Keys(users)) {
				if !r.PostForm.Has("fn[add]") && r.PostForm.Has("delete["+name+"]") {
					delete(users, name)
				} else {
					rows += fmt.Sprintf(`<tr class=user><td><input type=checkbox name="delete[%s]"><td><a href=#>%[1]s</a>`, name)
				}
			}
			page(w, `<form method=post><table>%s</table><button name=fn[delete]>Delete</button></form>
				<form method=post><input name=login required><button name=fn[add]>Add</button></form>`, rows)
		})
		return b, users
	}
	b, users := serve("")
	r := b.teach("user").open("/users.php")
	r.sent(r.submit("/users.php", "login=erin&fn[add]="))
	require.Equal(t, gate.Refuse, r.submit("/users.php", "delete[ann]=on&fn[delete]=").Action)
	_, _ = r.end()
	require.Contains(t, users, "ann")

	b, _ = serve("")
	r = b.teach("user").open("/users.php")
	r.sent(r.submit("/users.php", "login=erin&fn[add]="))
	r.sent(r.submit("/users.php", "delete[erin]=on&fn[delete]="))
	e, err := r.end()
	require.NoError(t, err)
	require.Contains(t, e.Suggestions[0].YAML, "{new.", e.Suggestions[0].Why)

	b, users = serve(e.Suggestions[0].YAML)
	r = b.begin(writes("user")).open("/users.php")
	r.sent(r.submit("/users.php", "login=frank&fn[add]="))
	r.restored()
	require.Equal(t, map[string]bool{"ann": true, "zoe": true}, users)
}
