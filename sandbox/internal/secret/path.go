package secret

import (
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// A segment of a path may as well be an object's id, which a recovery needs. So it is masked only where something
// beside it says that it is a token.

// reach is how far behind its word a token may stand, as in /reset/USER/TOKEN.
const reach = 3

var (
	urlPath = regexp.MustCompile(`(?:/[\w.~%:=+@-]+){2,}`)
	address = regexp.MustCompile(`https?://[^\s"'<>/?#]+/[^\s"'<>?#]+`)
)

// maskPaths masks the tokens that follow a word such as "reset".
func maskPaths(text string) string {
	if strings.Count(text, "/") < 2 {
		return text
	}
	return urlPath.ReplaceAllStringFunc(text, func(path string) string {
		segments := strings.Split(path, "/")
		for i, segment := range slices.Backward(segments) {
			before, around := segments[max(0, i-reach):i], segments[max(0, i-1):min(len(segments), i+2)]
			if guess.LooksLikeToken(segment) && (slices.ContainsFunc(before, guess.LeadsToToken) ||
				guess.LooksRandom(segment) && slices.ContainsFunc(around, guess.MayLeadToToken)) {
				segments[i] = Masked
			}
		}
		return strings.Join(segments, "/")
	})
}

// maskAddresses masks the URLs in a field's value: all tokens of a webhook's, and those of any other that may be its
// only guard. It tells found of each.
func maskAddresses(text string, found func(token string)) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return address.ReplaceAllStringFunc(text, func(url string) string {
		hook := guess.IsHook(url)
		for _, token := range pathTokens(url) {
			if hook || guess.IsUnguessable(token) {
				found(token)
				url = strings.ReplaceAll(url, "/"+token, "/"+Masked)
			}
		}
		return url
	})
}

// pathTokens returns the segments of a URL's path that could be tokens.
func pathTokens(url string) []string {
	_, rest, _ := strings.Cut(address.FindString(url), "://")
	return slices.DeleteFunc(strings.Split(rest, "/")[1:], func(s string) bool { return !guess.LooksLikeToken(s) })
}
