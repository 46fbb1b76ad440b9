package served

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// stateOf returns an answer as the judge compares it: a document as it is, and a page as its texts and its controls.
func stateOf(a *undo.Answer) jsondoc.Object {
	state := jsondoc.Object{"status": strconv.Itoa(a.Status)}
	if !a.OK() {
		return state
	}
	switch doc, isJSON := a.JSON(); {
	case isJSON:
		state["document"] = doc
	case a.IsPage():
		texts, scripts := textsOf(a.Body)
		state["text"], state["script"], state["form"] = keyed(texts), keyed(scripts), controlsOf(a)
	case utf8.Valid(a.Body):
		state["text"] = keyed(strings.Split(string(a.Body), "\n"))
	default:
		state["bytes"] = fmt.Sprintf("%x", sha256.Sum256(a.Body))
	}
	return state
}

var number = regexp.MustCompile(`\d+`)

// keyed names each text by its words, so that one which moves is no difference, and one whose number changes is one.
func keyed(texts []string) jsondoc.Object {
	lines, seen := jsondoc.Object{}, map[string]int{}
	for _, text := range texts {
		if text = strings.Join(strings.Fields(text), " "); text != "" {
			words := number.ReplaceAllString(text, "#")
			seen[words]++
			lines[fmt.Sprint(words, " ", seen[words])] = text
		}
	}
	return lines
}

// textsOf returns what a page says, with the pictures that it shows, and its scripts, which may hold data or tokens.
func textsOf(page []byte) (texts, scripts []string) {
	root, _ := html.Parse(bytes.NewReader(page)) // which fails only if reading does
	for n := range root.Descendants() {
		if n.Type == html.TextNode && n.Parent.Data == "script" {
			scripts = append(scripts, n.Data)
		} else if n.Type == html.TextNode && n.Parent.Data != "style" {
			texts = append(texts, n.Data)
		} else if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == "src" }); i >= 0 && n.Data == "img" {
			texts = append(texts, n.Attr[i].Val)
		}
	}
	return texts, scripts
}

func controlsOf(a *undo.Answer) jsondoc.Object {
	controls := jsondoc.Object{}
	for _, form := range htmlform.Parse(a.Body, a.URL) {
		for _, control := range form.Controls {
			if _, taken := controls[control.Name]; !taken && control.Type != "hidden" {
				controls[control.Name] = strings.Join(control.Values, ", ")
			}
		}
	}
	return controls
}

// valuesIn returns the values of a state, or of a part of one, a line each.
func valuesIn(v any) string {
	var text strings.Builder
	jsondoc.Leaves("", v, func(_ string, value any) { text.WriteString(jsondoc.Text(value) + "\n") })
	return text.String()
}

// occurrences counts where a value stands in a text, and not inside a longer word or number.
func occurrences(text, value string) (n int) {
	inWord := func(r rune, _ int) bool { return r < unicode.MaxLatin1 && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	for from := 0; ; {
		i := strings.Index(text[from:], value)
		if i < 0 {
			return n
		}
		start := from + i
		if from = start + len(value); !inWord(utf8.DecodeLastRuneInString(text[:start])) &&
			!inWord(utf8.DecodeRuneInString(text[from:])) {
			n++
		}
	}
}
