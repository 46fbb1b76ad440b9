// Package scaffold works out a first policy and a first test from an application's own pages.
package scaffold

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"
	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/harness/internal/guess"
	"github.com/loaner/loaner/sandbox"
)

// Document is a page or a JSON answer, as the logged-in account gets it.
type Document struct {
	From  string // its address, as a probe's "from" would have it
	Query string // set if it is the answer to a GraphQL query
	Body  []byte
}

// candidate is a probe that yields the account's name, with a score for how likely it is to show
// whoever is logged in, and not just a mention of that account.
type candidate struct {
	sandbox.Probe
	score int
}

// IdentityProbes returns the probes that read account from the documents, the most promising first.
func IdentityProbes(documents []Document, account string) []sandbox.Probe {
	var all []candidate
	for _, document := range documents {
		found := inHTML(document.Body, account)
		if gjson.ValidBytes(document.Body) {
			found = inJSON(gjson.ParseBytes(document.Body), "", account)
			for i := range found {
				found[i].score += hint(document.From, 2)
			}
		}
		for _, c := range found {
			c.From, c.Query = document.From, document.Query
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	var probes []sandbox.Probe
	for _, c := range all {
		if !slices.Contains(probes, c.Probe) {
			probes = append(probes, c.Probe)
		}
	}
	return probes
}

func hint(text string, weight int) int {
	if guess.AboutViewer.MatchString(text) {
		return weight
	}
	return 0
}

// inJSON stays out of arrays: a name in a list says who exists, not who is asking.
func inJSON(value gjson.Result, path, account string) []candidate {
	if value.Type == gjson.String && value.Str == account && path != "" {
		return []candidate{{sandbox.Probe{JSON: path}, 3 + hint(path, 3) - strings.Count(path, ".")}}
	}
	var found []candidate
	if value.IsObject() {
		for key, child := range value.ForEach {
			found = append(found, inJSON(child, strings.TrimPrefix(path+"."+gjson.Escape(key.Str), "."), account)...)
		}
	}
	return found
}

func inHTML(body []byte, account string) []candidate {
	document, err := goquery.NewDocumentFromReader(bytes.NewReader(body))
	if err != nil {
		return nil
	}
	var found []candidate
	for _, element := range document.Find("*").Not("title, style, table *").EachIter() {
		for _, c := range readings(element, account) {
			c.CSS = cmp.Or(selector(document, element, account), lastInParent(document, element, account))
			if c.CSS == "" && goquery.NodeName(element) != "script" {
				continue
			}
			c.CSS = cmp.Or(c.CSS, "script")
			c.score += hint(c.CSS+" "+c.Attr+" "+c.Regex, 4) - strings.Count(c.CSS, " ")
			if element.Closest(guess.Masthead).Length() > 0 {
				c.score += 3
			}
			found = append(found, c)
		}
	}
	return found
}

// readings returns the ways in which one element shows the name.
func readings(element *goquery.Selection, account string) []candidate {
	var found []candidate
	add := func(attr, regex string, score int) {
		if regex != "" {
			found = append(found, candidate{sandbox.Probe{Attr: attr, Regex: regex}, score})
		}
	}
	for _, attribute := range element.Nodes[0].Attr {
		switch key := attribute.Key; {
		case !strings.Contains(attribute.Val, account):
		case attribute.Val == account:
			found = append(found, candidate{sandbox.Probe{Attr: key}, 1})
		case key == "title" || key == "aria-label" || key == "alt":
			add(key, inPhrase(attribute.Val, account), 0)
		case strings.HasPrefix(key, "data-") || key == "content":
			add(key, inAssignment(attribute.Val, account), -1)
		}
	}
	mentions := func(_ int, child *goquery.Selection) bool { return strings.Contains(child.Text(), account) }
	if element.Children().FilterFunction(mentions).Length() > 0 {
		return found
	}
	switch text := strings.Join(strings.Fields(element.Text()), " "); {
	case !strings.Contains(text, account):
	case goquery.NodeName(element) == "script":
		add("", inAssignment(text, account), -1)
	case text == account:
		found = append(found, candidate{score: 3})
	default:
		add("", inPhrase(text, account), 1)
	}
	return found
}

// inPhrase returns an expression that takes the name out of a short text such as "Hello, NAME!", or "".
func inPhrase(text, account string) string {
	phrase := regexp.MustCompile(`^(\D{0,30}?[\s(@:])?` + regexp.QuoteMeta(account) + `([\s).,!'’]\D{0,30})?$`)
	if match := phrase.FindStringSubmatch(text); match != nil {
		return "^" + regexp.QuoteMeta(match[1]) + "(.+)" + regexp.QuoteMeta(match[2]) + "$"
	}
	return ""
}

// inAssignment returns an expression that takes the name out of script or JSON, or "".
func inAssignment(code, account string) string {
	assignment := regexp.MustCompile(`(\w+["']?\s*[:=]\s*["'])` + regexp.QuoteMeta(account) + `["']`)
	if match := assignment.FindStringSubmatch(code); match != nil {
		return regexp.QuoteMeta(match[1]) + `([^"']+)`
	}
	return ""
}

// selector returns a short selector for that element alone, or "". It never holds the text in avoid,
// and never counts positions, so that it also fits the page that another account gets.
func selector(document *goquery.Document, element *goquery.Selection, avoid string) string {
	if element.Length() == 0 {
		return ""
	}
	unique := func(css string) bool { return document.Find(css).Length() == 1 }
	own := simpleSelectors(element, avoid)
	for _, css := range own[:len(own)-1] {
		if unique(css) {
			return css
		}
	}
	for _, ancestor := range element.Parents().EachIter() {
		outer := simpleSelectors(ancestor, avoid)
		if !ancestor.Is("header, nav, form, body, head") {
			outer = outer[:len(outer)-1]
		}
		for _, prefix := range outer {
			for _, css := range own {
				if unique(prefix + " " + css) {
					return prefix + " " + css
				}
			}
		}
	}
	return ""
}

// lastInParent returns a selector for an element that only its place at the end tells from its twin, as a login name
// after a full name, or "".
func lastInParent(document *goquery.Document, element *goquery.Selection, avoid string) string {
	parent := selector(document, element.Parent(), avoid)
	if parent == "" || element.Next().Length() > 0 || element.Is("script, li, option") {
		return ""
	}
	return parent + " > " + goquery.NodeName(element) + ":last-child"
}

// simpleSelectors lists selectors for an element, the most specific first and its bare tag last.
func simpleSelectors(element *goquery.Selection, avoid string) []string {
	tag := goquery.NodeName(element)
	var all []string
	// An id that ends in a count is the next element's in another build.
	if id := element.AttrOr("id", ""); guess.StableName.MatchString(id) && !strings.ContainsAny(id, "0123456789") {
		all = append(all, "#"+id)
	}
	for _, attribute := range []string{"data-testid", "name", "type"} {
		if value := element.AttrOr(attribute, ""); value != "" && !strings.ContainsAny(value, "'\\\n") {
			all = append(all, fmt.Sprintf("%s[%s='%s']", tag, attribute, value))
		}
	}
	classes := slices.DeleteFunc(strings.Fields(element.AttrOr("class", "")), func(class string) bool {
		return !guess.StableName.MatchString(class)
	})
	slices.SortStableFunc(classes, func(a, b string) int { return hint(b, 1) - hint(a, 1) })
	for _, class := range classes {
		all = append(all, tag+"."+class)
	}
	avoided := func(css string) bool { return avoid != "" && strings.Contains(css, avoid) }
	return append(slices.DeleteFunc(all, avoided), tag)
}
