package pattern

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// OriginOf returns u's origin in normal form: lower case, no default port, and
// a WebSocket scheme as its HTTP one.
func OriginOf(u *url.URL) string {
	return normalOrigin(u.Scheme, u.Host)
}

func normalOrigin(scheme, host string) string {
	scheme, host = strings.ToLower(scheme), strings.ToLower(host)
	switch scheme {
	case "ws", "http":
		scheme, host = "http", strings.TrimSuffix(host, ":80")
	case "wss", "https":
		scheme, host = "https", strings.TrimSuffix(host, ":443")
	}
	return scheme + "://" + host
}

// Origin is an origin in which "*" may stand for the port or for subdomains.
type Origin struct {
	text string
	wild *regexp.Regexp
}

var originSyntax = regexp.MustCompile(
	`(?i)^(https?|wss?)://((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])(:(?:\d{1,5}|\*))?/?$`)

// ParseOrigin parses an origin such as "https://*.example.com" or "http://localhost:*".
func ParseOrigin(text string) (Origin, error) {
	m := originSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return Origin{}, fmt.Errorf("%q is not an origin: write a scheme and a host with no path, "+
			"such as https://api.example.com, https://*.example.com or http://localhost:*", text)
	}
	o := Origin{text: normalOrigin(m[1], m[2]+m[3])}
	if strings.Contains(o.text, "*") {
		o.wild = regexp.MustCompile("^" + o.expr() + "$")
	}
	return o, nil
}

func (o Origin) String() string { return o.text }

// Match reports whether origin, as OriginOf returns it, is o.
func (o Origin) Match(origin string) bool {
	if o.wild != nil {
		return o.wild.MatchString(origin)
	}
	return o.text == origin
}

func (o Origin) expr() string {
	return strings.NewReplacer(`\*\.`, `(?:[a-z0-9_-]+\.)+`, `:\*`, `(?::[0-9]+)?`).Replace(regexp.QuoteMeta(o.text))
}

// SocketExpr returns a regular expression for o as the start of a WebSocket URL.
func (o Origin) SocketExpr() string { return "ws" + strings.TrimPrefix(o.expr(), "http") }

// Segments returns the decoded segments of u's path, as a server would route
// it: without empty segments, dot segments or ";parameters".
func Segments(u *url.URL) []string {
	segments := make([]string, 0, 8)
	for raw := range strings.SplitSeq(u.EscapedPath(), "/") {
		raw, _, _ = strings.Cut(raw, ";")
		segment, err := url.PathUnescape(raw)
		if err != nil {
			segment = raw
		}
		switch segment {
		case "", ".":
		case "..":
			segments = segments[:max(0, len(segments)-1)]
		default:
			segments = append(segments, segment)
		}
	}
	return segments
}

// Path returns u's origin and normalised path, which is equal for URLs that
// differ only in spelling or in their query.
func Path(u *url.URL) string { return Join(OriginOf(u), Segments(u)) }

// Join puts an origin and decoded segments together.
func Join(origin string, segments []string) string {
	var b strings.Builder
	b.WriteString(origin)
	for _, segment := range segments {
		b.WriteString("/" + url.PathEscape(segment))
	}
	return b.String()
}
