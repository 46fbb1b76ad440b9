// Package printable keeps an application's text from steering the terminal that shows it.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text escapes the control characters in text, but for line feeds and tabs.
func Text(text string) string { return escape(text, "\n\t") }

// Line escapes all control characters, for a name that must stay on its line.
func Line(text string) string { return escape(text, "") }

// IsControl reports whether r moves the cursor, starts an escape sequence or reorders the text around it.
func IsControl(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escape(text, except string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, string(utf8.RuneError)) {
		if IsControl(r) && !strings.ContainsRune(except, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
