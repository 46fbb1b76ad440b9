package undo

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

// Moved applies to u the change of one segment that led from one URL to another.
func Moved(u, from, to *url.URL) *url.URL {
	a, b := pattern.Segments(from), pattern.Segments(to)
	var differing []int
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			differing = append(differing, i)
		}
	}
	if len(a) != len(b) || len(differing) != 1 || guess.LooksLikeID(a[differing[0]]) {
		return u
	}
	return withSegment(u, a[differing[0]], b[differing[0]])
}

// withSegment returns u with the last segment that is old replaced.
func withSegment(u *url.URL, old, next string) *url.URL {
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range slices.Backward(segments) {
		if plain, _ := url.PathUnescape(segment); plain == old {
			segments[i] = url.PathEscape(next)
			out := *u
			out.RawPath = strings.Join(segments, "/")
			out.Path, _ = url.PathUnescape(out.RawPath) // just escaped
			return &out
		}
	}
	return u
}

// Renames maps each segment of the write's URL that the write renamed to what it became.
func (w *Write) Renames() map[string]string {
	renames := map[string]string{}
	var after []string
	if w.Result != nil {
		after = pattern.Segments(ParseURL(w.Result.Location))
	}
	segments := pattern.Segments(w.Target())
	for _, c := range w.Changes() {
		for _, segment := range segments {
			if c.Old == "" || c.New == "" || guess.LooksLikeID(segment) ||
				!guess.Stored(c.Old, segment) && !isSlugOf(c.Old, segment) {
				continue
			}
			renames[segment] = c.New
			if i := slices.IndexFunc(after, func(s string) bool { return guess.Stored(c.New, s) }); i >= 0 {
				renames[segment] = after[i]
			} else if i := slices.Index(segments, segment); i < len(after) && isSlugOf(c.New, after[i]) {
				renames[segment] = after[i]
			} else if segment != c.Old {
				renames[segment] = strings.Join(guess.Split(c.New), "-")
			}
		}
	}
	if s := w.Step(Document); s != nil && s.Shown != nil {
		for _, c := range s.Shown.Changes {
			old := jsondoc.Text(c.Old)
			replacesTopField := len(c.Path) == 1 && c.Kind == jsondoc.Replaced
			if replacesTopField && slices.Contains(segments, old) && !guess.LooksLikeID(old) {
				renames[old] = jsondoc.Text(c.New)
			}
		}
	}
	return renames
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// isSlugOf allows for dropped accents, and for a number that makes the slug unique.
func isSlugOf(title, segment string) bool {
	bare := func(text string) string {
		return notInSlug.ReplaceAllString(strings.ToLower(norm.NFD.String(text)), "")
	}
	rest, ok := strings.CutPrefix(bare(segment), bare(title))
	return ok && bare(title) != "" && (rest == "" || strings.HasSuffix(segment, "-"+rest) && guess.LooksLikeID(rest))
}

// Renamed returns u as it would be after the write.
func (w *Write) Renamed(u *url.URL) *url.URL {
	for old, next := range w.Renames() {
		u = withSegment(u, old, next)
	}
	return u
}
