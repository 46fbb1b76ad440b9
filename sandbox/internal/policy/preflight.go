package policy

import (
	"net/http"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// preflight classifies the browser's CORS preflight to an origin outside the application, by the pass or drop pattern
// for the request that it announces. It has none of that request's body, so the pattern's fields do not count yet.
func (a *Rules) preflight(r *gate.Request) (class Class, rule string, covered bool) {
	verb := strings.ToUpper(r.Header.Get("Access-Control-Request-Method"))
	if r.Method != http.MethodOptions || verb == "" || len(r.Body) > 0 || a.Contains(r.URL) {
		return 0, "", false
	}
	target := pattern.NewTarget(verb, r.URL, false, a.BasePath)
	find := func(patterns pattern.Set) *pattern.Pattern {
		for _, p := range patterns.Near(&target) {
			if (p.Verb == verb || p.Verb == "*") && p.MatchPath(&target) {
				return p
			}
		}
		return nil
	}
	if p := find(a.Pass); p != nil {
		return Pass, p.String(), true
	}
	if p := find(a.Drop); p != nil {
		return Drop, p.String(), true
	}
	return 0, "", false
}
