package guard_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

func TestSecretsReachNoEvidenceAndCredentialsNoJournal(t *testing.T) {
	s := newSite(t, "secrets: [salary]\n"+customerPolicy)
	c := s.resource("/c/1", `{"api_key":"old-credential","salary":"old-private","note":"","nested":{"password":"deep-credential"}}`)
	r := s.begin(writes("customer")).open("/me?access_token=url-credential")
	r.header.Set("Authorization", "Bearer header-credential")
	r.sent(r.json("PATCH", "/c/1?token=query-credential", `{"api_key":"new-credential","salary":"new-private","nested":null}`))
	require.NotContains(t, s.stored("."), "credential")
	v := r.json("POST", "/other?password=typed-credential", `{}`)
	s.meanwhile(func() { c["salary"] = "her-private" })
	_, err := r.end()
	require.ErrorContains(t, err, `salary was "[masked]"`)
	require.NotRegexp(t, "credential|private", s.stored(".")+err.Error()+v.Reason)
	require.JSONEq(t, `{"api_key":"old-credential","salary":"her-private","note":"","nested":{"password":"deep-credential"}}`, text(c))
}

func TestSecretsThatNoFieldNameGivesAway(t *testing.T) {
	r := newSite(t, "").begin(guard.Scope{Level: guard.Draft})
	r.open("/me?code=hush-code&sig=hush-signature&t=eyJhush-hush.hush-hush.hush")
	r.open(strings.Replace(r.site.url, "//", "//alice:hush-userinfo@", 1) + "/me")
	r.json("PATCH", "/c/1", `[{"op":"replace","path":"/password","value":"hush-patch"}]`)
	r.json("POST", "/form", `{"fields":[{"name":"api_key","value":"hush-pair"}]}`)
	r.json("POST", "/graphql", `{"query":"mutation { set(password: \"hush-literal\", pin: \"hush\") }"}`)
	r.Note("came back to " + r.site.url + "/back#access_token=hush-fragment")
	_, err := r.end()
	require.NoError(t, err)
	require.NotContains(t, r.site.stored("."), "hush")
}

func TestUndoThatNeedsACredentialIsSentAfterACrash(t *testing.T) {
	s := newSite(t, `records:
  note:
    match: POST /graphql mutation=save
    watch: {note: {from: /c/1, json: note}}
    undo: {send: PATCH /c/1, set: {note: "{old.note}", password: hush-policy}}`)
	c := s.resource("/c/1", customer)
	s.HandleFunc("POST /graphql", func(http.ResponseWriter, *http.Request) { c["note"] = "new" })
	r := s.begin(writes("note"))
	r.header.Set("X-Who", "eyJhush-hush.hush-hush.hush")
	r.sent(r.json("POST", "/graphql", `{"query":"mutation { save(note: \"new\", password: \"hush-literal\") }"}`))
	require.NotContains(t, s.stored("."), "hush")
	require.NoError(t, r.recovered())
	require.Equal(t, []any{"old", "hush-policy"}, []any{c["note"], c["password"]})
}

func TestCredentialIsReportedNotOverwrittenWhenTheKeyIsGone(t *testing.T) {
	s := newSite(t, customerPolicy)
	c := s.resource("/c/1", `{"api_key":"old-key","note":"old"}`)
	r := s.begin(writes("customer"))
	r.sent(r.json("PATCH", "/c/1", `{"api_key":"new-key","note":"new"}`))
	r.Crash()
	t.Setenv("LOANER_JOURNAL_KEY", "another machine's key, long enough")
	_, err := s.tryBegin("alice", guard.Scope{})
	require.ErrorContains(t, err, "api_key was")
	require.ErrorContains(t, err, "LOANER_JOURNAL_KEY")
	require.JSONEq(t, `{"api_key":"new-key","note":"old"}`, text(c))
}

func TestEvidenceVersions(t *testing.T) {
	home := t.TempDir()
	fixture, err := os.ReadFile(filepath.Join("testdata", "evidence-v1.json"))
	require.NoError(t, err)
	for run, data := range map[string]string{"one": string(fixture), "two": strings.Replace(string(fixture), `"version": 1`, `"version": 2`, 1)} {
		require.NoError(t, os.MkdirAll(filepath.Join(home, "evidence", run), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(home, "evidence", run, "e.json"), []byte(data), 0o600))
	}
	all, err := sandbox.ReadEvidence(home, "one")
	require.NoError(t, err)
	require.Equal(t, sandbox.Change{Field: "name", Old: "Alice", New: "Edited"}, all[0].Writes[0].Changes[0])
	_, err = sandbox.ReadEvidence(home, "two")
	require.ErrorContains(t, err, "upgrade Loaner")
}

