package create

import (
	"context"
	"fmt"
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
}

// Find returns the item with this id, or nil.
func (l List) Find(id string) any {
	if i := slices.IndexFunc(l.Items, func(item any) bool { return undo.ObjectID(item) == id }); i >= 0 && id != "" {
		return l.Items[i]
	}
	return nil
}

// ReadList reads the collection that a write posted to. What is not a list is not an empty one.
func ReadList(ctx context.Context, j *undo.Job) (List, error) {
	doc, answer, err := j.ReadDocument(ctx, j.Write, j.Write.Target(), false)
	if err != nil {
		return List{}, err
	}
	items, ok := listIn(doc)
	o, _ := doc.(jsondoc.Object)
	failed := !jsondoc.Empty(o["errors"]) || !jsondoc.Empty(o["error"])
	if !ok && !isNullList(o) || failed {
		return List{}, &undo.Unreadable{
			Reason: fmt.Sprintf("the list can no longer be read: GET %s answers %d and something else",
				j.Write.URL, answer.Status),
		}
	}
	return List{items, total(doc, answer)}, nil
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

// total returns the size that a collection gives itself, if that is more than the items served, or else 0.
func total(doc any, a *undo.Answer) int {
	n, _ := strconv.Atoi(a.Header.Get("X-Total-Count"))
	items, _ := listIn(doc)
	if o, ok := doc.(jsondoc.Object); ok {
		jsondoc.Leaves("", o, func(name string, value any) {
			leaf := strings.Join(guess.Split(guess.Leaf(name)), "")
			if strings.Count(name, ".") < 2 && guess.Totals.Has(leaf) {
				size, _ := strconv.Atoi(jsondoc.Text(value))
				n = max(n, size)
			}
		})
	}
	if n <= len(items) {
		return 0
	}
	return n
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
