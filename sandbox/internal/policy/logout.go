package policy

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

func isLogout(req *payload.Request) bool {
	segments := append([]string{"", ""}, pattern.Segments(req.URL)...)
	parent, last := segments[len(segments)-2], segments[len(segments)-1]
	switch ext := path.Ext(last); ext {
	case "", ".php", ".aspx", ".jsp", ".do", ".html", ".json", ".action":
		last = strings.TrimSuffix(last, ext)
	default:
		return false
	}
	return guess.IsLogoutPath(req.Verb, parent, last) ||
		req.Operation != nil && guess.IsLogout(cmp.Or(req.Operation.Field, req.Operation.Name)) ||
		slices.ContainsFunc(req.Query, func(f payload.Field) bool {
			return guess.IsLogout(f.Name) || guess.IsLogout(f.Value) && guess.Routing.In(f.Name)
		})
}

// LogsOut reports whether the request does nothing but end a login.
func (f Finding) LogsOut() bool { return len(f.Parts) == 1 && isLogout(f.Parts[0].Request) }

// AtLogin reports whether u is the policy's login page, or a further step below it.
func (a *Rules) AtLogin(u *url.URL) bool {
	if a.Login == nil || !a.Contains(u) {
		return false
	}
	page, asked := pattern.Segments(a.Login), pattern.Segments(u)
	return a.IsLogin(u) || len(page) > len(a.BasePath) && a.Login.RawQuery == "" &&
		len(asked) == len(page)+1 && slices.Equal(asked[:len(page)], page)
}
