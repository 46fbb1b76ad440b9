// Package credentials keeps a login inside the browser. It masks what leaves, learns the tokens that pages send, and
// tells a test's cookies from the person's.
package credentials

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/guess"
	"github.com/loaner/loaner/provider/lending"
)

// MaskHeader hides the credentials in header.
func MaskHeader(header http.Header) {
	for name := range header {
		if guess.Credential(name) {
			header[name] = []string{lending.Masked}
		}
	}
}

// Mask hides the credentials in a Network or Fetch event, but for the cookies that the test set itself.
func (j *Jar) Mask(params json.RawMessage) json.RawMessage {
	if j.Owned() || !mayHoldCredential(params) {
		return params
	}
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.UseNumber()
	var event cdp.Object
	if decoder.Decode(&event) != nil {
		return nil
	}
	j.maskObject(event)
	return cdp.Encode(event)
}

// mayHoldCredential spares most events from being decoded.
func mayHoldCredential(params []byte) bool {
	lower := bytes.ToLower(params)
	return slices.ContainsFunc(guess.CredentialHints, func(hint []byte) bool { return bytes.Contains(lower, hint) })
}

func (j *Jar) maskObject(object cdp.Object) {
	for key, value := range object {
		switch value := value.(type) {
		case cdp.Object:
			j.maskObject(value)
		case []any:
			if strings.HasSuffix(key, "Cookies") {
				object[key] = []any{}
			}
		case string:
			switch {
			case key == "headersText" || key == "requestHeadersText":
				delete(object, key)
			case strings.EqualFold(key, "Cookie"):
				object[key] = j.maskCookies(value, "; ")
			case strings.EqualFold(key, "Set-Cookie"):
				object[key] = j.maskCookies(value, "\n")
			case guess.Credential(key):
				object[key] = lending.Masked
			}
		}
	}
}

// maskCookies keeps the names in a list of cookies, and the values that the test set itself.
func (j *Jar) maskCookies(list, separator string) string {
	cookies := strings.Split(list, separator)
	for i, cookie := range cookies {
		pair, attributes, hasAttributes := strings.Cut(cookie, ";")
		name, value, named := strings.Cut(pair, "=")
		switch {
		case !named:
			cookies[i] = lending.Masked
		case j.isOwn(name, value):
		case hasAttributes:
			cookies[i] = name + "=" + lending.Masked + ";" + attributes
		default:
			cookies[i] = name + "=" + lending.Masked
		}
	}
	return strings.Join(cookies, separator)
}
