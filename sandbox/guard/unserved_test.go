package guard_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// storingForm stores all that is posted to it. Its markup, after the name, is the test's.
func (s *site) storingForm(stored map[string]string, markup func() string) {
	s.HandleFunc("GET /profile", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form method=post><input name=name value="%s">%s</form>`, stored["name"], markup())
	})
	s.HandleFunc("POST /profile", func(w http.ResponseWriter, r *http.Request) {
		for name := range stored {
			stored[name] = r.PostFormValue(name)
		}
		http.Redirect(w, r, "/profile", http.StatusSeeOther)
	})
}

const profileRecord = "records: {profile: {match: [POST /profile, PATCH /profile]%s}}"

func TestAFieldThatScriptFillsInIsNotBlanked(t *testing.T) {
	for source, script := range map[string]string{
		"script":   `<script>document.querySelector("[name=phone]").value = "555 0100"</script>`,
		"document": "",
		"unknown":  "",
	} {
		t.Run(source, func(t *testing.T) {
			s, stored := newSite(t, fmt.Sprintf(profileRecord, "")), map[string]string{"name": "Ann", "phone": "555 0100"}
			s.storingForm(stored, func() string { return "<input name=phone>" + script })
			s.resource("/contact", `{"phone": "555 0100"}`)
			r := s.begin(writes("profile")).open("/profile")
			if source == "document" {
				r.sent(r.do(r.request("GET", "/contact", "", "")))
			}
			r.sent(r.submit("/profile", "name=Bea&phone=555+0100"))
			if r.open("/profile"); source == "unknown" {
				r.reported("phone", "never served", "ignore")
			} else {
				r.restored()
			}
			require.Equal(t, map[string]string{"name": "Ann", "phone": "555 0100"}, stored)
		})
	}
}

func TestAValueThatIsNeverServedIsNotOverwritten(t *testing.T) {
	for _, control := range []string{"name=recovery_email", `name=alias placeholder="(unchanged)"`} {
		s := newSite(t, fmt.Sprintf(profileRecord, ""))
		s.storingForm(map[string]string{"name": "Ann"}, func() string { return "<input " + control + ">" })
		r := s.begin(writes("profile")).open("/profile")
		r.refused(r.submit("/profile", "name=Bea&"+strings.Fields(control[5:])[0]+"=x"), "under its ignore")
	}
	for _, sent := range []string{`"role_ids": []`, `"quota": 0`, `"admin": false`, `"boss": null`, `"limits": {"b": 0}`} {
		for _, rest := range []string{``, `"id": 1, "name": "Bea", `} {
			s := newSite(t, fmt.Sprintf(profileRecord, ""))
			s.resource("/profile", `{"id": 1, "name": "Ann", "limits": {"a": 1}}`)
			r := s.begin(writes("profile"))
			r.refused(r.json("PATCH", "/profile", "{"+rest+sent+"}"), "under its ignore")
		}
	}
	for served, sent := range map[string]string{
		`"id": 1, "name": "Ann"`: `"quota": 5`, `"id": 2, "name": "Ann"`: `"role_ids": [3]`, `"name": "Ann"`: `"recovery_email": "x"`,
	} {
		s := newSite(t, "records: {profile: {match: PUT /profile}}")
		s.resource("/profile", "{"+served+"}")
		r := s.begin(writes("profile"))
		r.refused(r.json("PUT", "/profile", "{"+served+", "+sent+"}"), "under its ignore")
	}
}

func TestWhatScriptFilledInIsNotOverwritten(t *testing.T) {
	for _, phone := range []string{"", "555+0199"} {
		s := newSite(t, fmt.Sprintf(profileRecord, ""))
		s.storingForm(map[string]string{"name": "Ann"}, func() string { return "<input name=phone>" })
		r := s.begin(writes("profile")).open("/profile")
		req := r.request("POST", "/profile", "application/x-www-form-urlencoded", "name=Bea&phone="+phone)
		req.Filled = url.Values{"phone": {"555 0100"}}
		r.refused(r.do(req), "a script had filled it in")
	}
}

func TestABoxThatMaySubscribeIsRefusedAndASettingIsNot(t *testing.T) {
	for label, refused := range map[string]bool{
		"Subscribe": true, "Notify me": true, "Add to my watchlist": true, "Email me when this changes": true,
		"Subscribe to the newsletter": false, "Notify me of mentions": false,
	} {
		s := newSite(t, fmt.Sprintf(profileRecord, ""))
		s.storingForm(map[string]string{"name": "Ann"}, func() string {
			return "<label><input type=checkbox name=w checked> " + label + "</label>"
		})
		r := s.begin(writes("profile")).open("/profile")
		require.Equal(t, refused, r.submit("/profile", "name=Bea&w=on").Action == gate.Refuse, label)
		_, _ = r.end()
	}
}

func TestAHiddenValueWithATokensNameComesBack(t *testing.T) {
	for _, old := range []string{"visa-1111", ""} {
		for _, sent := range []string{"amex-2222", old} {
			s, stored := newSite(t, fmt.Sprintf(profileRecord, "")), map[string]string{"name": "Ann", "card_nonce": old}
			s.storingForm(stored, func() string {
				return fmt.Sprintf(`<input type=hidden name=csrf value=0123456789><input type=hidden name=card_nonce value="%s">`,
					stored["card_nonce"])
			})
			r := s.begin(writes("profile")).open("/profile")
			r.sent(r.submit("/profile", "name=Bea&csrf=0123456789&card_nonce="+sent))
			r.restored()
			require.Equal(t, map[string]string{"name": "Ann", "card_nonce": old}, stored)
		}
	}
}

func TestATokenThatIsSaltedWithTheClockFailsNoTest(t *testing.T) {
	for _, name := range []string{"csrf_token", "form_nonce", "sig"} {
		for _, pauses := range [][2]time.Duration{{0, 0}, {time.Second, 0}, {0, time.Second}, {time.Second, time.Second}} {
			t.Run(fmt.Sprint(name, pauses), func(t *testing.T) {
				s, stored := newSite(t, fmt.Sprintf(profileRecord, "")), map[string]string{"name": "Ann"}
				token := func() string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s.clock.Now().Unix())))[:16] }
				s.storingForm(stored, func() string { return fmt.Sprintf("<input type=hidden name=%s value=%s>", name, token()) })
				r := s.begin(writes("profile")).open("/profile")
				sent := "name=Bea&" + name + "=" + token()
				require.NoError(t, s.clock.Sleep(t.Context(), pauses[0]))
				r.sent(r.submit("/profile", sent))
				require.NoError(t, s.clock.Sleep(t.Context(), pauses[1]))
				r.open("/profile").restored()
				require.Equal(t, "Ann", stored["name"])
			})
		}
	}
}

func TestSavingLeavesNoSubscription(t *testing.T) {
	const box = `<label><input type=checkbox name=w checked> Watch this page</label>`
	for name, controls := range map[string]map[bool]string{
		"link": {false: `<a data-method=post href=/watch>Watch</a>`, true: `<a data-method=post href=/unwatch>Unwatch</a>`},
		"form": {
			false: `</form><form method=post action=/watch><button>Watch</button>`,
			true:  `</form><form method=post action=/unwatch><button>Unwatch</button>`,
		},
		"script": {false: `<a href="#watch">Watch</a>`, true: `<a href="#unwatch">Unwatch</a>`},
		"none":   {},
	} {
		for _, before := range []bool{false, true} {
			t.Run(fmt.Sprint(name, before), func(t *testing.T) {
				s, watching := newSite(t, fmt.Sprintf(profileRecord, "")), before
				s.storingForm(map[string]string{"name": "Ann"}, func() string { return box + controls[watching] })
				s.before = func(_ http.ResponseWriter, r *http.Request) bool {
					if r.Method == http.MethodPost {
						watching = r.URL.Path != "/unwatch"
					}
					return r.URL.Path == "/unwatch"
				}
				r := s.begin(writes("profile")).open("/profile")
				switch verdict := r.submit("/profile", "name=Bea&w=on"); {
				case name == "none":
					r.refused(verdict, "served ticked")
				case name == "script" && !before:
					r.reported("subscription")
				default:
					r.restored()
					require.Equal(t, before, watching)
				}
			})
		}
	}
}

func TestTheUndoGoesToNoOtherObjectAtItsURL(t *testing.T) {
	for _, record := range []string{"", ", watch: {theme: {from: /workspace, json: theme}}"} {
		for _, key := range []string{"id", "workspace_id", "slug", "name", "title", "key", "uid", "workspaceName"} {
			t.Run(record+key, func(t *testing.T) {
				s := newSite(t, "records: {w: {match: PATCH /workspace"+record+"}}")
				spaces, current := []object{{key: "a", "theme": "light"}, {key: "b", "theme": "dark"}}, 0
				s.HandleFunc("/workspace", func(w http.ResponseWriter, r *http.Request) {
					if theme := body(r)["theme"]; theme != nil {
						spaces[current]["theme"] = theme
					}
					reply(w, http.StatusOK, spaces[current])
				})
				r := s.begin(writes("w"))
				r.sent(r.json("PATCH", "/workspace", `{"theme": "dark"}`))
				s.meanwhile(func() { current = 1 })
				_, err := r.end()
				require.ErrorContains(t, err, "serves another object")
				require.ErrorContains(t, err, "light")

				s.meanwhile(func() { current = 0 })
				_, err = s.begin(writes("w")).end()
				require.NoError(t, err)
				require.Equal(t, []object{{key: "a", "theme": "light"}, {key: "b", "theme": "dark"}}, spaces)
			})
		}
	}
}

func TestAnETagThatThePageIgnoresGuardsTheUndo(t *testing.T) {
	for _, prefix := range []string{"", "W/"} {
		for _, field := range []string{"", "city", "name"} {
			t.Run(prefix+field, func(t *testing.T) {
				s := newSite(t, "records: {p: {match: PUT /p/1}}")
				o, version, undos := s.resource("/p/1", `{"id": 1, "name": "Ann", "city": "Oslo"}`), 1, -1
				want := object{"id": 1.0, "name": "Ann", "city": "Oslo"}
				s.before = func(w http.ResponseWriter, r *http.Request) bool {
					if r.Method == http.MethodPut {
						if undos++; undos == 1 && field != "" {
							o[field], want[field], version = "theirs", "theirs", version+1
						}
						if tag := r.Header.Get("If-Match"); tag != "" && tag != fmt.Sprintf(`"%d"`, version) {
							w.WriteHeader(http.StatusPreconditionFailed)
							return true
						}
						version++
					}
					w.Header().Set("ETag", fmt.Sprintf(`%s"%d"`, prefix, version))
					return false
				}
				r := s.begin(writes("p"))
				if r.sent(r.json("PUT", "/p/1", `{"id": 1, "name": "Bea", "city": "Oslo"}`)); field == "name" {
					r.reported("conflict")
				} else {
					r.restored()
				}
				require.Equal(t, want, o)
			})
		}
	}
}

func TestAWriteThatNeverLeftIsNotWaitedFor(t *testing.T) {
	s := newSite(t, fmt.Sprintf(profileRecord, ""))
	o := s.resource("/profile", `{"name": "Ann"}`)
	r := s.begin(writes("profile"))
	r.Judge(t.Context(), r.request("PATCH", "/profile", "application/json", `{"name": "Bea"}`)).Done(&gate.Response{})
	s.meanwhile(func() { o["name"] = "Bea" })
	e, err := r.end()
	require.NoError(t, err)
	require.False(t, e.Writes[0].Sent)
	require.Empty(t, s.pending())
	require.Equal(t, "Bea", o["name"])
}

func TestAKilledTestsWriteIsAwaitedPastARecovery(t *testing.T) {
	for _, commits := range []bool{true, false} {
		s := newSite(t, fmt.Sprintf(profileRecord, ""))
		o := s.resource("/profile", `{"name": "Ann"}`)
		r := s.begin(writes("profile"))
		r.sent(r.Judge(t.Context(), r.request("PATCH", "/profile", "application/json", `{"name": "Bea"}`)))
		require.ErrorContains(t, r.recovered(), "may still")
		if commits {
			s.meanwhile(func() { o["name"] = "Bea" })
		} else {
			require.NoError(t, s.clock.Sleep(context.Background(), clock.Late))
		}
		_, err := s.begin(writes("profile")).end()
		require.NoError(t, err)
		require.Empty(t, s.pending())
		require.Equal(t, "Ann", o["name"])
	}
}

func TestALateWriteDoesNotBringAnOlderOnesValuesBack(t *testing.T) {
	for _, city := range []string{"Oslo", "Rome"} {
		s := newSite(t, "records: {p: {match: PUT /p/1}}")
		o := s.resource("/p/1", `{"id": 1, "name": "Ann", "city": "Oslo"}`)
		r := s.begin(writes("p"))
		r.sent(r.json("PUT", "/p/1", `{"id": 1, "name": "Bea", "city": "Oslo"}`))
		late := r.request("PUT", "/p/1", "application/json", `{"id": 1, "name": "Bea", "city": "`+city+`"}`)
		r.sent(r.Judge(t.Context(), late))
		require.ErrorContains(t, r.recovered(), "may still")
		require.Equal(t, "Ann", o["name"])

		r.forward(late)
		for range 2 {
			_, err := s.begin(writes("p")).end()
			require.NoError(t, err)
			require.Equal(t, object{"id": 1.0, "name": "Ann", "city": "Oslo"}, o)
			require.NoError(t, s.clock.Sleep(t.Context(), clock.Late))
		}
		require.Empty(t, s.pending())
	}
}

func TestAnUndoToAnotherQueryHasAFreshTokenAndItsOwnBody(t *testing.T) {
	s := newSite(t, `records:
  star:
    match: POST /star
    csrf: {from: /session, json: token}
    watch: {on: {from: /state, json: on}}
    undo: {send: "POST /star?off=1&csrf_token=TOKEN", set: {why: undo}}`)
	s.resource("/session", `{"token": "fresh-token-1"}`)
	state, last := s.resource("/state", `{"on": false}`), ""
	s.HandleFunc("POST /star", func(w http.ResponseWriter, r *http.Request) {
		state["on"] = r.FormValue("off") == ""
		last = r.Form.Encode()
		reply(w, http.StatusOK, object{"said": "done", "api_key": "not-for-evidence"})
	})
	r := s.begin(writes("star"))
	r.sent(r.post("/star", "colour=gold"))
	e := r.restored()
	require.Equal(t, "csrf_token=fresh-token-1&off=1&why=undo", last)

	require.Len(t, e.Writes[0].Undos, 1)
	sent := e.Writes[0].Undos[0]
	require.Equal(t, []any{"POST", 200, []sandbox.Change{{Field: "why", New: "undo"}}}, []any{sent.Method, sent.Status, sent.Fields})
	require.Contains(t, sent.URL, "/star?")
	require.Contains(t, sent.Answer, `"said":"done"`)
	require.NotContains(t, s.stored("evidence"), "fresh-token-1")
	require.NotContains(t, s.stored("evidence"), "not-for-evidence")
}

func TestTwoSessionsOfOneTestShareAnObject(t *testing.T) {
	for _, second := range []string{"TestBoth", "TestBoth/sub"} {
		s := newSite(t, "records: {p: {match: PATCH /p/1}}")
		o := s.resource("/p/1", `{"name": "Ann"}`)
		begin := func(user, test string) *run {
			scope := writes("p")
			scope.Test = test
			r, err := s.tryBegin(user, scope)
			require.NoError(t, err)
			return r
		}
		alice, bob := begin("alice", "TestBoth"), begin("bob", second)
		alice.sent(alice.json("PATCH", "/p/1", `{"name": "Bea"}`))
		bob.sent(bob.json("PATCH", "/p/1", `{"name": "Cy"}`))
		verdict := alice.json("PATCH", "/p/1", `{"name": "Di"}`)
		require.Equal(t, gate.Refuse, verdict.Action)
		require.Contains(t, verdict.Reason, "a later session of this test")
		bob.restored()
		_, _ = alice.end()
		require.Equal(t, "Ann", o["name"])
		require.Empty(t, s.pending())
	}
}
