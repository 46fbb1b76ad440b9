package credentials

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/loaner/loaner/provider/lending"
)

func TestMaskKeepsOnlyTheTestsOwnCookies(t *testing.T) {
	own := cookie{Name: "mine", Value: "1"}
	jar := &Jar{own: map[cookieKey]cookie{own.key(): own}}
	masked := jar.Mask([]byte(`{"headers": {"cookie": "sid=s; mine=1", "Set-Cookie": "sid=t; Path=/", "X-Api-Key": "k"},
		"associatedCookies": [{"value": "s"}], "headersText": "Cookie: sid=s"}`))
	assert.JSONEq(t, `{"headers": {"cookie": "sid=[masked]; mine=1", "Set-Cookie": "sid=[masked]; Path=/", "X-Api-Key": "[masked]"},
		"associatedCookies": []}`, string(masked))
}

func TestTokensStayWithTheirOrigin(t *testing.T) {
	var tokens Tokens
	for _, value := range []string{"Bearer a", lending.Masked} {
		tokens.Learn(&lending.Request{URL: &url.URL{Scheme: "https", Host: "api.test"}, Header: http.Header{"Authorization": {value}}})
	}
	assert.Equal(t, map[string]string{"Authorization": "Bearer a"}, tokens.For("https://api.test"))
	assert.Empty(t, tokens.For("https://app.test"))
}
