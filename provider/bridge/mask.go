package bridge

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// tokenHeaders carry a login that the app's scripts, not the browser, add to a request.
var tokenHeaders = []string{"Authorization", "X-Auth-Token", "X-Access-Token", "X-Api-Key", "X-Session-Token"}

// loginName matches, in lower case, the names of cookies and storage entries that may hold a login.
// It is also used as a JavaScript expression.
var loginName = regexp.MustCompile(`token|auth($|[^o]|ori[sz])|sess(ion)?[-_.]?(id)?$|(^|[^a-z])sid$|jwt|credential|refresh|oidc|msal|okta|cognito|keycloak|(^|[^a-z])sso|login|bearer|[cx]srf`)

func isCredential(name string) bool {
	name = http.CanonicalHeaderKey(name)
	return name == "Cookie" || name == "Set-Cookie" || name == "Proxy-Authorization" || slices.Contains(tokenHeaders, name)
}

func maskHeader(header http.Header) {
	for name := range header {
		if isCredential(name) {
			header[name] = []string{Masked}
		}
	}
}

// mask hides the credentials in a Network or Fetch event.
func (s *Session) mask(params json.RawMessage) json.RawMessage {
	if !mayHoldCredential(params) {
		return params
	}
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.UseNumber()
	var event cdp.Object
	if decoder.Decode(&event) != nil {
		return nil
	}
	s.maskObject(event)
	return cdp.Encode(event)
}

// credentialHints spare most events from being decoded. Every name that maskObject acts on contains one.
var credentialHints = [][]byte{[]byte("cookie"), []byte("authorization"), []byte("-token"), []byte("-key")}

func mayHoldCredential(params []byte) bool {
	lower := bytes.ToLower(params)
	return slices.ContainsFunc(credentialHints, func(hint []byte) bool { return bytes.Contains(lower, hint) })
}

func (s *Session) maskObject(object cdp.Object) {
	for key, value := range object {
		switch value := value.(type) {
		case cdp.Object:
			s.maskObject(value)
		case []any:
			if strings.HasSuffix(key, "Cookies") {
				object[key] = []any{}
			}
		case string:
			switch {
			case key == "headersText" || key == "requestHeadersText":
				delete(object, key)
			case strings.EqualFold(key, "Cookie"):
				object[key] = s.maskCookies(value, "; ")
			case strings.EqualFold(key, "Set-Cookie"):
				object[key] = s.maskCookies(value, "\n")
			case isCredential(key):
				object[key] = Masked
			}
		}
	}
}

// maskCookies keeps the names in a list of cookies, and the values that the test set itself.
func (s *Session) maskCookies(list, separator string) string {
	cookies := strings.Split(list, separator)
	for i, cookie := range cookies {
		pair, attributes, hasAttributes := strings.Cut(cookie, ";")
		name, value, named := strings.Cut(pair, "=")
		switch {
		case !named:
			cookies[i] = Masked
		case s.cookies.isOwn(name, value):
		case hasAttributes:
			cookies[i] = name + "=" + Masked + ";" + attributes
		default:
			cookies[i] = name + "=" + Masked
		}
	}
	return strings.Join(cookies, separator)
}
