package guard_test

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These tests hold the undo of a form to the least change, and to what the server has afterwards.

func TestLastChipComesBack(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {post: {match: POST /post}}")
		tags := []string{"eco"}
		s.HandleFunc("/post", func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				r.PostFormValue("title")
				tags = r.PostForm["tags[]"]
			}
			chips := ""
			for _, tag := range tags {
				chips += `<input type=hidden name="tags[]" value=` + tag + `>`
			}
			page(w, `<form method=post><input name=title value=T>%s</form>`, chips)
		})
		r := s.begin(writes("post")).open("/post")
		r.sent(r.submit("/post", "title=T"))
		restore(r)
		require.Equal(t, []string{"eco"}, tags)
	})
}

func TestFieldThatAChoiceHidesKeepsItsValue(t *testing.T) {
	for _, sent := range []string{"kind=person&name=N", "kind=person&name=N&vat=DE1"} {
		endings(t, func(t *testing.T, restore func(*run)) {
			s := newSite(t, "records: {c: {match: POST /c}}")
			kind, vat := "company", "DE1"
			s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					if kind = r.PostFormValue("kind"); kind == "company" {
						vat = r.PostFormValue("vat")
					}
				}
				page(w, `<form method=post><select name=kind><option>person<option %s>company</select><input name=name value=N>%s</form>`,
					marked(kind == "company", "selected"), marked(kind == "company", `<input name=vat value="`+vat+`">`))
			})
			r := s.begin(writes("c")).open("/c")
			r.sent(r.submit("/c", sent))
			restore(r)
			require.Equal(t, []string{"company", "DE1"}, []string{kind, vat})
		})
	}
}

func TestDisabledOptionIsNotSubmitted(t *testing.T) {
	s := newSite(t, "records: {c: {match: POST /c}}")
	c := url.Values{"name": {"old"}}
	s.HandleFunc("/c", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			r.PostFormValue("name")
			c = r.PostForm
		}
		page(w, `<form method=post><input name=name value=%s><select name=size><option disabled selected>Choose<option>S</select>
			<select name=tone><optgroup disabled><option selected>Loud</optgroup></select>
			<fieldset disabled><input name=secret_note value=x></fieldset></form>`, c.Get("name"))
	})
	r := s.begin(writes("c")).open("/c")
	r.sent(r.submit("/c", "name=new"))
	r.restored()
	require.Equal(t, url.Values{"name": {"old"}}, c)
}

func TestMultipartKeepsItsOrder(t *testing.T) {
	for name, rule := range map[string]string{"form": "", "watch": ", watch: {1_name: {from: /c, css: b}}"} {
		t.Run(name, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, "records: {c: {match: POST /c, ignore: ['0']"+rule+"}}")
				c := map[string]string{"1_name": "old", "1_bio": "text"}
				s.HandleFunc("GET /c", func(w http.ResponseWriter, _ *http.Request) {
					page(w, `<b>%s</b>`+marked(rule == "", `<form method=post><input name=1_name value="%[1]s"><input name=1_bio value=text></form>`), c["1_name"])
				})
				// The last part stands for those before it.
				s.HandleFunc("POST /c", func(_ http.ResponseWriter, r *http.Request) {
					parts, err := r.MultipartReader()
					require.NoError(t, err)
					c = map[string]string{}
					for part, _ := parts.NextPart(); part != nil && part.FormName() != "0"; part, _ = parts.NextPart() {
						value, _ := io.ReadAll(part)
						c[part.FormName()] = string(value)
					}
				})
				var sent strings.Builder
				for _, part := range [][2]string{{"1_name", "new"}, {"1_bio", "text"}, {"0", `["$K1"]`}} {
					fmt.Fprintf(&sent, "--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", part[0], part[1])
				}
				r := s.begin(writes("c")).open("/c")
				r.sent(r.do(r.request("POST", "/c", "multipart/form-data; boundary=b", sent.String()+"--b--\r\n")))
				restore(r)
				require.Equal(t, map[string]string{"1_name": "old", "1_bio": "text"}, c)
			})
		})
	}
}

func TestEditSummaryAndAnOddlyNamedTokenFailNoTest(t *testing.T) {
	endings(t, func(t *testing.T, restore func(*run)) {
		s := newSite(t, "records: {wiki: {match: POST /wiki, ignore: [why]}}")
		content, issued, valid := "old", 0, map[string]bool{}
		s.HandleFunc("GET /wiki", func(w http.ResponseWriter, _ *http.Request) {
			issued++
			ticket := strings.Repeat(string(rune('a'+issued)), 8)
			valid[ticket] = true
			page(w, `<form method=post><input type=hidden name=ticket value=%s><textarea name=content>%s</textarea>
				<input name=why></form>`, ticket, content)
		})
		s.HandleFunc("POST /wiki", func(w http.ResponseWriter, r *http.Request) {
			if !valid[r.FormValue("ticket")] {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			content, valid[r.FormValue("ticket")] = r.FormValue("content"), false
			http.Redirect(w, r, "/wiki", http.StatusSeeOther)
		})
		r := s.begin(writes("wiki")).open("/wiki")
		r.sent(r.submit("/wiki", "ticket=bbbbbbbb&content=new&why=typo"))
		restore(r.open("/wiki"))
		require.Equal(t, "old", content)
	})
}

func TestUndoSendsTheNonceOfItsOwnAction(t *testing.T) {
	const watch = "match: POST /save, watch: {v: {from: /p, css: b}"
	for name, c := range map[string]struct{ record, undo string }{
		"form":   {"match: POST /save", "/save"},
		"replay": {watch + "}", "/save"},
		"given":  {watch + ", nonce: {from: /p, css: a, attr: data-nonce}}, undo: {send: POST /reset, set: {v: '{old.v}', _wpnonce: '{old.nonce}'}}", "/reset"},
	} {
		t.Run(name, func(t *testing.T) {
			endings(t, func(t *testing.T, restore func(*run)) {
				s := newSite(t, "records: {p: {"+c.record+"}}")
				v := "old"
				s.HandleFunc("GET /p", func(w http.ResponseWriter, _ *http.Request) {
					page(w, `<form method=post action=/logout><input type=hidden name=_wpnonce value=for-logout></form>
						<b>%s</b><a data-nonce=for-reset></a>
						<form method=post action=/save><input type=hidden name=_wpnonce value=for-save><input name=v value=%[1]s></form>
						<form method=post action=/trash><input type=hidden name=_wpnonce value=for-trash></form>`, v)
				})
				s.HandleFunc("POST /{action}", func(w http.ResponseWriter, r *http.Request) {
					if r.FormValue("_wpnonce") != "for-"+r.PathValue("action") {
						w.WriteHeader(http.StatusForbidden)
						return
					}
					v = r.FormValue("v")
				})
				r := s.begin(writes("p")).open("/p")
				r.sent(r.post("/save", "_wpnonce=for-save&v=new"))
				restore(r)
				require.Equal(t, "old", v)
				require.Equal(t, []string{"POST /save", "POST " + c.undo}, s.writes())
			})
		})
	}
}
