// Package guess holds all that the bridge concludes from a name. A guess decides what is masked, waited for or lent
// to a test as a login. It never lets a request through.
package guess

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Patterns are the guesses that the helper tabs' script makes, as expressions over text in lower case.
var Patterns = map[string]string{
	"login":       login.String(),
	"antiForgery": `[cx]srf`,
	// A field beside a token that says when it ends.
	"expiry": `expir|^exp$|^iat$|issued`,
	// An answer in JSON that hands out a token.
	"issuesToken": `token"\s*:\s*"`,
	// A store of writes that a page has yet to send.
	"outbox": `outbox|queue|pending|unsent|background-?sync`,
}

var (
	login = regexp.MustCompile(`token|auth($|[^o]|ori[sz])|sess(ion)?[-_.]?(id)?$|(^|[^a-z])sid$|jwt|credential|` +
		`refresh|oidc|msal|okta|cognito|keycloak|(^|[^a-z])sso|login|bearer|[cx]srf`)
	renewal = regexp.MustCompile(`refresh|renew|grant_type`)
)

// Login reports whether a cookie, a stored entry or a path of this name may have to do with a login.
func Login(name string) bool { return login.MatchString(strings.ToLower(name)) }

// Renewal reports whether a path or a body speaks of renewing a token.
func Renewal(text string) bool { return renewal.MatchString(strings.ToLower(text)) }

// TokenHeaders carry a login that the app's scripts, not the browser, add to a request.
var TokenHeaders = []string{"Authorization", "X-Auth-Token", "X-Access-Token", "X-Api-Key", "X-Session-Token"}

// CredentialHints are in lower case, and the name of every [Credential] header contains one.
var CredentialHints = [][]byte{[]byte("cookie"), []byte("authorization"), []byte("-token"), []byte("-key")}

// Credential reports whether a header of this name carries a login.
func Credential(header string) bool {
	header = http.CanonicalHeaderKey(header)
	return header == "Cookie" || header == "Set-Cookie" || header == "Proxy-Authorization" ||
		slices.Contains(TokenHeaders, header)
}

// Stream reports whether a response of this content type may have no end to wait for.
func Stream(contentType string) bool { return strings.Contains(contentType, "stream") }
