package guard_test

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

const profilePolicy = "records:\n  profile:\n    match: POST /profile\n"

type profile struct {
	Name, Bio, Plan string
	News            bool
	Tags            []string
}

func marked(on bool, word string) string { return map[bool]string{true: word}[on] }

// profileForm has single-use tokens and a lock version, and tidies the name.
func (s *site) profileForm() *profile {
	p := &profile{Name: "Alice", Bio: "one\ntwo", Plan: "free", News: true, Tags: []string{"a"}}
	tokens, version := map[string]bool{"first": true}, 1
	s.HandleFunc("GET /profile", func(w http.ResponseWriter, _ *http.Request) {
		token := fmt.Sprint("token-", len(tokens))
		tokens[token] = true
		page(w, `<form action="/logout" method=post><input type=hidden name=csrf value=x></form>
			<form method=post><input type=hidden name=csrf value=%s><input type=hidden name=lock_version value=%d>
			<input name=name value="%s"><textarea name=bio>`+"\n"+`%s</textarea><input type=checkbox name=news %s>
			<select name=plan><option>free<option %s>pro</select>
			<select name=tags multiple><option %s>a<option %s>b</select>
			<input type=password name=password><input type=file name=photo>
			<button name=do value=save>Save</button><button name=do value=delete>Delete</button></form>`,
			token, version, html.EscapeString(p.Name), p.Bio, marked(p.News, "checked"), marked(p.Plan == "pro", "selected"),
			marked(slices.Contains(p.Tags, "a"), "selected"), marked(slices.Contains(p.Tags, "b"), "selected"))
	})
	s.HandleFunc("POST /profile", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !tokens[r.FormValue("csrf")] || r.FormValue("do") != "save":
			http.Error(w, "bad token or button", http.StatusForbidden)
		case r.FormValue("name") == "" || r.FormValue("lock_version") != fmt.Sprint(version) && r.FormValue("csrf") != "first":
			page(w, `<p class="error">Invalid</p>`)
		default:
			tokens[r.FormValue("csrf")], version = r.FormValue("csrf") == "first", version+1
			*p = profile{strings.Join(strings.Fields(r.FormValue("name")), " "), r.FormValue("bio"), r.FormValue("plan"), r.FormValue("news") != "", r.Form["tags"]}
			http.Redirect(w, r, "/profile", http.StatusSeeOther)
		}
	})
	return p
}

// filled is the untouched profile form as a browser sends it, with some fields replaced. "-" leaves one out.
func filled(pairs ...string) string {
	form, _ := url.ParseQuery("csrf=first&lock_version=1&name=Alice&bio=one%0D%0Atwo&news=on&plan=free&tags=a&password=&photo=&do=save")
	for pair := range slices.Chunk(pairs, 2) {
		if form[pair[0]] = strings.Split(pair[1], ","); pair[1] == "-" {
			form.Del(pair[0])
		}
	}
	return form.Encode()
}

func TestFormIsRestored(t *testing.T) {
	for name, edits := range map[string][]string{
		"text":                 {filled("name", "Edited")},
		"text that is tidied":  {filled("name", "  Edited   twice ")},
		"markup":               {filled("name", `"><b>&amp;`)},
		"checkbox and selects": {filled("news", "-", "plan", "pro", "tags", "a,b")},
		"emptied":              {filled("bio", "", "tags", "-")},
		"only line ends":       {filled()},
		"several writes":       {filled("name", "B"), filled("name", "C", "plan", "pro"), filled("name", "Alice")},
		"rejected":             {filled("name", "")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, profilePolicy)
			p := s.profileForm()
			before := *p
			r := s.begin(writes("profile")).open("/profile")
			for _, edit := range edits {
				r.sent(r.post("/profile", edit))
			}
			require.Equal(t, name == "rejected", text(before) == text(p))
			r.restored()
			require.Equal(t, before, *p)
		})
	}
}

func multipartOf(form, file string) (contentType, body string) {
	var b bytes.Buffer
	w := multipart.NewWriter(&b)
	values, _ := url.ParseQuery(form)
	values.Del("photo")
	for name := range values {
		_ = w.WriteField(name, values.Get(name))
	}
	_, _ = w.CreateFormFile("photo", file)
	_ = w.Close()
	return w.FormDataContentType(), b.String()
}

func TestMultipartForm(t *testing.T) {
	s := newSite(t, profilePolicy)
	p := s.profileForm()
	r := s.begin(writes("profile")).open("/profile")
	kind, data := multipartOf(filled("name", "Edited"), "me.png")
	r.refused(r.do(r.request("POST", "/profile", kind, data)), "photo is a file input")

	r = s.begin(writes("profile")).open("/profile")
	kind, data = multipartOf(filled("name", "Edited"), "")
	r.sent(r.do(r.request("POST", "/profile", kind, data)))
	require.Equal(t, "Edited", p.Name)
	r.restored()
	require.Equal(t, "Alice", p.Name)
}