func TestOldEvidenceIsPruned(t *testing.T) {
	s, _ := crashed(t)
	root := filepath.Join(s.home, "evidence")
	for day := 1; day <= 25; day++ {
		dir, when := filepath.Join(root, fmt.Sprint("day", day)), time.Now().AddDate(0, 0, -day)
		require.NoError(t, os.MkdirAll(dir, 0o700))
		if day == 25 {
			require.NoError(t, os.WriteFile(filepath.Join(dir, "UNRESTORED"), nil, 0o600))
		}
		require.NoError(t, os.Chtimes(dir, when, when))
	}
	r, err := s.tryBegin("bob", guard.Scope{Run: "today"})
	require.NoError(t, err)
	_, err = r.open("/me").end()
	require.NoError(t, err)
	require.DirExists(t, filepath.Join(root, "day19"))
	require.NoDirExists(t, filepath.Join(root, "day20"))
	require.DirExists(t, filepath.Join(root, "day25"))
	require.Len(t, s.pending(), 1)
	newest, err := sandbox.ReadEvidence(s.home, "")
	require.NoError(t, err)
	require.Equal(t, []string{"GET " + s.url + "/me"}, newest[0].Reads)
}

func TestLearnedPolicyWorks(t *testing.T) {
	visit := func(r *run) {
		r.open("/profile").post("/profile", filled("name", "Edited"))
		r.json("PATCH", "/api/customers/7", `{"note":"new"}`)
		r.json("PATCH", "/api/customers/7", `{"tier":"pro"}`)
		r.json("POST", "/api/search", `{}`)
		r.json("POST", "/telemetry", `{}`)
	}
	start := func(policy string) *site {
		s := newSite(t, policy)
		s.profileForm()
		s.resource("/api/customers/7", customer)
		s.tagPages()
		return s
	}
	s := start("")
	r := s.begin(guard.Scope{Level: guard.Draft, Learn: true})
	visit(r)
	r.json("POST", "/invoices/3/send", `{}`)
	r.open("/tags/add").post("/tags/add", "name=x")
	r.Judge(t.Context(), r.request("GET", "https://cdn.test/a.js", "", ""))
	e, err := r.end()
	require.NoError(t, err)
	require.Empty(t, s.writes())
	require.NotContains(t, s.requests(), "GET /invoices/3/send")

	var summary []string
	policy := "records:\n"
	for _, suggestion := range e.Suggestions {
		summary = append(summary, fmt.Sprint(suggestion.Key, " ", suggestion.Name, " ", suggestion.Undoable))
		if suggestion.Key == "records" {
			policy += strings.TrimPrefix(suggestion.YAML, "records:\n")
		} else {
			policy = suggestion.YAML + policy
		}
	}
	require.Equal(t, []string{
		"records profile true", "records customers true", "pass POST /api/search false", "drop POST /telemetry false",
		"risky POST /invoices/{id}/send false", "records tags false", "assets https://cdn.test false",
	}, summary)
	require.Contains(t, policy, "match: PATCH /api/customers/{id}\n    only: {id: [7]}\n    fields: [note, tier]\n")
	r = start(policy).begin(writes("profile", "customers"))
	visit(r)
	require.Len(t, r.restored().Writes, 3)
}

func TestRefusedTestSuggestsWithoutTouchingTheWritesURL(t *testing.T) {
	s := newSite(t, "")
	s.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) {
		page(w, `<form method=post action=/save><input name=name value=old></form>`)
	})
	r := s.begin(guard.Scope{}).open("/page")
	r.post("/save", "name=new")
	r.json("PUT", "/sink", `{"a":1}`)
	e, _ := r.end()
	require.Equal(t, []bool{true, false}, []bool{e.Suggestions[0].Undoable, e.Suggestions[1].Undoable})
	require.Subset(t, []string{"GET /me", "GET /page"}, s.requests())
}
