package guard_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
)

// These applications follow the conventions of widespread frameworks.

func TestCheckboxWithAHiddenTwin(t *testing.T) {
	for name, c := range map[string]struct{ markup, field, checked, unchecked string }{
		"Rails":   {`<input type=hidden name="user[admin]" value=0><input type=checkbox name="user[admin]" value=1 %s>`, "user[admin]", "0,1", "0"},
		"ASP.NET": {`<input type=checkbox name=Input.admin value=true %s><input type=hidden name=Input.admin value=false>`, "Input.admin", "true,false", "false"},
	} {
		for _, was := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " from ", was), func(t *testing.T) {
				endings(t, func(t *testing.T, restore func(*run)) {
					s := newSite(t, fmt.Sprintf("records: {user: {match: 'PATCH /users/{id}', values: {admin: [%t]}}}", !was))
					sends := map[bool]string{true: c.checked, false: c.unchecked}
					stored := sends[was]
					s.HandleFunc("GET /users/1/edit", func(w http.ResponseWriter, _ *http.Request) {
						page(w, `<form method=post action=/users/1><input type=hidden name=_method value=patch>`+c.markup, marked(stored == c.checked, "checked"))
					})
					s.HandleFunc("POST /users/1", func(w http.ResponseWriter, r *http.Request) {
						if r.FormValue("_method") == "patch" {
							stored = strings.Join(r.Form[c.field], ",")
						}
						http.Redirect(w, r, "/users/1", http.StatusSeeOther)
					})
					r := s.begin(writes("user")).open("/users/1/edit")
					r.sent(r.submit("/users/1", url.Values{"_method": {"patch"}, c.field: strings.Split(sends[!was], ",")}.Encode()))
					require.Equal(t, sends[!was], stored)
					restore(r)
					require.Equal(t, sends[was], stored)
				})
			})
		}
	}
}

// editForm serves markup at /edit with the one value in it, and returns the bodies that were posted there.
func (s *site) editForm(contentType, markup, name string, value *string) *[]string {
	var posted []string
	s.HandleFunc("GET /edit", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = fmt.Fprintf(w, markup, *value)
	})
	s.HandleFunc("POST /edit", func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		form, _ := url.ParseQuery(string(data))
		posted, *value = append(posted, string(data)), form.Get(name)
		http.Redirect(w, r, "/edit", http.StatusSeeOther)
	})
	return &posted
}

func TestUndoIsWhatTheBrowserWouldSend(t *testing.T) {
	for name, c := range map[string]struct{ markup, field, sent, undo string }{
		"repeated names keep their order": {
			`<form method=post><input name=v value=%s><input name=k value=a><input name=q value=1><input name=k value=b><input name=q value=2>`, "v",
			"v=new&k=a&q=1&k=b&q=2", "v=old&k=a&q=1&k=b&q=2",
		},
		"Web Forms link button": {
			`<form method=post><input type=hidden name=__EVENTTARGET><input type=hidden name=__VIEWSTATE value=%[1]s><input name=ctl00$Main$v value=%[1]s>`, "ctl00$Main$v",
			"__EVENTTARGET=save&__VIEWSTATE=old&ctl00%24Main%24v=new", "__EVENTTARGET=save&__VIEWSTATE=new&ctl00%24Main%24v=old",
		},
		"form between a table's rows": {
			`<table><form method=post><tr><td><input name=v value=%s></td></tr></form></table><input name=search value=x>`, "v",
			"v=new", "v=old",
		},
		"values that the browser tidies": {
			`<form method=post><input name=v value=%s><input type=color name=c value=#FF0000><input type=datetime-local name=t value=2030-01-02T03:04:00>`, "v",
			"v=new&c=%23ff0000&t=2030-01-02T03%3A04", "v=old&c=%23FF0000&t=2030-01-02T03%3A04%3A00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, "records: {r: {match: POST /edit, fields: [v]}}")
				posted := s.editForm("text/html", c.markup, c.field, new("old"))
				r := s.begin(writes("r")).open("/edit")
				r.sent(r.submit("/edit", c.sent))
				restore(r)
				require.Equal(t, []string{c.sent, c.undo}, *posted)
			})
		})
	}
}