func TestFormThatCannotBeUndoneIsRefused(t *testing.T) {
	for reason, form := range map[string]string{
		"password is a password input": filled("password", "new-password"),
		"has no field nickname":        filled("nickname", "Al"),
		"the button do does more":      filled("do", "delete"),
	} {
		s := newSite(t, profilePolicy)
		s.profileForm()
		r := s.begin(writes("profile")).open("/profile")
		r.refused(r.post("/profile", form), reason)
	}
	for _, form := range []string{
		`<form method=post action=/things><input name=x required><input name=n value=1></form>`,
		`<form method=post action=/things><textarea name=x></textarea><input type=hidden name=n value=1><button>Save</button></form>`,
		`<form method=post action=/things><input name=x value=default><input name=n value=1><button>Add thing</button></form>`,
		`<form method=post action=/things><input type=hidden name=x value=new><input type=hidden name=n value=1></form>`,
		`<p>no form</p>`,
	} {
		s := newSite(t, "records: {thing: {match: POST /things}}")
		s.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) { page(w, "%s", form) })
		r := s.begin(writes("thing")).open("/page")
		r.refused(r.post("/things", "x=new&n=1"), "cannot be undone")
	}
}

func TestFieldsAndValuesHoldOnWhatChanges(t *testing.T) {
	s := newSite(t, profilePolicy+"    fields: [name, plan]\n    values: {plan: [free]}")
	s.profileForm()
	r := s.begin(writes("profile")).open("/profile")
	r.refused(r.post("/profile", filled("news", "-")), "fields: [name, plan, news]")
	r = s.begin(writes("profile")).open("/profile")
	r.refused(r.post("/profile", filled("plan", "pro")), "values: {plan: [free, pro]}")
	r = s.begin(writes("profile")).open("/profile")
	r.sent(r.post("/profile", filled("name", "Edited")))
	require.Equal(t, []sandbox.Change{{Field: "name", Old: "Alice", New: "Edited"}}, r.restored().Writes[0].Changes)
}

func TestColleagueInAForm(t *testing.T) {
	s := newSite(t, profilePolicy)
	p := s.profileForm()
	r := s.begin(writes("profile")).open("/profile")
	r.sent(r.post("/profile", filled("name", "Edited", "plan", "pro")))
	s.meanwhile(func() { p.Name, p.Bio = "Edited by Rita", "hers" })
	e := r.reported("conflict", `name was "Alice"`)
	require.True(t, e.Recovery.Leftovers[0].Conflict)
	require.Equal(t, profile{"Edited by Rita", "hers", "free", true, []string{"a"}}, *p)
}

func TestUndoThatIsIgnoredIsReported(t *testing.T) {
	for _, status := range []int{200, 302, 303, 422} {
		s := newSite(t, profilePolicy)
		s.profileForm()
		r := s.begin(writes("profile")).open("/profile")
		r.sent(r.post("/profile", filled("name", "Edited")))
		s.before = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost {
				http.Redirect(w, r, "/profile", status)
			}
			return r.Method == http.MethodPost
		}
		r.reported(`name was "Alice", now "Edited"`)
	}
}

func TestOlderValueIsRestoredPastOneThatIsRefused(t *testing.T) {
	s := newSite(t, profilePolicy)
	p := s.profileForm()
	r := s.begin(writes("profile")).open("/profile")
	r.sent(r.post("/profile", filled("name", "B")))
	r.sent(r.post("/profile", filled("name", "C")))
	s.before = func(_ http.ResponseWriter, r *http.Request) bool { return r.FormValue("name") == "B" }
	r.restored()
	require.Equal(t, "Alice", p.Name)
}

func TestNothingIsReadBetweenAWriteAndItsPage(t *testing.T) {
	s := newSite(t, profilePolicy)
	s.profileForm()
	r := s.begin(writes("profile")).open("/profile")
	r.sent(r.post("/profile", filled("name", "Edited")))
	require.Equal(t, []string{"GET /me", "GET /profile", "GET /me", "GET /profile", "POST /profile"}, s.requests())
	r.restored()
}

