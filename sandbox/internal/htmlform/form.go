// Package htmlform reads the forms of a page as the server served them.
package htmlform

import (
	"bytes"
	"cmp"
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
)

// Form is a form and its named controls.
type Form struct {
	// Action is where the form is sent, and Targets has all other URLs it may be sent to.
	Action    *url.URL
	Targets   []*url.URL
	Method    string
	Multipart bool
	// UTF8 says that the form is sent in UTF-8, whatever its page is in.
	UTF8     bool
	Controls []*Control
	// Buttons has the submit buttons, named or not.
	Buttons []Button

	byName map[string]*Control
	slots  []slot
}

// slot is one element's place in a submission, and how many values it has there.
type slot struct {
	control *Control
	values  int
}

// Control is all the elements of a form that share a name.
type Control struct {
	Name string
	// Type is an input's type, "select", "select-multiple" or "textarea".
	Type string
	// Values is what a browser would send, were the form submitted untouched.
	Values []string
	// Required says that the control may not be left empty.
	Required bool
	// Disabled says that it is sent only after a script has enabled it.
	Disabled bool
	// Hidden has the values of hidden inputs. Beside a checkbox, they stand in for "not checked".
	Hidden []string
	// Options counts a select's options.
	Options int
	// Hint has its label and its placeholder.
	Hint string

	last int // its last slot
}

// Button is a submit button.
type Button struct{ Name, Value, Label string }

// Control returns the control with this name, or nil.
func (f *Form) Control(name string) *Control { return f.byName[name] }

// Entries yields the values that pick gives each control, in the order of the
// page's elements. Servers group repeated names, such as "items[][qty]", by it.
func (f *Form) Entries(pick func(*Control) []string) iter.Seq2[*Control, string] {
	return func(yield func(*Control, string) bool) {
		used := map[*Control]int{}
		for i, s := range f.slots {
			values := pick(s.control)[used[s.control]:]
			if i != s.control.last {
				values = values[:min(s.values, len(values))]
			}
			used[s.control] += len(values)
			for _, value := range values {
				if !yield(s.control, value) {
					return
				}
			}
		}
	}
}

// Choice reports whether the control is left out of a submission when nothing is chosen.
func (c *Control) Choice() bool {
	return c.Type == "checkbox" || c.Type == "radio" || c.Type == "select-multiple"
}

// Typed reports whether a person types into the control.
func (c *Control) Typed() bool {
	return !c.Choice() && c.Type != "select" && c.Type != "hidden" && c.Type != "file"
}

var textarea = regexp.MustCompile(`(?is)<textarea\b[^>]*>(.*?)</textarea`)

// Parse returns the page's forms. Controls outside any form make up a last one.
func Parse(page []byte, at *url.URL) []*Form {
	root, err := html.Parse(bytes.NewReader(keepReturns(page)))
	if err != nil {
		return nil
	}
	p := &pageParser{at: at, base: at, byID: map[string]*Form{}, byNode: map[*html.Node]*Form{}, labels: map[string]*html.Node{}}
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && n.Data == "base" && attr(n, "href") != "" {
			p.base = p.resolve(attr(n, "href"))
		} else if n.Type == html.ElementNode && n.Data == "form" {
			p.addForm(n)
		} else if n.Type == html.ElementNode && n.Data == "label" && attr(n, "for") != "" {
			p.labels[attr(n, "for")] = n
		}
	}
	loose := &Form{Action: at, Method: "POST", byName: map[string]*Control{}}
	p.walk(root, loose, false)
	if len(loose.Controls) > 0 {
		return append(p.forms, loose)
	}
	return p.forms
}

// keepReturns stops the parser from turning a textarea's CRLF into LF, so that
// an undo can send back the very bytes that were stored.
func keepReturns(page []byte) []byte {
	if !bytes.Contains(page, []byte("\r")) {
		return page
	}
	var out []byte
	end := 0
	for _, m := range textarea.FindAllSubmatchIndex(page, -1) {
		out = append(out, page[end:m[2]]...)
		out = append(out, bytes.ReplaceAll(page[m[2]:m[3]], []byte("\r"), []byte("&#13;"))...)
		end = m[3]
	}
	return append(out, page[end:]...)
}

type pageParser struct {
	at, base *url.URL
	forms    []*Form
	byID     map[string]*Form
	byNode   map[*html.Node]*Form
	labels   map[string]*html.Node // by the id of their control
}

func (p *pageParser) resolve(ref string) *url.URL {
	if u, err := p.base.Parse(strings.TrimSpace(ref)); err == nil && ref != "" {
		return u
	}
	return p.at
}

func (p *pageParser) addForm(n *html.Node) {
	f := &Form{
		Action:    p.resolve(attr(n, "action")),
		Method:    strings.ToUpper(cmp.Or(attr(n, "method"), "GET")),
		Multipart: strings.EqualFold(attr(n, "enctype"), "multipart/form-data"),
		UTF8:      strings.HasPrefix(strings.ToLower(attr(n, "accept-charset")), "utf"),
		byName:    map[string]*Control{},
	}
	p.addTargets(f, n)
	p.forms, p.byNode[n], p.byID[attr(n, "id")] = append(p.forms, f), f, f
}

