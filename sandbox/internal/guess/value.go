package guess

import (
	"html"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// SameText reports whether two values differ at most in how they end lines.
func SameText(a, b string) bool { return a == b || lineFeeds.Replace(a) == lineFeeds.Replace(b) }

var lineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Stored reports whether served is what a server could have made of sent:
// trimmed, in another case, a number or a date reformatted, a slug, markup
// stripped, a scheme added, or cut at a column's width. Any other difference
// is taken for another person's edit.
func Stored(sent, served string) bool {
	if sent == served || sent == Masked {
		return true
	}
	sent, served = strings.TrimSpace(sent), strings.TrimSpace(served)
	if decimal.MatchString(sent) && decimal.MatchString(served) && !strings.HasPrefix(served, "+") {
		return sameNumber(sent, served)
	}
	m := amount.FindStringSubmatch(served)
	if m != nil && decimal.MatchString(sent) && sameNumber(sent, strings.ReplaceAll(m[1], ",", "")) ||
		decimal.MatchString(sent) && SameNumber(sent, strings.Replace(served, ",", ".", 1)) {
		return true
	}
	if a, ok := truth[strings.ToLower(sent)]; ok {
		if b, ok := truth[strings.ToLower(served)]; ok {
			return a == b
		}
	}
	if a, ok := parseTime(sent); ok {
		if b, ok := parseTime(served); ok {
			return a.Truncate(time.Second).Equal(b.Truncate(time.Second))
		}
	}
	if sent == "" || served == "" {
		return sent == served
	}
	x, y := dotted.FindAllString(sent, -1), dotted.FindAllString(served, -1)
	if x != nil && y != nil && !slices.Equal(x, y) {
		return false
	}
	a, b := normalised(sent), normalised(served)
	return a == b || a == normalised(markup.ReplaceAllString(served, "")) ||
		normalised(markup.ReplaceAllString(sent, "")) == b ||
		strings.HasPrefix(sent, served) && columnWidth(utf8.RuneCountInString(served))
}

var (
	decimal = regexp.MustCompile(`^[-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][-+]?\d{1,2})?$`)
	amount  = regexp.MustCompile(`^\p{Sc}? ?(-?\d{1,3}(?:,?\d{3})*(?:\.\d+)?) ?[\p{Sc}%]?$`)
	dotted  = regexp.MustCompile(`\d+(?:\.\d+)+`)
	markup  = regexp.MustCompile(`</?[A-Za-z][^<>]*>`)
	scheme  = regexp.MustCompile(`^https?://`)
	truth   = map[string]bool{
		"true": true, "on": true, "yes": true, "1": true,
		"false": false, "off": false, "no": false, "0": false, "": false,
	}
)

// SameNumber reports whether both values are numbers, and equal.
func SameNumber(a, b string) bool { return jsondoc.SameNumber(a, b) }

// sameNumber allows for a server that rounds to a fixed number of decimals.
func sameNumber(sent, served string) bool {
	_, sentDecimals, _ := strings.Cut(sent, ".")
	_, decimals, _ := strings.Cut(served, ".")
	if decimals == "" || len(decimals) >= len(sentDecimals) {
		return SameNumber(sent, served)
	}
	a, _ := strconv.ParseFloat(sent, 64)
	b, _ := strconv.ParseFloat(served, 64)
	return math.Abs(a-b) < math.Pow10(-len(decimals))
}

var layouts = []string{
	time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04",
	time.DateTime, "2006-01-02 15:04", time.DateOnly, time.TimeOnly, "15:04",
}

func parseTime(text string) (time.Time, bool) {
	if text != "" && text[0] >= '0' && text[0] <= '9' {
		for _, layout := range layouts {
			if t, err := time.Parse(layout, text); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}

// IsNow reports whether text is a time, or a Unix time, within an hour of the present.
func IsNow(text string) bool {
	t, ok := parseTime(text)
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		for n > 1e12 && n < 1e19 {
			n /= 1000
		}
		t, ok = time.Unix(int64(n), 0), true
	}
	return ok && time.Since(t).Abs() < time.Hour
}

// normalised keeps what a server leaves alone when it tidies text: all but case, spaces and punctuation.
func normalised(text string) string {
	text = scheme.ReplaceAllString(strings.ToLower(norm.NFC.String(html.UnescapeString(text))), "")
	bare := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsPunct(r) || r == '+' {
			return -1
		}
		return r
	}, text)
	if bare == "" {
		return text
	}
	return bare
}

func columnWidth(n int) bool { return n >= 10 && (n%10 == 0 || n&(n-1) == 0 || n == 191 || n == 255) }
