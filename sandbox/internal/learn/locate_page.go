package learn

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// pageWalk collects the columns of a page. Each element adds its values to every column that it belongs to.
type pageWalk struct {
	scopes  map[*html.Node][]string
	columns []Column
	index   map[record.Probe]int
}

// reading is one value of an element.
type reading struct {
	name, attr, suffix string
	kind               Kind
	values             []string
	cost               int
}

func pageColumns(body []byte, ids IDs) []Column {
	root, err := html.Parse(bytes.NewReader(body))
	if err != nil {
		return nil
	}
	w := &pageWalk{scopes: scopesOf(root, ids), index: map[record.Probe]int{}}
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && !slices.Contains([]string{"script", "style", "link", "svg", "path"}, n.Data) {
			w.element(n)
		}
	}
	return w.columns
}

func (w *pageWalk) element(n *html.Node) {
	readings := readingsOf(n)
	if len(readings) == 0 {
		return
	}
	add := func(object, css string, cost int) {
		for _, r := range readings {
			p := record.Probe{CSS: css + r.suffix, Attr: r.attr}
			i, known := w.index[p]
			if !known {
				i, w.index[p] = len(w.columns), len(w.columns)
				c := Column{Probe: p, Name: r.name, Kind: r.kind, Object: object, Cost: cost + r.cost}
				w.columns = append(w.columns, c)
			}
			c := &w.columns[i]
			c.Values, c.Listed = append(c.Values, r.values...), known
		}
	}
	for _, scope := range w.scopes[n] {
		add(scope, scope, 0)
	}
	for _, own := range selectorsOf(n) {
		add("", own.css, own.cost)
		near := 0
		for outer := range n.Ancestors() {
			for _, scope := range w.scopes[outer] {
				add(scope, scope+" "+own.css, own.cost)
			}
			if around := landmarksOf(outer); len(around) > 0 && near < 2 {
				near++
				for _, landmark := range around {
					add("", landmark.css+" "+own.css, landmark.cost+min(own.cost, 2)+1)
				}
			}
		}
	}
}

func attr(n *html.Node, name string) (value string) {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

func has(n *html.Node, name string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
}

func textOf(n *html.Node) string {
	var text strings.Builder
	for child := range n.Descendants() {
		if child.Type == html.TextNode {
			text.WriteString(child.Data)
		}
	}
	return text.String()
}

func readingsOf(n *html.Node) (readings []reading) {
	if r, ok := controlReading(n); ok {
		readings = append(readings, r)
	} else if isLeaf(n) {
		r := reading{kind: Text, values: []string{strings.TrimSpace(textOf(n))}, cost: 3}
		for _, name := range []string{"id", "class", "data-testid", "itemprop", "data-field"} {
			if words := strings.Fields(attr(n, name)); len(words) > 0 {
				r.name = words[0]
			}
		}
		readings = append(readings, r)
	}
	row, _ := guess.Row(attr(n, "name"))
	for _, a := range n.Attr {
		r := reading{name: strings.TrimPrefix(a.Key, "data-"), attr: a.Key, values: []string{a.Val}, cost: 1}
		switch {
		case a.Key == "name" && row != "", a.Key == "id" && !lasting.MatchString(a.Val):
		case a.Key == "value" && (n.Data != "input" || attr(n, "type") == "checkbox"):
		case slices.Contains([]string{"href", "action", "src", "content", "aria-pressed", "aria-checked"}, a.Key):
		case strings.HasPrefix(a.Key, "data-") && lasting.MatchString(a.Key):
		case a.Key == "class" && len(n.Attr) > 1:
			r.cost = 6
		default:
			continue
		}
		readings = append(readings, r)
	}
	return readings
}

func isLeaf(n *html.Node) bool {
	for child := range n.ChildNodes() {
		if child.Type == html.ElementNode && child.Data != "svg" {
			return false
		}
	}
	return n.FirstChild != nil || has(n, "class") && n.Data != "img"
}

func controlReading(n *html.Node) (r reading, ok bool) {
	r = reading{name: attr(n, "name"), kind: Typed}
	if r.name == "" {
		r.name = attr(n, "aria-label")
	}
	switch kind := attr(n, "type"); {
	case n.Data == "textarea":
		r.values = []string{textOf(n)}
	case n.Data == "select":
		r.kind = Chosen
		for option := range n.Descendants() {
			if option.Data == "option" && has(option, "selected") && has(option, "value") {
				r.values = append(r.values, attr(option, "value"))
			} else if option.Data == "option" && has(option, "selected") {
				r.values = append(r.values, textOf(option))
			}
		}
	case n.Data != "input" || slices.Contains([]string{"submit", "button", "file", "password"}, kind):
		return r, false
	case kind == "checkbox" || kind == "radio":
		if r.kind, r.suffix = Switch, ":checked"; kind == "radio" {
			r.kind = Chosen
		}
		if has(n, "checked") && has(n, "value") {
			r.values = []string{attr(n, "value")}
		} else if has(n, "checked") {
			r.values = []string{"on"}
		}
	default:
		if r.values = []string{attr(n, "value")}; kind == "hidden" {
			r.kind = Hidden
		}
	}
	return r, true
}
