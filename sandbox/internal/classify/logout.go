package classify

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

var logoutWords = strings.NewReplacer("-", "", "_", "")

func isLogout(req *payload.Request) bool {
	is := func(word string) bool {
		word = logoutWords.Replace(strings.ToLower(word))
		return word == "logout" || word == "signout" || word == "logoff" || word == "endsession"
	}
	segments := append([]string{"", ""}, pattern.Segments(req.URL)...)
	parent, last := segments[len(segments)-2], segments[len(segments)-1]
	switch ext := path.Ext(last); ext {
	case "", ".php", ".aspx", ".jsp", ".do", ".html", ".json", ".action":
		last = strings.TrimSuffix(last, ext)
	default:
		return false
	}
	return is(last) || is(parent) || parent == "auth" && last == "revoke" ||
		req.Verb == http.MethodDelete && (last == "session" || last == "sessions") ||
		req.Operation != nil && is(cmp.Or(req.Operation.Field, req.Operation.Name)) ||
		slices.ContainsFunc(req.Query, func(f payload.Field) bool {
			return is(f.Name) || is(f.Value) && field.HasWord(f.Name, "action do op cmd page mode task")
		})
}