// addTargets collects formaction, and the attributes in which scripts keep a URL.
func (p *pageParser) addTargets(f *Form, n *html.Node) {
	for _, a := range n.Attr {
		isAddress := strings.HasPrefix(a.Val, "/") || strings.HasPrefix(a.Val, "http")
		if a.Key == "formaction" || strings.Contains(a.Key, "-") && isAddress {
			f.Targets = append(f.Targets, p.resolve(a.Val))
		}
	}
}

func (p *pageParser) walk(n *html.Node, f *Form, disabled bool) {
	if n.Type == html.ElementNode {
		switch n.Data {
		case "template", "datalist":
			return
		case "form":
			f = p.byNode[n]
		case "input", "select", "textarea", "button":
			if id := attr(n, "form"); id != "" && p.byID[id] != nil {
				f = p.byID[id]
			}
			p.addControl(f, n, disabled || has(n, "disabled"))
			return
		}
	}
	// A disabled fieldset disables all but what is in its first legend.
	disables, legendSeen := n.Data == "fieldset" && has(n, "disabled"), false
	for child := range n.ChildNodes() {
		isLegend := child.Type == html.ElementNode && child.Data == "legend"
		p.walk(child, f, disabled || disables && (!isLegend || legendSeen))
		legendSeen = legendSeen || isLegend
		// The parser leaves a form among a table's rows empty, yet it owns the controls after it.
		if form := p.byNode[child]; form != nil && (n.Data == "tbody" || n.Data == "tr" || n.Data == "table") {
			f = form
		}
	}
}

func (p *pageParser) addControl(f *Form, n *html.Node, disabled bool) {
	name, value := attr(n, "name"), attr(n, "value")
	kind := strings.ToLower(cmp.Or(attr(n, "type"), "text"))
	values := []string{value}
	switch {
	case n.Data == "button" || kind == "submit" || kind == "image" || kind == "button" || kind == "reset":
		p.addTargets(f, n)
		if kind != "reset" && (kind != "button" || name != "") {
			f.Buttons = append(f.Buttons, Button{name, value, cmp.Or(strings.TrimSpace(text(n)), value)})
		}
		return
	case n.Data == "textarea":
		kind, values = n.Data, []string{text(n)}
	case n.Data == "select":
		kind, values = selected(n)
	case kind == "checkbox" || kind == "radio":
		if !has(n, "checked") {
			values = nil
		} else if !has(n, "value") {
			values = []string{"on"}
		}
	}
	if name == "" {
		return
	}
	c := f.byName[name]
	switch {
	case c == nil:
		c = &Control{Name: name, Type: kind, Disabled: disabled}
		f.byName[name], f.Controls = c, append(f.Controls, c)
	case disabled && !c.Disabled:
		return
	case !disabled && c.Disabled:
		c.Values, c.Disabled, c.Type = nil, false, kind
	case c.Type == "hidden": // the stand-in for an unchecked box
		c.Type = kind
	}
	if kind == "radio" && values != nil {
		// The last checked wins.
		c.Values = slices.DeleteFunc(c.Values, func(v string) bool { return !slices.Contains(c.Hidden, v) })
	}
	c.Values, c.Required = append(c.Values, values...), c.Required || has(n, "required")
	c.last, f.slots = len(f.slots), append(f.slots, slot{c, len(values)})
	if kind == "hidden" {
		c.Hidden = append(c.Hidden, value)
	} else if c.Hint == "" {
		c.Hint = strings.TrimSpace(p.label(n) + " " + attr(n, "placeholder"))
	}
	for d := range n.Descendants() {
		if d.Type == html.ElementNode && d.Data == "option" {
			c.Options++
		}
	}
}

func selected(n *html.Node) (kind string, values []string) {
	var first []string
	lastIsDisabled := false
	for option := range n.Descendants() {
		if option.Type != html.ElementNode || option.Data != "option" {
			continue
		}
		value := attr(option, "value")
		if !has(option, "value") {
			value = strings.Join(strings.Fields(text(option)), " ")
		}
		// A disabled option may be the selected one, but is never submitted.
		disabled := has(option, "disabled") || option.Parent.Data == "optgroup" && has(option.Parent, "disabled")
		if has(option, "selected") {
			if lastIsDisabled = disabled; !disabled {
				values = append(values, value)
			}
		} else if first == nil && !disabled {
			first = []string{value}
		}
	}
	switch rows, _ := strconv.Atoi(attr(n, "size")); {
	case has(n, "multiple"):
		return "select-multiple", values
	case lastIsDisabled, values == nil && rows > 1:
		return "select", nil
	case values == nil:
		return "select", first
	}
	return "select", values[len(values)-1:]
}

func attr(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func has(n *html.Node, key string) bool {
	for _, a := range n.Attr {
		if a.Key == key {
			return true
		}
	}
	return false
}

func text(n *html.Node) string {
	var b strings.Builder
	for d := range n.Descendants() {
		if d.Type == html.TextNode {
			b.WriteString(d.Data)
		}
	}
	return b.String()
}
