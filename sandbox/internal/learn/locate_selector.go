package learn

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/andybalholm/cascadia"
	"golang.org/x/net/html"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/record"
)

var (
	// lasting leaves out the ids and classes that are numbered, or that tools generate.
	lasting = regexp.MustCompile(`^[a-zA-Z][a-zA-Z_-]*$`)
	// quotable is what can stand in a selector's string as it is.
	quotable = regexp.MustCompile(`^[^'"\\{}\n]*$`)
)

type selector struct {
	css  string
	cost int
}

// landmarksOf returns the selectors by which an element says what it is.
func landmarksOf(n *html.Node) (all []selector) {
	if id := attr(n, "id"); lasting.MatchString(id) {
		return []selector{{"#" + id, 0}}
	}
	for _, class := range strings.Fields(attr(n, "class")) {
		// A longer class says more than "ui" or "flex" does.
		if cost := 3; lasting.MatchString(class) && len(all) < 5 {
			if len(class) > 6 && strings.ContainsAny(class, "-_") && !strings.HasPrefix(class, "tw-") {
				cost = 1
			}
			all = append(all, selector{n.Data + "." + class, cost})
		}
	}
	return all
}

func selectorsOf(n *html.Node) []selector {
	all := append(landmarksOf(n), selector{n.Data, 5})
	name := attr(n, "name")
	if row, rest := guess.Row(name); row != "" && quotable.MatchString(name) {
		all = append(all, selector{n.Data + "[name$='" + row[len(row)-1:] + rest + "']", 0})
	} else if name != "" && quotable.MatchString(name) && !strings.HasPrefix(name, "$") {
		all = append(all, selector{n.Data + "[name='" + name + "']", 0})
	}
	for _, a := range n.Attr {
		switch {
		case slices.Contains([]string{"aria-label", "data-testid", "data-field", "itemprop", "type"}, a.Key):
			if quotable.MatchString(a.Val) && len(strings.Fields(a.Val)) <= 2 {
				all = append(all, selector{n.Data + "[" + a.Key + "='" + a.Val + "']", 2})
			}
		case strings.HasPrefix(a.Key, "data-") && lasting.MatchString(a.Key) && guess.IsReference(a.Key):
			all = append(all, selector{n.Data + "[" + a.Key + "]", 0})
		}
	}
	return all
}

// scopesOf returns, for each element that stands for an object with one of the ids, selectors that pick it by that id.
func scopesOf(root *html.Node, ids IDs) map[*html.Node][]string {
	scopes := map[*html.Node][]string{}
	around := func(n *html.Node, mark string) {
		for _, tags := range [][]string{{"form"}, {"tr", "li", "article"}} {
			for outer := range n.Ancestors() {
				if css := outer.Data + ":has(" + mark + ")"; slices.Contains(tags, outer.Data) {
					if !slices.Contains(scopes[outer], css) {
						scopes[outer] = append(scopes[outer], css)
					}
					break
				}
			}
		}
	}
	for n := range root.Descendants() {
		for _, a := range n.Attr {
			for _, id := range ids {
				before, after, found := CutAt(a.Val, id.Value)
				// An id that follows would stay in the selector as it was in this run.
				follows := slices.ContainsFunc(ids, func(other ID) bool { return Mentions(after, other.Value) })
				if !found || follows || !quotable.MatchString(a.Val) {
					continue
				}
				mark, name := n.Data+"["+a.Key+"='"+before+id.Template()+after+"']", attr(n, "name")
				switch {
				case a.Key == "id" && after == "" && (before == "" || lasting.MatchString(before)),
					strings.HasPrefix(a.Key, "data-") && a.Val == id.Value:
					scopes[n] = append(scopes[n], mark)
				case a.Key == "value" && a.Val == id.Value && guess.IsReference(name) && quotable.MatchString(name):
					around(n, mark+"[name='"+name+"']")
				case a.Key == "value" && a.Val == "["+id.Value+"]": // a server action's bound argument
					around(n, mark)
				case (a.Key == "href" || a.Key == "action") && strings.HasSuffix(before, "/") && len(after) < 10:
					folder := before[strings.LastIndex(before[:len(before)-1], "/")+1:]
					if outer, ok := ids.Find(strings.TrimSuffix(folder, "/")); ok {
						folder = outer.Template() + "/"
					}
					around(n, n.Data+"["+a.Key+"$='"+folder+id.Template()+after+"']")
				}
			}
		}
	}
	return scopes
}

// Button returns a selector for the submit button with this label: that of the object with the id, or the only one.
func (d *Document) Button(label string, ids IDs) (css string, ok bool) {
	root, err := html.Parse(bytes.NewReader(d.Body))
	if err != nil || label == "" || !quotable.MatchString(label) {
		return "", false
	}
	var scopes []string
	for _, found := range scopesOf(root, ids) {
		for _, scope := range found {
			scopes = append(scopes, scope+" ")
		}
	}
	slices.SortFunc(scopes, func(a, b string) int { return strings.Compare(a, b) + 2*(len(a)-len(b)) })
	if len(ids) == 0 || Mentions(d.Path, ids[0].Value) {
		scopes = append(scopes, "")
	}
	buttons := []string{"button:contains('%')", "button[aria-label='%']", "input[value='%']"}
	if first, _, several := strings.Cut(label, " "); several { // the rest may be the object's name
		buttons = slices.Insert(buttons, 0, "button:contains('"+first+"')", "button[aria-label^='"+first+"']")
	}
	for _, scope := range scopes {
		for _, button := range buttons {
			css = scope + strings.Replace(button, "%", label, 1)
			filled, _ := ids.Vars().Probe(record.Probe{CSS: css}) // it has no other templates
			selector, err := cascadia.Compile(filled.CSS)
			if err != nil {
				continue
			}
			if found := selector.MatchAll(root); len(found) == 1 && submits(found[0]) {
				return css, true
			}
		}
	}
	return "", false
}

func submits(button *html.Node) bool {
	for outer := range button.Ancestors() {
		if outer.Data == "form" {
			return attr(button, "type") != "button" && strings.EqualFold(attr(outer, "method"), "post")
		}
	}
	return false
}

// isCollection reports whether a segment is a plural that objects follow, rather than pages that each do another job.
func isCollection(segment string) bool {
	return strings.HasSuffix(segment, "s") &&
		!guess.Sections.In(segment)
}

// Names returns the segments of u's path that are objects' names: the page links to that part of the path, with the
// segment for its text, or the segment follows a collection and is the page's heading.
func (d *Document) Names(u *url.URL) (names []string) {
	root, err := html.Parse(bytes.NewReader(d.Body))
	if err != nil {
		return nil
	}
	segments := pattern.Segments(u)
	for n := range root.Descendants() {
		for i := 1; n.Data == "h1" && i < len(segments); i++ {
			if isCollection(segments[i-1]) && slices.Equal(guess.Split(textOf(n)), guess.Split(segments[i])) {
				names = append(names, segments[i])
			}
		}
		link, err := url.Parse(attr(n, "href"))
		if n.Data != "a" || err != nil {
			continue
		}
		to := pattern.Segments(link)
		if n := len(to); n == 0 || n >= len(segments) || !slices.Equal(to, segments[:n]) {
			continue
		}
		if name := to[len(to)-1]; strings.TrimSpace(textOf(n)) == name {
			names = append(names, name)
		}
	}
	return names
}
