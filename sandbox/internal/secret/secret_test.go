package secret

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

func TestNames(t *testing.T) {
	for _, name := range []string{
		"APIToken", "apitoken", "signing_key", "user[stripeKey]", "SSHKey", "DB_PASSWORD", "X-CSRF-Token", "pass1",
		"smtp.pw", "sentry_dsn", "webhookSecret", "PHPSESSID",
	} {
		require.True(t, guess.IsSecret(name), name)
	}
	for _, name := range []string{"key", "env.key", "sort_key", "author", "passenger", "keywords", "secretary", "title"} {
		require.False(t, guess.IsSecret(name), name)
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"GET https://a.test/f?sv=1&sig=abc%3D failed": "GET https://a.test/f?sv=1&sig=[masked] failed",
		"/f?X-Amz-Signature=abc#access_token=def":     "/f?X-Amz-Signature=[masked]#access_token=[masked]",
		"/in?next=%2Freset%3Ftoken%3Dabc&a=1":         "/in?next=/reset?token=[masked]&a=1",
		"/x;jsessionid=abc":                           "/x;jsessionid=[masked]",
		"postgres://app:p@ss@db/app":                  "postgres://app:[masked]@db/app",
		"redis://:hunter2@cache":                      "redis://:[masked]@cache",
		"sent Bearer abcdefghijklmnop":                "sent Bearer [masked]",
		"add pass: [x] to http://a.test:80/@ann?q=1":  "add pass: [x] to http://a.test:80/@ann?q=1",
	} {
		require.Equal(t, want, Text(text))
		require.Equal(t, want, Text(want), "masking twice changes nothing")
	}
}

func TestValue(t *testing.T) {
	for text, want := range map[string]string{
		`{"APIToken":"a","n":1,"pin":1234,"auth":true}`:          `{"APIToken":"[masked]","n":1,"pin":"[masked]","auth":true}`,
		`[{"key":"DB_PASSWORD","value":"a"},{"key":"TZ"}]`:       `[{"key":"DB_PASSWORD","value":"[masked]"},{"key":"TZ"}]`,
		`[{"Name":"TZ","Value":"UTC"}]`:                          `[{"Name":"TZ","Value":"UTC"}]`,
		`{"name":"X","value":"a","is_secret":true}`:              `{"name":"X","value":"[masked]","is_secret":true}`,
		`[["Authorization","a"]]`:                                `[["Authorization","[masked]"]]`,
		`{"credentials":{"user":["a"],"note":""}}`:               `{"credentials":{"user":["[masked]"],"note":""}}`,
		`{"db":"mysql://u:a@h/d","env":"TZ=UTC\nDB_PASSWORD=a"}`: `{"db":"mysql://u:[masked]@h/d","env":"TZ=UTC\nDB_PASSWORD=[masked]"}`,
		`{"settings":"{\"signing_key\":\"a\"}"}`:                 `{"settings":"{\"signing_key\":\"[masked]\"}"}`,
	} {
		doc, err := jsondoc.Parse([]byte(text))
		require.NoError(t, err)
		require.JSONEq(t, want, string(jsondoc.Encode(Value("", doc))))
		require.JSONEq(t, text, string(jsondoc.Encode(doc)), "the original stays")
	}
	require.Equal(t, Masked, Value("signing_key", "a"))
}

func TestOnlyATokenInAPathIsMasked(t *testing.T) {
	const id = "0b6f1c2e-7d4a-4e0b-9c55-2f1d3a4b5c6d"
	for path, want := range map[string]string{
		"/reset/MQ/c4t7xz-9f8e7d6c5b4a3928/": "/reset/MQ/[masked]/", "/users/confirm-email/" + id: "/users/confirm-email/[masked]",
		"/reset/k7Qx92mB": "/reset/[masked]", "/reset/tok_abcdefghijklmnop": "/reset/[masked]",
		"/invitations/Zk3j2h4G5f6d7s8a9q/accept": "/invitations/[masked]/accept", "/share/Zk3j2h4g5f6D7s8a": "/share/[masked]",
		"/users/Zk3j2h4g5f6D7s8a": "",
		"/api/tokens/" + id:       "", "/notes/" + id: "", "/reset/{token}": "", "/password/change-it-right-now": "",
		"/login/assets/main.3f9a8b7c.js": "", "/confirm/123456789012345": "", "/login/changePassword": "",
	} {
		require.Equal(t, "https://app.test"+cmp.Or(want, path), Text("https://app.test"+path))
	}
}
