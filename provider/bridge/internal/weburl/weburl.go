// Package weburl reads URLs as Chrome does.
package weburl

import (
	"net/url"
	"regexp"
	"strings"
)

// Blank is the URL of an empty tab.
const Blank = "about:blank"

// HeldPath comes before the path of a request that has been diverted. Its escape is malformed, so that a server turns
// it down before any route is looked for.
const HeldPath = "/.loaner/%held"

// Undiverted returns the URL that a request was meant for, and whether it has been diverted from that.
func Undiverted(address string) (string, bool) {
	origin, path, found := strings.Cut(address, HeldPath+"/")
	if !found || strings.Count(origin, "/") != len("//") {
		return address, false
	}
	return origin + "/" + path, true
}

var strayPercent = regexp.MustCompile(`%([^[:xdigit:]]|[[:xdigit:]][^[:xdigit:]]|[[:xdigit:]]?$)`)

// EscapeStray escapes each percent sign that begins no escape. Chrome sends one as it is.
func EscapeStray(text string) string { return strayPercent.ReplaceAllString(text, "%25$1") }

// Parse parses a URL that Chrome has accepted.
func Parse(address string) (*url.URL, error) {
	if u, err := url.Parse(address); err == nil {
		return u, nil
	}
	return url.Parse(EscapeStray(address))
}

// Origin returns the origin of an http or https URL, and "" for any other.
func Origin(address string) string {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return ""
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// WithoutQuery cuts off what may hold a secret.
func WithoutQuery(address string) string {
	path, _, _ := strings.Cut(address, "?")
	return path
}

// Trustworthy reports whether Chrome counts origin as secure.
func Trustworthy(origin string) bool {
	host := strings.TrimPrefix(origin, "http://")
	name, _, _ := strings.Cut(host, ":")
	return strings.HasPrefix(origin, "https:") || strings.HasPrefix(host, "127.") || strings.HasPrefix(host, "[::1]") ||
		strings.HasSuffix("."+name, ".localhost")
}
