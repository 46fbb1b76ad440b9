package rule

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	minWord    = 3  // bytes of a word by which a sent text is recognised
	maxWords   = 20 // of one text
	minExcerpt = 12 // bytes of a text that a list has cut short
)

// Text is enough of a list's words to tell whether a new member shows what a write sent. It holds no word itself,
// as that could be a secret's.
type Text struct {
	// Novel has, by field of the write, the index in wordsOf of a word that the list lacked.
	Novel map[string]int `json:"novel"`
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
	return &Text{Novel: novel}
}

// shortTextOf is textOf for the texts that are too short to have a word, such as "QA", and that no row shows.
func shortTextOf(rows map[string]string, req *payload.Request) *Text {
	arguments, novel := payload.Group(req.Arguments()), map[string]int{}
	for name, values := range payload.Group(req.Body.Flat()) {
		text, one := values[0], &Text{Novel: map[string]int{name: 0}}
		isShort := len(wordsOf(text)) == 0 && strings.ContainsFunc(text, unicode.IsLetter) &&
			!guess.Stored(text, "true") && !guess.Stored(text, "false")
		shown := func(row string) bool { return one.showsAll(req.Body, row) }
		if isShort && arguments.Has(name) && !slices.ContainsFunc(slices.Collect(maps.Values(rows)), shown) {
			novel[name] = 0
		}
	}
	if len(novel) == 0 {
		return nil
	}
	return &Text{Novel: novel}
}

// showsWord reports whether a row has a word of the write that the list lacked.
func (t *Text) showsWord(body payload.Body, row string) bool {
	return t.shows(body, func(text string, novel int) bool {
		words := wordsOf(text)
		return novel < len(words) && strings.Contains(strings.ToLower(row), words[novel])
	})
}

// showsAll reports whether a row has a text of the write that the list lacked: all of it, or as much as was not cut.
func (t *Text) showsAll(body payload.Body, row string) bool {
	return t.shows(body, func(text string, _ int) bool {
		sent := strings.Join(guess.Split(strings.ToLower(text)), " ")
		for part := range strings.SplitSeq(row, record.PartSeparator) {
			shown := strings.Join(guess.Split(strings.ToLower(part)), " ")
			cut := strings.HasSuffix(part, "…") || strings.HasSuffix(part, "...")
			rest, ends := strings.CutSuffix(" "+shown, " "+sent)
			if ends && (!strings.ContainsFunc(rest, unicode.IsLetter) || strings.Contains(part, ":")) ||
				cut && len(shown) >= minExcerpt && strings.HasPrefix(sent, shown) {
				return true
			}
		}
		return false
	})
}

func (t *Text) shows(body payload.Body, shown func(text string, novel int) bool) bool {
	if t == nil {
		return false
	}
	sent := payload.Group(body.Flat())
	for name, novel := range t.Novel {
		if shown(sent.Get(name), novel) {
			return true
		}
	}
	return false
}

// hasOwnWords reports whether a value's row has a word that no other row has.
func hasOwnWords(rows map[string]string, value string) bool {
	own := wordsOf(rows[value])
	for other, row := range rows {
		if other != value {
			own = slices.DeleteFunc(own, func(word string) bool { return strings.Contains(strings.ToLower(row), word) })
		}
	}
	return slices.ContainsFunc(own, func(word string) bool { return !strings.Contains(strings.ToLower(value), word) })
}

// isBare reports whether a list has a row that shows nothing of its object but the id.
func isBare(rows map[string]string) bool {
	return len(rows) > 0 && !hasOwnWords(rows, slices.Min(slices.Collect(maps.Keys(rows))))
}

// searchesForSent reports whether a probe finds only objects that have a text which the write sent.
func (u *Undoer) searchesForSent(p record.Probe) bool {
	return slices.ContainsFunc(p.Names(), u.isSentText)
}

func (u *Undoer) isSentText(name string) bool {
	return strings.HasPrefix(name, "sent.") && !guess.IsReference(name) &&
		strings.ContainsFunc(jsondoc.Text(u.Vars[name]), unicode.IsLetter)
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