func TestPageThatIsNotInUTF8(t *testing.T) {
	const form = `<form method=post><input name=v value="%s">`
	for name, c := range map[string]struct{ contentType, markup, old, sent, shown string }{
		"Latin-1":        {"text/html; charset=iso-8859-1", form + `<input name=w value="&Aring;s">`, "Jos\xe9", "v=Zo%EB&w=%C5s", "Zoë"},
		"to ASCII":       {"text/html; charset=iso-8859-1", form, "Jos\xe9", "v=Zoe", "Zoe"},
		"Shift JIS":      {"text/html", "<meta charset=shift_jis>" + form, "\x93\xfa\x96\x7b", "v=%95%5C", "表"},
		"none declared":  {"text/html", form, "Jose", "v=Zo%EB", "Zoë"},
		"UTF-8 unstated": {"text/html", strings.Repeat(" ", 2000) + form, "José", "v=Zo%C3%AB", "Zoë"},
	} {
		for _, rule := range []string{"", ", watch: {v: {css: 'input[name=v]'}}"} {
			t.Run(name+rule, func(t *testing.T) {
				endings(t, func(t *testing.T, restore func(*run)) {
					s := newSite(t, "records: {r: {match: POST /edit, fields: [v], values: {v: ["+c.shown+"]}"+rule+"}}")
					value := c.old
					posted := s.editForm(c.contentType, c.markup, "v", &value)
					r := s.begin(writes("r")).open("/edit")
					r.sent(r.submit("/edit", c.sent))
					restore(r)
					require.Equal(t, c.old, value)
					_, untouched, _ := strings.Cut(c.sent, "&")
					require.Contains(t, (*posted)[1], untouched)
				})
			})
		}
	}
	s := newSite(t, "records: {r: {match: POST /edit}}")
	s.editForm("text/html; charset=utf-8", form, "v", new("Jos\xe9"))
	r := s.begin(writes("r")).open("/edit")
	r.refused(r.submit("/edit", "v=new"), "charset")
}

func TestXSRFCookieThatEveryAnswerChanges(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, customerPolicy)
		c, cookies := s.resource("/c/1", customer), map[string]string{}
		s.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) { page(w, `<meta name=csrf-token content=plain-token>`) })
		s.before = func(w http.ResponseWriter, r *http.Request) bool {
			cookies["XSRF-TOKEN"] = fmt.Sprint("sealed", len(s.log), "%3D")
			token := r.Header.Get("X-Xsrf-Token")
			if r.Method != http.MethodGet && (!strings.HasPrefix(token, "sealed") || !strings.HasSuffix(token, "=")) {
				w.WriteHeader(419)
				return true
			}
			return false
		}
		r := s.begin(writes("customer")).open("/page")
		r.browser.cookies = cookies
		r.header.Set("X-Xsrf-Token", "sealed0=")
		r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
		require.Equal(t, "new", c["note"])
		restore(r)
		require.Equal(t, "old", c["note"])
	})
}

func TestEnvelopeOnBothSides(t *testing.T) {
	for _, c := range []struct{ key, listed string }{{"data", "note"}, {"customer", "note"}, {"customer", "customer.note"}} {
		for _, verb := range []string{"PUT", "PATCH"} {
			t.Run(fmt.Sprint(verb, c), func(t *testing.T) {
				endings(t, func(t *testing.T, restore func(*run)) {
					s := newSite(t, customerPolicy+"    fields: ["+c.listed+"]")
					o := parse(`{"id":1,"note":"old","tier":"free","created":"2020"}`)
					s.HandleFunc("/c/1", func(w http.ResponseWriter, r *http.Request) {
						if sent, _ := body(r)[c.key].(object); sent["created"] == nil {
							maps.Copy(o, sent)
						}
						_, _ = io.WriteString(w, ")]}',\n"+text(object{c.key: o, "meta": object{"took": 1}}))
					})
					r := s.begin(writes("customer"))
					r.refused(r.json(verb, "/c/1", text(object{c.key: object{"tier_id": 2}})), "another shape")
					r = s.begin(writes("customer"))
					r.sent(r.json(verb, "/c/1", text(object{c.key: object{"note": "new", "tier": "free"}})))
					require.Equal(t, "new", o["note"])
					restore(r)
					require.Equal(t, "old", o["note"])
				})
			})
		}
	}
}

// rawResource serves what it was last sent, and returns that.
func (s *site) rawResource(path, stored string) *string {
	s.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, stored) })
	s.HandleFunc("PUT "+path, func(_ http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		stored = string(data)
	})
	return &stored
}

