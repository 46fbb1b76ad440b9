package policy

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// signOnFields are those that carry the messages of SAML, OpenID Connect, WS-Federation and CAS in a form.
var signOnFields = []string{"SAMLRequest", "SAMLResponse", "SAMLart", "id_token", "code", "wresult", "ticket"}

// IsSignOn reports whether a request is a step of single sign-on that no rule of the policy matches: a visit to the
// login page, or a form that one of the application's origins posts to another with a message of a standard.
// It is for Loaner's own visit, where nobody has touched the page.
func (a *Rules) IsSignOn(f Finding) bool {
	r := f.Raw
	if f.Risky || f.Malformed != nil || !a.Contains(r.URL) ||
		slices.ContainsFunc(f.Parts, func(p Part) bool { return len(p.Matches) > 0 }) {
		return false
	}
	if f.Class == LoginPage {
		return len(f.Parts) == 0
	}
	from, err := url.Parse(r.Page)
	crosses := err == nil && a.Contains(from) && pattern.OriginOf(from) != pattern.OriginOf(r.URL)
	return f.Class == Write && crosses && f.Request.Verb == http.MethodPost &&
		(r.Kind == gate.Navigation || r.Kind == gate.Frame) &&
		slices.ContainsFunc(f.Request.Fields(), func(field payload.Field) bool {
			return slices.Contains(signOnFields, field.Name)
		})
}
