package rule

import (
	"bytes"
	"slices"

	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const maxMarks = 64

// Look is enough of a page to tell it from an error or a notice that is served in its place.
// A probe finds nothing in either.
type Look struct {
	Gone bool `json:"gone,omitempty"`
	// Marks are its first few kinds of element, or its JSON keys.
	Marks []string `json:"marks,omitempty"`
}

func lookOf(page *undo.Answer) *Look {
	look := &Look{Gone: page.Gone()}
	mark := func(text string) {
		if len(look.Marks) < maxMarks && !slices.Contains(look.Marks, text) {
			look.Marks = append(look.Marks, text)
		}
	}
	if doc, isJSON := page.JSON(); isJSON {
		o, _ := doc.(jsondoc.Object)
		for _, key := range jsondoc.Keys(o) {
			mark(key)
		}
		return look
	}
	tokens := html.NewTokenizer(bytes.NewReader(page.Body))
	for len(look.Marks) < maxMarks && tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		if token.Type == html.TextToken && len(look.Marks) == 0 && len(bytes.TrimSpace([]byte(token.Data))) > 0 {
			mark("text")
		} else if token.Type == html.StartTagToken && !undo.IsOneOf(token.Data, "html head body meta title") {
			for _, a := range token.Attr {
				if a.Key == "class" || a.Key == "name" {
					token.Data += "." + a.Val
				}
			}
			mark(token.Data)
		}
	}
	return look
}

// fits reports whether a page is the one that was described: it has most of its marks, and few others.
func (l *Look) fits(page *undo.Answer) bool {
	now := lookOf(page)
	if l.Gone || now.Gone {
		return l.Gone == now.Gone
	}
	shared := len(l.Marks) - len(undo.Minus(l.Marks, now.Marks))
	return 2*shared >= max(len(l.Marks), len(now.Marks))
}
