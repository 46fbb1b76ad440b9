package undo

import (
	"bytes"
	"hash/fnv"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// Outline is what is remembered of a form's page, to tell what a later page has to say.
type Outline struct {
	// Fields names the form's controls.
	Fields []string

	complaints int
	texts      map[uint64]bool
}

var complaint = regexp.MustCompile(`(?i)<[a-z][^<>]*(?:aria-invalid=["']?true|(?:class|id)=(?:["'][^"'<>]*\b)?` +
	`(?:error\w*|is-invalid|invalid|alert-danger|text-danger|field_with_errors)\b[^<>]*>\s*(?:<[^/][^<>]*>\s*)*[^<\s])`)

// NewOutline returns the outline of a page.
func NewOutline(page []byte) *Outline {
	o := &Outline{complaints: len(complaint.FindAllIndex(page, -1)), texts: map[uint64]bool{}}
	for _, text := range texts(page) {
		o.texts[digest(text)] = true
	}
	return o
}

// Weigh takes note of what a page that came after the write says, and the form's page did not.
func (w *Write) Weigh(page *Answer) {
	before := w.Outline
	if before == nil {
		before = &Outline{}
	}
	if len(complaint.FindAllIndex(page.Body, before.complaints+1)) > before.complaints {
		w.Result.Rejected = true
		return
	}
	var news []string
	for _, text := range texts(page.Body) {
		if !before.texts[digest(text)] {
			news = append(news, text)
		}
	}
	if w.Outline != nil && len(news) > 0 && !guess.Confirmations.In(strings.Join(news, " ")) {
		w.Result.Remarked = true
	}
}

// texts returns the words of each run of text that a page shows, outside its form controls.
func texts(page []byte) (runs []string) {
	for tokens, inside := html.NewTokenizer(bytes.NewReader(page)), ""; ; {
		switch tokens.Next() {
		case html.ErrorToken:
			return runs
		case html.StartTagToken:
			name, _ := tokens.TagName()
			inside = string(name)
		case html.TextToken:
			words := strings.FieldsFunc(string(tokens.Text()), func(r rune) bool { return !unicode.IsLetter(r) })
			if len(words) > 0 && !IsOneOf(inside, "script style textarea option") {
				runs = append(runs, strings.Join(words, " "))
			}
		default:
			inside = ""
		}
	}
}

func digest(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}
