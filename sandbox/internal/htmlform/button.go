package htmlform

import (
	"bytes"
	"net/url"
	"slices"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"
)

// Clicking returns the form that is submitted by the one element that a selector matches, with that for its only
// button. It is nil if there is no such element, or more than one.
func Clicking(page []byte, at *url.URL, css string) *Form {
	selector, badCSS := cascadia.Compile(css)
	root, err := html.Parse(bytes.NewReader(page))
	if badCSS != nil || err != nil {
		return nil
	}
	found := selector.MatchAll(root)
	if len(found) != 1 {
		return nil
	}
	button, forms := found[0], cascadia.MustCompile("form").MatchAll(root)
	i := slices.IndexFunc(forms, func(form *html.Node) bool {
		if has(button, "form") {
			return attr(form, "id") == attr(button, "form")
		}
		return slices.Contains(slices.Collect(button.Ancestors()), form)
	})
	if i < 0 {
		return nil
	}
	form := Parse(page, at)[i]
	form.Buttons = []Button{{Name: attr(button, "name"), Value: attr(button, "value"), Label: text(button)}}
	if target, err := at.Parse(attr(button, "formaction")); err == nil && has(button, "formaction") {
		form.Action = target
	}
	return form
}

// label returns the text that a page gives a control.
func (p *pageParser) label(n *html.Node) string {
	switch label := p.labels[attr(n, "id")]; {
	case label != nil:
		return text(label)
	case n.Parent.Data == "label" && n.Data == "input":
		return text(n.Parent)
	case attr(n, "type") == "checkbox" && n.NextSibling != nil && n.NextSibling.Type == html.TextNode:
		return n.NextSibling.Data
	}
	return ""
}
