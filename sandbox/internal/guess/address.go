package guess

import (
	"net/http"
	"regexp"
	"strings"
)

var idLike = regexp.MustCompile(`^(?:\d+|[0-9a-fA-F-]{16,})$`)

// LooksLikeID reports whether a path segment or a value is a number, a UUID or a hash.
func LooksLikeID(text string) bool { return idLike.MatchString(text) }

var (
	// Dispatcher matches the end of a path at which one script serves many operations.
	Dispatcher = regexp.MustCompile(`(?i)\.(?:php|aspx?|ashx|cgi|pl|do|jsp)$|^(?:/|ajax|rpc|api|dispatch)$`)
	// Selectors name an operation wherever they stand. DispatcherSelectors could be an object's fields anywhere else.
	Selectors           = []string{"action", "_action", "op", "intent", "operationName"}
	DispatcherSelectors = []string{
		"route", "rest_route", "r", "module", "controller", "do", "act", "cmd", "command", "task", "call", "func",
		"operation", "method",
	}
	// ReturnParameters tell a login page where to go afterwards.
	ReturnParameters = []string{"next", "redirect", "redirect_to", "return_to", "returnUrl"}
	// IDKeys are the members that may hold an object's id, the likeliest first.
	IDKeys = []string{"id", "_id", "ID", "Id", "uuid", "pk", "uid", "slug", "key"}
)

var dashes = strings.NewReplacer("-", "", "_", "")

// IsLogout reports whether a name, such as "sign-out", ends a login.
func IsLogout(name string) bool {
	return Words("logout signout logoff endsession").Has(dashes.Replace(name))
}

// IsLogoutPath reports whether a request ends a login, going by its verb and the last two segments of its path.
func IsLogoutPath(verb, parent, last string) bool {
	return IsLogout(last) || IsLogout(parent) || parent == "auth" && last == "revoke" ||
		verb == http.MethodDelete && (last == "session" || last == "sessions")
}

// InRiskyURLs are in the URLs of most GETs that log out, or that ask to be taken for another verb.
var InRiskyURLs = []string{"logout", "log-out", "log_out", "signout", "sign-out", "sign_out", "logoff", "_method="}