func TestNoteBoxInAnEditFormIsNotCalledRestored(t *testing.T) {
	s := newSite(t, "records: {ticket: {match: 'POST /tickets/{id}'}}")
	s.HandleFunc("/tickets/1", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form method=post><input name=title value=T><textarea name=note></textarea></form>`)
	})
	r := s.begin(writes("ticket")).open("/tickets/1")
	r.sent(r.post("/tickets/1", "title=T&note=hello"))
	r.reported("nothing readable changed")
	require.Len(t, s.writes(), 1, "the note was submitted again")
}

type row struct{ id, qty string }

func (s *site) rowsForm() *[]row {
	rows := &[]row{{"7", "1"}, {"8", "1"}}
	s.HandleFunc("/rows", func(w http.ResponseWriter, r *http.Request) {
		page(w, `<form method=post>`)
		for i, item := range append(slices.Clone(*rows), row{}) {
			for n := range len(*rows) {
				if r.FormValue(fmt.Sprintf("form-%d-id", n)) == item.id && item.id != "" {
					item.qty = r.FormValue(fmt.Sprintf("form-%d-qty", n))
					(*rows)[i] = item
				}
			}
			page(w, `<input type=hidden name=form-%d-id value="%s"><input name=form-%[1]d-qty value="%[3]s"><input type=checkbox name=form-%[1]d-DELETE>`, i, item.id, item.qty)
		}
	})
	return rows
}

func TestRowsGoByTheirID(t *testing.T) {
	const edit = "form-0-id=7&form-0-qty=5&form-1-id=8&form-1-qty=1&form-2-id=&form-2-qty="
	s := newSite(t, "records: {rows: {match: POST /rows, fields: [qty]}}")
	rows := s.rowsForm()
	r := s.begin(writes("rows")).open("/rows")
	r.refused(r.post("/rows", edit+"3"), "new row")
	r = s.begin(writes("rows")).open("/rows")
	r.refused(r.post("/rows", edit+"&form-1-DELETE=on"), "deletes something")
	r = s.begin(writes("rows")).open("/rows")
	r.refused(r.post("/rows", strings.Replace(edit, "id=7", "id=6", 1)), "out of date")

	r = s.begin(writes("rows")).open("/rows")
	r.sent(r.post("/rows", edit))
	s.meanwhile(func() { *rows = slices.Insert(*rows, 0, row{"9", "5"}) })
	r.restored()
	require.Equal(t, []row{{"9", "5"}, {"7", "1"}, {"8", "1"}}, *rows)

	*rows = []row{{"7", "1"}, {"8", "1"}}
	r = s.begin(writes("rows")).open("/rows")
	r.sent(r.post("/rows", edit))
	s.meanwhile(func() { (*rows)[0] = row{"9", "5"} })
	r.reported("no longer at")
	require.Equal(t, []row{{"9", "5"}, {"8", "1"}}, *rows)
}

func TestRowWhoseIDIsTheBlankRowsNumber(t *testing.T) {
	s := newSite(t, "records: {rows: {match: POST /rows}}")
	rows := s.rowsForm()
	*rows = []row{{"1", "4"}}
	r := s.begin(writes("rows")).open("/rows")
	r.refused(r.post("/rows", "form-0-id=1&form-0-qty=4&form-1-id=&form-1-qty=3"), "new row")
	r = s.begin(writes("rows")).open("/rows")
	r.sent(r.post("/rows", "form-0-id=1&form-0-qty=5&form-1-id=&form-1-qty="))
	r.restored()
	require.Equal(t, []row{{"1", "4"}}, *rows)
}

func TestFormsThatShareAnAction(t *testing.T) {
	s := newSite(t, "records: {item: {match: POST /save}}")
	values := map[string]string{"1": "one", "2": "two"}
	s.HandleFunc("GET /list", func(w http.ResponseWriter, _ *http.Request) {
		for _, id := range []string{"1", "2"} {
			page(w, `<form method=post action=/save><input type=hidden name=which value=%s><input name=v value=%s></form>`, id, values[id])
		}
	})
	s.HandleFunc("POST /save", func(_ http.ResponseWriter, r *http.Request) { values[r.FormValue("which")] = r.FormValue("v") })
	r := s.begin(writes("item")).open("/list")
	r.sent(r.post("/save", "which=2&v=one"))
	r.restored()
	require.Equal(t, map[string]string{"1": "one", "2": "two"}, values)
}

func TestRenamedObjectIsFollowed(t *testing.T) {
	for _, oldRedirects := range []bool{true, false} {
		s := newSite(t, "records: {wiki: {match: 'POST /wiki/{slug}/edit', only: {slug: home}}}")
		title := "Home"
		slug := func() string { return strings.ToLower(strings.ReplaceAll(title, " ", "-")) }
		s.HandleFunc("/wiki/{slug}/edit", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.PathValue("slug") != slug() && oldRedirects:
				http.Redirect(w, r, "/wiki/"+slug()+"/edit", http.StatusMovedPermanently)
			case r.PathValue("slug") != slug():
				http.NotFound(w, r)
			case r.Method == http.MethodPost:
				title = r.FormValue("title")
				http.Redirect(w, r, "/wiki/"+slug(), http.StatusSeeOther)
			default:
				page(w, `<form method=post action="/wiki/%s/edit"><input name=title value="%s"></form>`, slug(), title)
			}
		})
		r := s.begin(writes("wiki")).open("/wiki/home/edit")
		r.sent(r.post("/wiki/home/edit", "title=New+Name"))
		r.sent(r.open("/wiki/new-name/edit").post("/wiki/new-name/edit", "title=Third"))
		r.restored()
		require.Equal(t, "Home", title)
	}
}

func TestRenameToASlugThatTheServerChooses(t *testing.T) {
	slugs := map[string]string{"Entrée": "entree", "Café au lait": "cafe-au-lait-2"}
	for _, asJSON := range []bool{false, true} {
		s := newSite(t, "records: {dish: {match: 'POST /dish/{slug}'}}")
		title := "Entrée"
		s.HandleFunc("/dish/{slug}", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.PathValue("slug") != slugs[title]:
				http.NotFound(w, r)
			case asJSON:
				title, _ = cmp.Or(body(r)["title"], any(title)).(string)
				reply(w, 200, object{"title": title, "slug": slugs[title]})
			case r.Method == http.MethodPost:
				title = r.FormValue("title")
				http.Redirect(w, r, "/dish/"+slugs[title], http.StatusSeeOther)
			default:
				page(w, `<form method=post><input name=title value="%s"></form>`, title)
			}
		})
		r := s.begin(writes("dish")).open("/dish/entree")
		if asJSON {
			r.sent(r.json("POST", "/dish/entree", `{"title":"Café au lait"}`))
		} else {
			r.sent(r.post("/dish/entree", "title=Caf%C3%A9+au+lait"))
		}
		require.Equal(t, "Café au lait", title)
		r.restored()
		require.Equal(t, "Entrée", title)
	}
}

func TestFormInAFragmentWithAnOverriddenVerb(t *testing.T) {
	s := newSite(t, "records: {contact: {match: 'PUT /contacts/{id}', fields: [name]}}")
	name := "Ann"
	s.HandleFunc("GET /contacts", func(w http.ResponseWriter, _ *http.Request) { page(w, "list") })
	s.HandleFunc("GET /contacts/1/edit", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form method=post action=/contacts/1><input type=hidden name=_method value=put><input name="contact[name]" value=%s></form>`, name)
	})
	s.HandleFunc("POST /contacts/1", func(_ http.ResponseWriter, r *http.Request) {
		if r.FormValue("_method") == "put" {
			name = r.FormValue("contact[name]")
		}
	})
	r := s.begin(writes("contact")).open("/contacts")
	r.sent(r.do(r.request("GET", "/contacts/1/edit", "", "")))
	r.sent(r.post("/contacts/1", "_method=put&contact[name]=Bea"))
	r.restored()
	require.Equal(t, "Ann", name)
}