func TestJSONValuesComeBackExactly(t *testing.T) {
	for old, sent := range map[string]string{
		`{"id":9007199254740993,"n":12345678901234567890,"price":1.10}`: `{"id":9007199254740993,"n":12345678901234567891,"price":2}`,
		`{"note":"a","version":"one"}`:                                  `{"note":"b","version":"two"}`,
		`{"version":1}`:                                                 `{"version":2}`,
		`{"due_at":"2020-01-01T00:00:00Z","note":"a"}`:                  `{"due_at":"NOW","note":"b"}`,
		`{"note":"<&>\u2028😀"}`:                                         `{"note":""}`,
	} {
		t.Run(old, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, customerPolicy)
				stored := s.rawResource("/c/1", old)
				r := s.begin(writes("customer"))
				r.sent(r.json("PUT", "/c/1", strings.Replace(sent, "NOW", time.Now().Format(time.RFC3339), 1)))
				restore(r)
				require.Equal(t, old, *stored)
			})
		})
	}
}

func TestConditionalWrites(t *testing.T) {
	for name, c := range map[string]struct{ request, response, format string }{
		"version in the body": {"If-Match", "", `"%d"`},
		"bare version":        {"If-Match", "", `%d`},
		"weak ETag":           {"If-Match", "Etag", `W/"%d"`},
		"date":                {"If-Unmodified-Since", "Last-Modified", "Wed, 0%d Jan 2020 00:00:00 GMT"},
	} {
		t.Run(name, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, customerPolicy)
				o, version := s.resource("/c/1", `{"note":"old","version":1}`), 1
				s.before = func(w http.ResponseWriter, r *http.Request) bool {
					switch tag := fmt.Sprintf(c.format, version); {
					case r.Method == http.MethodGet:
						w.Header().Set(cmp.Or(c.response, "Other"), tag)
					case r.Header.Get(c.request) != tag:
						w.WriteHeader(http.StatusPreconditionFailed)
						return true
					default:
						version++
						o["version"] = version
					}
					return false
				}
				r := s.begin(writes("customer"))
				r.header.Set(c.request, fmt.Sprintf(c.format, 1))
				r.sent(r.json("PATCH", "/c/1", `{"note":"new"}`))
				restore(r)
				require.JSONEq(t, `{"note":"old","version":3}`, text(o))
			})
		})
	}
}

func TestMergePatch(t *testing.T) {
	var merge func(into, patch object)
	merge = func(into, patch object) {
		for key, value := range patch {
			inner, nested := into[key].(object)
			if more, ok := value.(object); ok && nested {
				merge(inner, more)
			} else if into[key] = value; value == nil {
				delete(into, key)
			}
		}
	}
	for _, patch := range []string{`{"address":{"floor":2}}`, `{"address":{"zip":null},"note":null}`, `{"address":null}`} {
		t.Run(patch, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, customerPolicy)
				o := parse(customer)
				s.HandleFunc("/c/1", func(w http.ResponseWriter, r *http.Request) {
					merge(o, body(r))
					reply(w, http.StatusOK, o)
				})
				r := s.begin(writes("customer"))
				r.sent(r.do(r.request("PATCH", "/c/1", "application/merge-patch+json", patch)))
				require.NotEqual(t, parse(customer), o)
				restore(r)
				require.Equal(t, parse(customer), o)
			})
		})
	}
}

func TestAnswersToACreate(t *testing.T) {
	for name, answer := range map[string]func(w http.ResponseWriter){
		"Location alone": func(w http.ResponseWriter) { w.Header().Set("Location", "/notes/3"); w.WriteHeader(http.StatusCreated) },
		"nothing":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusCreated) },
		"wrapped":        func(w http.ResponseWriter) { reply(w, 201, parse(`{"data":{"id":3,"text":"mine"}}`)) },
		"id alone":       func(w http.ResponseWriter) { reply(w, 200, parse(`{"ok":true,"id":3}`)) },
		"its parent":     func(w http.ResponseWriter) { reply(w, 201, parse(`{"id":1,"notes":[{"id":3,"text":"mine"}]}`)) },
		"a job":          func(w http.ResponseWriter) { reply(w, 200, parse(`{"id":2,"status":"done"}`)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, notePolicy)
			notes := s.collection("/notes", `{"text":"theirs"}`)
			s.before = func(w http.ResponseWriter, r *http.Request) bool {
				if r.Method == http.MethodPost {
					s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/notes", strings.NewReader(`{"text":"hers"}`)))
					s.ServeHTTP(httptest.NewRecorder(), r)
					answer(w)
				}
				return r.Method == http.MethodPost
			}
			r := s.begin(writes("note"))
			r.sent(r.json("POST", "/notes", `{"text":"mine"}`))
			r.restored()
			require.Equal(t, []string{"1", "2"}, slices.Sorted(maps.Keys(notes)))
		})
	}
}

