package record

import (
	"bytes"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// PartSeparator stands between the texts of a row, such as its cells.
const PartSeparator = "\x00"

// Rows returns, for each value that the probe finds in a list, the texts that belong to its row alone.
func (p Probe) Rows(body []byte) map[string]string {
	found, _ := p.Pick(body) // without values, there are no rows
	rows := make(map[string]string, len(found.Values))
	switch {
	case p.JSON != "":
		doc, _ := jsondoc.Parse(body)
		for _, value := range found.Values {
			rows[value] = ""
		}
		jsonRows(doc, rows)
	case p.CSS != "":
		p.htmlRows(body, rows)
	default:
		for line := range bytes.Lines(body) {
			if in, _ := p.Pick(line); len(in.Values) == 1 {
				root, _ := html.Parse(bytes.NewReader(line))
				rows[in.Values[0]] += textsOf(root)
			}
		}
	}
	return rows
}

// jsonRows fills in the rows whose value a member of an object has: its id, if it has one.
func jsonRows(doc any, rows map[string]string) {
	switch doc := doc.(type) {
	case []any:
		for _, item := range doc {
			jsonRows(item, rows)
		}
	case jsondoc.Object:
		for _, key := range jsondoc.Keys(doc) {
			if !jsondoc.IsScalar(doc[key]) {
				jsonRows(doc[key], rows)
				continue
			}
			value := jsondoc.Text(doc[key])
			if row, listed := rows[value]; listed && (row == "" || key == "id") {
				var texts []string
				jsondoc.Leaves("", doc, func(_ string, leaf any) { texts = append(texts, jsondoc.Text(leaf)) })
				rows[value] = strings.Join(texts, PartSeparator)
			}
		}
	}
}

// htmlRows takes for a row the largest element around a match that has no other value, up to one that is a row by its
// kind.
func (p Probe) htmlRows(body []byte, rows map[string]string) {
	selector, badCSS := cascadia.Compile(p.CSS)
	root, err := html.Parse(bytes.NewReader(body))
	if badCSS != nil || err != nil {
		return
	}
	const several = "\x00"
	matches, inside := selector.MatchAll(root), map[*html.Node]string{}
	for _, match := range matches {
		found, _ := p.narrow(p.valuesOf(match))
		if len(found.Values) == 0 {
			continue
		}
		for n := match; n != nil; n = n.Parent {
			if other, ok := inside[n]; ok && other != found.Values[0] {
				inside[n] = several
			} else {
				inside[n] = found.Values[0]
			}
		}
	}
	for _, row := range matches {
		value, ok := inside[row]
		if !ok || value == several {
			continue
		}
		for !slices.Contains(rowElements, row.Data) && inside[row.Parent] == value &&
			!slices.Contains(pageElements, row.Parent.Data) {
			row = row.Parent
		}
		rows[value] += textsOf(row)
	}
}

var (
	rowElements  = []string{"tr", "li", "article", "option"}
	pageElements = []string{"", "html", "body", "main"}
)

func textsOf(row *html.Node) string {
	var texts strings.Builder
	for _, n := range append(slices.Collect(row.Descendants()), row) {
		if n.Type == html.TextNode && n.Parent.Data != "script" {
			texts.WriteString(strings.TrimSpace(n.Data) + PartSeparator)
		}
		for _, a := range n.Attr {
			if a.Key == "title" || a.Key == "value" && !slices.Contains(n.Attr, html.Attribute{Key: "type", Val: "hidden"}) {
				texts.WriteString(a.Val + PartSeparator)
			}
		}
	}
	return texts.String()
}
