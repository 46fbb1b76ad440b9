package undo

import (
	"bytes"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
)

// A shorter text may be in a page by chance.
const shortestToken = 8

// wanted is a token that an undo needs: its header's or field's name, and the value that the write had.
type wanted struct {
	name, held string
	undo       *Request
}

// offer is a token that a page has, and the words around it, which say what it is for.
type offer struct{ name, value, purpose string }

var scriptToken = regexp.MustCompile(
	`(?i)(?:([\w-]*)["']?\s*[:=]\s*\{[^{}]*?)??` +
		`([\w-]*(?:[cx]srf|nonce)[\w-]*)["']?\s*[:=,]\s*["']([\w+/=:.%~-]{6,})["']`)

// in picks the token from an answer, or returns "". Some applications have one for each action.
func (t wanted) in(a *Answer) string {
	switch {
	case a == nil:
		return ""
	case a.Header.Get(t.name) != "" && a.Header.Get(t.name) != secret.Masked:
		return a.Header.Get(t.name)
	}
	offers, general := offersIn(a, t.name)
	stillThere := len(t.held) >= shortestToken && bytes.Contains(a.Body, []byte(t.held))
	purpose := t.undo.URL.Path + " " + t.undo.URL.RawQuery + " " + t.undo.Method
	for _, f := range t.undo.Body.Flat() {
		if payload.IsData(f.Name, f.Value) && guess.Operations.In(f.Name) {
			purpose += " " + f.Value
		}
	}
	words := guess.Split(purpose)
	best, bestScore := "", -1
	for _, o := range offers {
		// The undo's own form beats the write's token, which beats a mere name.
		score := 0
		for _, word := range slices.Compact(slices.Sorted(slices.Values(guess.Split(o.purpose)))) {
			if slices.Contains(words, word) {
				score += 4
			}
		}
		if o.value == t.held {
			score += 2
		}
		if o.name == t.name {
			score++
		}
		if score > bestScore {
			best, bestScore = o.value, score
		}
	}
	switch {
	case general != "":
		return general
	case stillThere && (t.undo.Repeats || bestScore < 4):
		return t.held
	}
	return best
}

// offersIn returns the tokens in an answer. Rails binds each form's token to that form, and has a general one too.
func offersIn(a *Answer, name string) (offers []offer, general string) {
	if doc, ok := a.JSON(); ok {
		jsondoc.Leaves("", doc, func(key string, value any) {
			if guess.IsCSRF(guess.Leaf(key)) || guess.IsCSRF(key+" "+a.URL.Path) && guess.Tokens.In(key) {
				offers = append(offers, offer{key, jsondoc.Text(value), key})
			}
		})
		return offers, ""
	}
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(a.Body))
	if err != nil {
		return nil, ""
	}
	if doc.Find("meta[name=csrf-param]").AttrOr("content", "") == name {
		general = doc.Find("meta[name=csrf-token]").AttrOr("content", "")
	}
	isToken := func(found, value string) bool {
		return value != "" && (found == name ||
			guess.IsCSRF(found) && !guess.AboutTokens.In(found))
	}
	for _, meta := range doc.Find("meta[name]").EachIter() {
		if found, value := meta.AttrOr("name", ""), meta.AttrOr("content", ""); isToken(found, value) {
			offers = append(offers, offer{found, value, found})
		}
	}
	for _, form := range htmlform.Parse(a.Body, a.URL) {
		purpose := append(pattern.Segments(form.Action), form.Action.RawQuery)
		for _, c := range form.Controls {
			purpose = append(purpose, c.Hidden...)
		}
		for _, c := range form.Controls {
			for _, value := range c.Values {
				if isToken(c.Name, value) {
					offers = append(offers, offer{c.Name, value, c.Name + " " + strings.Join(purpose, " ")})
				}
			}
		}
	}
	doc.Find("script[nonce], style[nonce], link[nonce]").RemoveAttr("nonce") // a content security policy's
	markup, _ := doc.Html()
	for _, m := range scriptToken.FindAllStringSubmatch(html.UnescapeString(markup), -1) {
		offers = append(offers, offer{m[2], m[3], m[1] + " " + m[2]})
	}
	return offers, general
}
