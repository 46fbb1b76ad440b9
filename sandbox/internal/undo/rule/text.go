package rule

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	minWord  = 3  // bytes of a word by which a sent text is recognised
	maxWords = 20 // of one text
)

// Text is enough of a list's words to tell whether a new member shows what a write sent. It holds no word itself,
// as that could be a secret's.
type Text struct {
	// Novel has, by field of the write, the index in wordsOf of a word that the list lacked.
	Novel map[string]int `json:"novel"`
	// Digest stands for all that the list had.
	Digest string `json:"digest"`
}

// textOf returns nil if a write has no word that the page lacks.
func textOf(page *undo.Answer, req *payload.Request) *Text {
	source, arguments, novel := sourceOf(page), payload.Group(req.Arguments()), map[string]int{}
	lacks := func(word string) bool { return !strings.Contains(source, word) }
	for name, values := range payload.Group(req.Body.Flat()) {
		isArgument := arguments.Has(name) || req.Operation != nil && len(req.Resolve(guess.Leaf(name))) > 0
		if i := slices.IndexFunc(wordsOf(values[0]), lacks); isArgument && i >= 0 {
			novel[name] = i
		}
	}
	if len(novel) == 0 {
		return nil
	}
	return &Text{Novel: novel, Digest: digestOf(page)}
}

// showsSent reports whether a page has gained a word of the write. That tells nothing about a list of bare ids.
func (t *Text) showsSent(body payload.Body, page *undo.Answer) (shown, telling bool) {
	if t == nil {
		return false, false
	}
	source, sent := sourceOf(page), payload.Group(body.Flat())
	for name, i := range t.Novel {
		if words := wordsOf(sent.Get(name)); i < len(words) && strings.Contains(source, words[i]) {
			return true, true
		}
	}
	return false, digestOf(page) != t.Digest
}

// searchesForSent reports whether a probe finds only objects that have a text which the write sent.
func (u *Undoer) searchesForSent(p record.Probe) bool {
	return slices.ContainsFunc(p.Names(), func(name string) bool {
		return strings.HasPrefix(name, "sent.") && !guess.IsReference(name) &&
			len(wordsOf(jsondoc.Text(u.Vars[name]))) > 0
	})
}

// wordsOf returns the parts of a text that a list may show as they were sent, the longest first.
func wordsOf(text string) []string {
	words := slices.DeleteFunc(guess.Split(text), func(word string) bool {
		return len(word) < minWord || !strings.ContainsFunc(word, unicode.IsLetter)
	})
	slices.SortStableFunc(words, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return words[:min(len(words), maxWords)]
}

// sourceOf returns a page in lower case, and JSON without its escapes.
func sourceOf(page *undo.Answer) string {
	if doc, isJSON := page.JSON(); isJSON {
		return strings.ToLower(jsondoc.Text(doc))
	}
	return strings.ToLower(string(page.Body))
}

// digestOf hashes the set of words that a page shows.
func digestOf(page *undo.Answer) string {
	var words []string
	add := func(text string) {
		words = append(words, strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })...)
	}
	if doc, isJSON := page.JSON(); isJSON {
		jsondoc.Leaves("", doc, func(_ string, value any) { add(jsondoc.Text(value)) })
	} else if root, err := html.Parse(bytes.NewReader(page.Body)); err == nil {
		for n := range root.Descendants() {
			if n.Type == html.TextNode && !undo.IsOneOf(n.Parent.Data, "script style") {
				add(n.Data)
			}
		}
	}
	sum := sha256.Sum256([]byte(strings.Join(distinct(words), " ")))
	return hex.EncodeToString(sum[:8])
}
