package undo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// createStep undoes a JSON create by deleting the new object.
type createStep struct {
	Sent jsondoc.Object `json:"sent"`
	// Listed says that the collection can be read, and Known has the ids it held.
	Listed bool     `json:"listed,omitempty"`
	Known  []string `json:"known,omitempty"`
	// Total is the collection's size, where it was served a page at a time.
	Total int `json:"total,omitempty"`
	// Put says that the write's own URL is the new object.
	Put bool `json:"put,omitempty"`

	before []any
}

func (s *createStep) changes() []Change {
	return SentChanges(&payload.Request{Body: payload.Body{Encoding: payload.JSON, Doc: s.Sent}})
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
			if isList && (len(inner) == 0 || !jsondoc.IsScalar(inner[0])) && len(inner) >= len(items) && key != "links" && key != "included" {
				items, ok = inner, true
			}
		}
	}
	return items, ok
}

// total returns the size that a collection gives itself, if that is more than the items served, or else 0.
func total(doc any, a *Answer) int {
	n, _ := strconv.Atoi(a.Header.Get("X-Total-Count"))
	items, _ := listIn(doc)
	if o, ok := doc.(jsondoc.Object); ok {
		jsondoc.Leaves("", o, func(name string, value any) {
			if strings.Count(name, ".") < 2 && isOneOf(strings.Join(field.Words(field.Leaf(name)), ""), "total count totalcount totalitems totalelements") {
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

func ownID(o jsondoc.Object) string {
	for _, key := range []string{"id", "_id", "ID", "Id", "uuid", "pk", "uid", "slug", "key"} {
		if id := jsondoc.ID(o, key); id != "" {
			return id
		}
	}
	return ""
}

// objectID returns the id of an object, which may be wrapped.
func objectID(doc any) string {
	o, _ := doc.(jsondoc.Object)
	if id := ownID(o); id != "" {
		return id
	}
	for _, key := range jsondoc.Keys(o) {
		if inner, ok := o[key].(jsondoc.Object); ok && (len(o) <= 3 || key == "data") && key != "meta" {
			return objectID(inner)
		}
	}
	return ""
}

// addsTo reports whether the request is a POST to a collection, rather than to a resource that has a list in it.
func (p *planner) addsTo(read any) bool {
	if _, ok := listIn(read); !ok || p.req.Verb != http.MethodPost {
		return false
	}
	o, _ := read.(jsondoc.Object)
	others := 0
	for key, value := range o {
		_, isList := value.([]any)
		switch {
		case isList && (isOneOf(key, "items results data records rows content value entries") || strings.EqualFold(key, lastSegment(p.req.URL))), key == "_embedded":
			return true
		case !field.HasWord(key, "total count page pages pagination paging next previous prev limit offset size cursor more meta links ok success status code message"):
			others++
		}
	}
	return others <= 1
}

func (p *planner) planCreate(ctx context.Context, collection any, answer *Answer) error {
	items, _ := listIn(collection)
	sent := jsonFields(p.req.Body.Doc)
	if p.req.Body.IsForm() {
		doc, _ := formAsDoc(slices.DeleteFunc(slices.Clone(p.req.Body.Fields), func(f payload.Field) bool { return f.File }), nil)
		sent, _ = doc.(jsondoc.Object)
	} else if sent == nil {
		return &Unreadable{Reason: "it adds something other than one object to a list"}
	}
	s := &createStep{Sent: sent, Listed: true, Total: total(collection, answer), before: items}
	for _, item := range items {
		if objectID(item) == "" {
			return &Unreadable{Reason: "the items at " + p.w.URL + " have no ids, so a new one could not be deleted"}
		}
		s.Known = append(s.Known, objectID(item))
	}
	return p.create(ctx, s)
}

// create refuses what a delete would not take back, and a POST that names an
// object which exists, since that one would be updated and then deleted.
func (p *planner) create(ctx context.Context, s *createStep) error {
	if noun := lastSegment(p.req.URL); field.HasWord(noun, "payments charges refunds transfers payouts invitations invites") ||
		!s.Listed && field.HasWord(noun, "messages emails mails sms notifications jobs events permissions") {
		return &Unreadable{Reason: "nothing shows that deleting would take back what a POST to " + noun + " does"}
	}
	if id := ownID(s.Sent); id != "" {
		doc, _, err := p.readDoc(ctx, p.w, member(p.req.URL, id), false)
		if unreadable := new(Unreadable); err != nil && !errors.As(err, &unreadable) {
			return err
		}
		if objectID(doc) == id || slices.Contains(s.Known, id) {
			return &Unreadable{Reason: fmt.Sprintf("it posts the id %s, which exists, to a collection", id)}
		}
	}
	p.w.Create = s
	return nil
}

// planBlindCreate takes a POST to a plural noun that answers no GET for a create.
func (p *planner) planBlindCreate(ctx context.Context) error {
	noun, sent := lastSegment(p.req.URL), jsonFields(p.req.Body.Doc)
	if p.req.Verb != http.MethodPost || len(sent) == 0 || !strings.HasSuffix(noun, "s") || strings.HasSuffix(noun, "ss") ||
		IsAction(p.req.URL) || field.HasWord(noun, "status settings preferences prefs options details") {
		return &Unreadable{Absent: true}
	}
	return p.create(ctx, &createStep{Sent: sent})
}

// planPut takes a PUT to a URL that answers 404 for a create, if that 404 can be
// believed: a server may also have no GET there at all.
func (p *planner) planPut(ctx context.Context) error {
	parent := *p.req.URL
	parent.RawQuery = ""
	if p.req.Header.Get("If-None-Match") != "*" {
		doc, _, err := p.readDoc(ctx, p.w, parent.JoinPath("..").ResolveReference(&url.URL{}), false)
		items, listed := listIn(doc)
		if err != nil || !listed || slices.ContainsFunc(items, func(item any) bool { return objectID(item) == lastSegment(p.req.URL) }) {
			return &Unreadable{Absent: true, Reason: fmt.Sprintf("GET %s answers 404, so the record cannot be read", p.w.URL)}
		}
	}
	p.w.Create = &createStep{Sent: jsonFields(p.req.Body.Doc), Put: true}
	return nil
}

// member returns the URL of the collection's object with this id.
func member(collection *url.URL, id string) *url.URL {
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
