package create

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// List is a collection as it was served.
type List struct {
	Items []any
	// Total is its size, where that is more than the items served.
	Total int

	whole bool // it says that there is no more
}

func (l List) size() int { return max(l.Total, len(l.Items)) }

// Find returns the item with this id, or nil.
func (l List) Find(id string) any {
	if i := slices.IndexFunc(l.Items, func(item any) bool { return undo.ObjectID(item) == id }); i >= 0 && id != "" {
		return l.Items[i]
	}
	return nil
}

// listOf returns the collection in an answer, or reports that it has none.
func listOf(a *undo.Answer) (List, bool) {
	doc, _ := a.JSON()
	items, ok := listIn(doc)
	o, _ := doc.(jsondoc.Object)
	if !a.OK() || !ok && !isNullList(o) || !jsondoc.Empty(o["errors"]) || !jsondoc.Empty(o["error"]) {
		return List{}, false
	}
	list := List{Items: items}
	if size, counts := total(doc, a); size > len(items) {
		list.Total = size
	} else {
		list.whole = counts && nextLink(a) == nil || len(items) == 0
	}
	return list, true
}

// isNullList recognises a collection that spells "no items" as null, beside a total of none.
func isNullList(o jsondoc.Object) bool {
	null, zero := false, false
	for _, value := range o {
		null, zero = null || value == nil, zero || jsondoc.Text(value) == "0"
	}
	return null && zero
}

// listIn returns the items of a collection, which may be wrapped.
func listIn(doc any) (items []any, ok bool) {
	switch doc := doc.(type) {
	case []any:
		return doc, true
	case jsondoc.Object:
		if doc["id"] != nil {
			return nil, false
		}
		for _, key := range jsondoc.Keys(doc) {
			inner, isList := doc[key].([]any)
			if key == "data" || key == "_embedded" || key == "result" {
				inner, isList = listIn(doc[key])
			}
			ofObjects := isList && (len(inner) == 0 || !jsondoc.IsScalar(inner[0]))
			if ofObjects && len(inner) >= len(items) && key != "links" && key != "included" {
				items, ok = inner, true
			}
		}
	}
	return items, ok
}

// total returns the size that a collection gives itself, or 0. A mere "count" may be that of its page.
func total(doc any, a *undo.Answer) (n int, ofAll bool) {
	n, _ = strconv.Atoi(a.Header.Get("X-Total-Count"))
	ofAll = n > 0
	if o, ok := doc.(jsondoc.Object); ok {
		jsondoc.Leaves("", o, func(name string, value any) {
			leaf := strings.Join(guess.Split(guess.Leaf(name)), "")
			if strings.Count(name, ".") < 2 && guess.Totals.Has(leaf) {
				size, _ := strconv.Atoi(jsondoc.Text(value))
				n, ofAll = max(n, size), ofAll || size > 0 && leaf != "count"
			}
		})
	}
	return n, ofAll
}

// AddsTo reports whether a request is a POST to a collection, rather than to a resource that has a list in it.
func AddsTo(req *payload.Request, read any) bool {
	if _, ok := listIn(read); !ok || req.Verb != http.MethodPost {
		return false
	}
	o, _ := read.(jsondoc.Object)
	others := 0
	for key, value := range o {
		_, isList := value.([]any)
		switch {
		case isList && (guess.Lists.Has(key) ||
			strings.EqualFold(key, undo.LastSegment(req.URL))), key == "_embedded":
			return true
		case !guess.AboutLists.In(key):
			others++
		}
	}
	return others <= 1
}

// Member returns the URL of the collection's object with this id.
func Member(collection *url.URL, id string) *url.URL {
	u := *collection
	u.RawQuery = ""
	escaped := strings.TrimSuffix(u.EscapedPath(), "/") + "/" + url.PathEscape(id)
	if strings.HasSuffix(u.Path, "/") {
		escaped += "/"
	}
	u.RawPath = escaped
	u.Path, _ = url.PathUnescape(escaped) // just escaped
	return &u
}