func TestFormThatScriptSendsAsJSON(t *testing.T) {
	s := newSite(t, "records: {prefs: {match: POST /api/save}}")
	prefs := parse(`{"city":"Oslo","size":3,"dark":true}`)
	s.HandleFunc("GET /prefs", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form><input name=city value=%s><input name=size value=%v><input type=checkbox name=dark %s></form>`, prefs["city"], prefs["size"], marked(prefs["dark"] == true, "checked"))
	})
	s.HandleFunc("POST /api/save", func(_ http.ResponseWriter, r *http.Request) { prefs = body(r) })
	r := s.begin(writes("prefs")).open("/prefs")
	r.sent(r.json("POST", "/api/save", `{"city":"Oslo","size":4,"dark":false}`))
	r.restored()
	require.JSONEq(t, `{"city":"Oslo","size":3,"dark":true}`, text(prefs))
}

func TestRedirectedWriteIsUndoneOnce(t *testing.T) {
	s := newSite(t, "records: {c: {match: ['PATCH /old/{id}', 'PATCH /new/{id}']}}")
	c := s.resource("/new/1", `{"note":"old"}`)
	s.Handle("/old/1", http.RedirectHandler("/new/1", http.StatusTemporaryRedirect))
	scope := writes("c")
	scope.Writes = 1
	r := s.begin(scope)
	r.sent(r.json("PATCH", "/old/1", `{"note":"new"}`))
	hop := r.request("PATCH", "/new/1", "application/json", `{"note":"new"}`)
	hop.RedirectedFrom = s.url + "/old/1"
	r.sent(r.do(hop))
	r.restored()
	require.Equal(t, "old", c["note"])
	require.Equal(t, []string{"PATCH /old/1", "PATCH /new/1", "PATCH /new/1"}, s.writes())
}
