package guard_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

func samplePolicy(t testing.TB) string {
	t.Setenv("APP_URL", "https://app.test")
	data, err := os.ReadFile(filepath.Join("testdata", "loaner.yaml"))
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestPolicyAsPeopleSaveIt(t *testing.T) {
	sample := samplePolicy(t)
	want, err := load(t, sample)
	require.NoError(t, err)
	require.Equal(t, []string{"101", "102"}, want.Records["customer"].Only["id"])
	require.Equal(t, "staging", want.Environment)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":               strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":                "\ufeff" + sample,
		"UTF-16":             utf16,
		"document markers":   "---\n" + sample + "---\n",
		"quoted ids":         strings.Replace(sample, "[101, 102]", `["101", '102']`, 1),
		"one for a list":     strings.Replace(sample, `["POST /telemetry"]`, "POST /telemetry # ${UNSET}", 1),
		"a bare name":        strings.Replace(sample, "- name: qa-alice", "- qa-alice", 1),
		"unquoted variable":  strings.Replace(sample, `"${ROOT_PASSWORD}"`, "${ROOT_PASSWORD}", 1),
		"anchors and merges": strings.Replace(sample, "identity: {from: /me, css", "identity: {<<: &a {from: /me, css: x}, css", 1),
	} {
		got, err := load(t, text)
		require.NoError(t, err, name)
		assert.Empty(t, cmp.Diff(want, got, cmpopts.IgnoreUnexported(sandbox.Policy{})), name)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	sample := samplePolicy(t)
	for _, c := range [][3]string{
		{"    fields:", "    feilds:", `:31: records.customer: unknown key "feilds"; did you mean "fields"?`},
		{"fields: [note, tier]", "fields: # [note, tier]", ":31: records.customer.fields: it is empty"},
		{"base_url: ", "base_url:\u00a0", "line 2 has a no-break space"},
		{"# Every", "```yaml\n# Every", "remove the ```"},
		{"${APP_URL}", "${NOT_SET}", ":2: base_url: the variable NOT_SET is not set"},
		{"${APP_URL}", "app.test", ":2: base_url: give the application's address"},
		{"POST /telemetry", "PSOT /telemetry", ":19: drop.0: pattern"},
		{"POST /telemetry", "/telemetry", "write a verb and a path"},
		{"cdn.example.com", "cdn.example.com/lib", ":5: assets.0:"},
		{`"#whoami"`, `"a[["`, ":6: identity: css"},
		{"{new.id}", "{new.di}", `:36: records.tag.undo: {new.di} is not known here; did you mean "new.id"?`},
		{`"{account}"`, "{account}", ":12: login.fill.0: write one value here, in quotes"},
		{"secrets: [salary]", "drop: []", `:22: "drop" is given twice`},
		{"  click: \"button", "\tclick: \"button", "indent with spaces"},
		{"from: /token", "from: 'https://other.test/'", "is not on base_url"},
		{"# Every", "#" + strings.Repeat(" ", 1<<20), "larger than the limit"},
		{"{sure: true}", "&x {a: *x}", "expands to more than"},
	} {
		_, err := load(t, strings.Replace(sample, c[0], c[1], 1))
		assert.ErrorContains(t, err, c[2])
	}
}

func TestLoginSteps(t *testing.T) {
	sample := samplePolicy(t)
	steps := func() ([]sandbox.LoginStep, error) {
		p, err := load(t, sample)
		require.NoError(t, err)
		s, err := guard.New(p)
		require.NoError(t, err)
		page, steps, err := s.LoginSteps("qa-root")
		require.Equal(t, err == nil, page == "https://app.test/login")
		return steps, err
	}
	_, err := steps()
	require.ErrorContains(t, err, ":9: accounts.1.password: the variable ROOT_PASSWORD is not set")
	t.Setenv("ROOT_PASSWORD", `a: "{totp}" #`)
	got, err := steps()
	require.NoError(t, err)
	require.Equal(t, []sandbox.LoginField{{Selector: "#user", Value: "qa-root"}, {Selector: "#password", Value: `a: "{totp}" #`}}, got[0].Fill)
	require.Regexp(t, `^\d{6}$`, got[1].Fill[0].Value)
}

func TestBaseURLWithAPath(t *testing.T) {
	s, err := guard.New(&sandbox.Policy{
		BaseURL: "HTTPS://App.test:443/shop/", Identity: sandbox.Probe{CSS: "b"}, Accounts: []sandbox.Account{{Name: "a"}},
		Pass: []string{"POST /search", "POST /shop/find"},
	})
	require.NoError(t, err)
	for _, path := range []string{"me?x=1", "/me?x=1", "/shop/me?x=1"} {
		require.Equal(t, "https://app.test/shop/me?x=1", s.URL(path))
	}
	r := &run{site: &site{t: t, url: "https://app.test"}, header: map[string][]string{}}
	for _, path := range []string{"/shop/search", "/shop/find"} {
		require.True(t, s.Harmless(r.request("POST", path, "", "")), path)
	}
}

func TestFindPolicy(t *testing.T) {
	root := t.TempDir()
	t.Setenv("LOANER_CONFIG", "")
	_, err := sandbox.FindPolicy(filepath.Join(root, "a"))
	require.ErrorContains(t, err, "loaner init")
	require.NoError(t, os.WriteFile(filepath.Join(root, "loaner.yaml"), nil, 0o600))
	found, err := sandbox.FindPolicy(filepath.Join(root, "a", "b"))
	require.NoError(t, err)
	require.Equal(t, filepath.Join(root, "loaner.yaml"), found)
	t.Setenv("LOANER_CONFIG", filepath.Join(root, "missing.yaml"))
	_, err = sandbox.FindPolicy(root)
	require.ErrorContains(t, err, "LOANER_CONFIG")
}

func TestSchemaHasThePolicysKeys(t *testing.T) {
	type definition struct{ Properties map[string]any }
	var schema struct {
		definition
		Defs map[string]definition `json:"$defs"`
	}
	data, err := os.ReadFile("../loaner.schema.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &schema))
	schema.Defs["policy"] = schema.definition
	for name, value := range map[string]any{
		"policy": sandbox.Policy{}, "account": sandbox.Account{}, "login": sandbox.Login{}, "step": sandbox.LoginStep{},
		"probe": sandbox.Probe{}, "record": sandbox.Record{}, "undo": sandbox.Undo{}, "database": sandbox.Database{},
	} {
		var keys []string
		for f := range reflect.TypeOf(value).Fields() {
			if f.IsExported() {
				keys = append(keys, f.Tag.Get("yaml"))
			}
		}
		assert.ElementsMatch(t, keys, slices.Collect(maps.Keys(schema.Defs[name].Properties)), name)
	}
}

func FuzzLoadPolicy(f *testing.F) {
	f.Add(samplePolicy(f))
	f.Add("a: &a [*a]\nrecords: {x: {<<: [1]}}\nlogin: {fill: [1]}")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := load(t, text)
		require.NotEqual(t, p == nil, err == nil)
	})
}