func TestPersistedMutationIsReplayed(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, graphQLPolicy)
		name := "Ann"
		s.HandleFunc("POST /graphql", func(w http.ResponseWriter, r *http.Request) {
			if sent := body(r); sent["extensions"] != nil {
				name = sent["variables"].(object)["name"].(string)
			}
			reply(w, 200, object{"data": object{"user": object{"name": name}}})
		})
		r := s.begin(writes("user"))
		r.sent(r.json("POST", "/graphql", `[{"operationName":"Persisted","id":"1"},{"query":"{ a }"}]`))
		r.sent(r.json("POST", "/graphql", `{"operationName":"Rename","variables":{"id":1,"name":"Bea"},"extensions":{"persistedQuery":{"version":1,"sha256Hash":"ab"}}}`))
		require.Equal(t, "Bea", name)
		restore(r)
		require.Equal(t, "Ann", name)
	})
}

func TestWriteThatIsTurnedDownWithStatus200(t *testing.T) {
	for _, answer := range []string{
		`<form method=post action=/save><input name=v value=new></form>Too short`,
		`<span class="text-danger field-validation-error">Too short</span>`,
		`<div id=error_explanation><h2>Too short</h2></div>`,
		`{"code":422,"message":"Too short"}`,
		`{"status":"fail"}`,
		`{"data":{"save":{"userErrors":[{"message":"Too short"}]}}}`,
	} {
		s := newSite(t, "records: {r: {match: POST /save}}")
		s.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) {
			page(w, `<form method=post action=/save><input name=v value=old>`)
		})
		s.HandleFunc("POST /save", func(w http.ResponseWriter, _ *http.Request) { page(w, "%s", answer) })
		r := s.begin(writes("r")).open("/page")
		r.sent(r.submit("/save", "v=new"))
		require.Equal(t, sandbox.RecoveryRestored, r.restored().Writes[0].Recovery)
		require.Len(t, s.writes(), 1)
	}
}

func TestCreateThatTheServerRewrites(t *testing.T) {
	s := newSite(t, notePolicy)
	notes := s.collection("/notes", `{"text":"theirs"}`)
	s.before = func(_ http.ResponseWriter, r *http.Request) bool {
		r.Body = io.NopCloser(strings.NewReader(`{"text":"🙂"}`))
		return false
	}
	r := s.begin(writes("note"))
	r.sent(r.json("POST", "/notes", `{"text":":smile:"}`))
	require.Len(t, notes, 2)
	r.restored()
	require.JSONEq(t, `{"1":{"id":1,"text":"theirs"}}`, text(notes))
}

func TestRuleDeletesWithAnOverriddenVerbAndTheGeneralToken(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {post: {match: POST /posts, watch: {link: {css: a, attr: href}}, undo: {send: 'DELETE {new.link}'}}}")
		links := ""
		s.HandleFunc("GET /posts", func(w http.ResponseWriter, _ *http.Request) {
			page(w, `<meta name=csrf-param content=authenticity_token><meta name=csrf-token content=general>%s
				<form method=post><input type=hidden name=authenticity_token value=create><input name=title required></form>`, links)
		})
		s.HandleFunc("POST /posts", func(http.ResponseWriter, *http.Request) { links = `<a href=/posts/1>` })
		s.HandleFunc("/posts/1", func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("authenticity_token") == "general" && r.FormValue("_method") == "DELETE" {
				links = ""
			} else {
				w.WriteHeader(http.StatusForbidden)
			}
		})
		r := s.begin(writes("post")).open("/posts")
		r.sent(r.submit("/posts", "authenticity_token=create&title=Hi"))
		restore(r)
		require.Empty(t, links)
	})
}
