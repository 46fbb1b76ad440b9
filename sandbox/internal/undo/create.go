package undo

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// createStep undoes a JSON create by deleting the new object.
type createStep struct {
	Sent jsondoc.Object `json:"sent"`
	// Listed says that the collection can be read, and Known has the ids it held.
	Listed bool     `json:"listed,omitempty"`
	Known  []string `json:"known,omitempty"`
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

// objectID returns the id of an object, which may be wrapped.
func objectID(doc any) string {
	o, _ := doc.(jsondoc.Object)
	for _, key := range []string{"id", "_id", "ID", "Id", "uuid", "pk", "uid", "slug", "key"} {
		if id := jsondoc.ID(o, key); id != "" {
			return id
		}
	}
	for _, key := range jsondoc.Keys(o) {
		if inner, ok := o[key].(jsondoc.Object); ok && (len(o) <= 3 || key == "data") && key != "meta" {
			return objectID(inner)
		}
	}
	return ""
}

func (p *planner) planCreate(items []any) error {
	sent := jsonFields(p.req.Body.Doc)
	if p.req.Body.IsForm() {
		doc, _ := formAsDoc(slices.DeleteFunc(slices.Clone(p.req.Body.Fields), func(f payload.Field) bool { return f.File }), nil)
		sent, _ = doc.(jsondoc.Object)
	} else if sent == nil {
		return &Unreadable{Reason: "it adds something other than one object to a list"}
	}
	s := &createStep{Sent: sent, Listed: true, before: items}
	for _, item := range items {
		if objectID(item) == "" {
			return &Unreadable{Reason: "the items at " + p.w.URL + " have no ids, so a new one could not be deleted"}
		}
		s.Known = append(s.Known, objectID(item))
	}
	p.w.Create = s
	return nil
}

// planBlindCreate takes a POST to a plural noun that answers no GET for a create.
func (p *planner) planBlindCreate(context.Context) error {
	noun, sent := lastSegment(p.req.URL), jsonFields(p.req.Body.Doc)
	if p.req.Verb != http.MethodPost || len(sent) == 0 || !strings.HasSuffix(noun, "s") || strings.HasSuffix(noun, "ss") ||
		IsAction(p.req.URL) || field.HasWord(noun, "status settings preferences prefs options details") {
		return &Unreadable{Absent: true}
	}
	p.w.Create = &createStep{Sent: sent}
	return nil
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

// object returns the new object's URL and id as the answer gave them, or nil.
func (s *createStep) object(w *Write) (*url.URL, string) {
	r := w.Result
	if s.Put {
		return w.url(), lastSegment(w.url())
	}
	if r == nil || r.Rejected || r.Status == 0 || r.Status >= 400 {
		return nil, ""
	}
	for _, link := range append([]string{r.Location}, r.Mentions...) {
		u, err := w.url().Parse(link)
		if err != nil || !strings.Contains(link, "/") || pattern.OriginOf(u) != pattern.OriginOf(w.url()) || strings.HasPrefix(pattern.Path(w.url()), pattern.Path(u)) {
			continue
		}
		inside := pattern.Path(member(w.url(), lastSegment(u))) == pattern.Path(u)
		sameKind := slices.Contains(pattern.Segments(u), lastSegment(w.url())) && lastSegment(u) == r.ID && pattern.Segments(u)[0] == pattern.Segments(w.url())[0]
		if link == r.Location && (r.Status == http.StatusCreated || inside) || sameKind {
			return u, lastSegment(u)
		}
	}
	if r.ID == "" || strings.Trim(r.ID, ".") == "" {
		return nil, ""
	}
	return member(w.url(), r.ID), r.ID
}

// search reads the collection. It returns every id, and those of new items that look like what was sent.
func (s *createStep) search(ctx context.Context, r *attempt) (all, fitting []string, err error) {
	if !s.Listed {
		return nil, nil, nil
	}
	doc, _, err := r.readDoc(ctx, r.w, r.w.url(), false)
	items, _ := listIn(doc)
	known := make(map[string]bool, len(s.Known))
	for _, id := range s.Known {
		known[id] = true
	}
	for _, item := range items {
		id := objectID(item)
		if all = append(all, id); !known[id] && jsondoc.Stored(s.Sent, item) {
			fitting = append(fitting, id)
		}
	}
	return all, fitting, err
}

func (s *createStep) undo(ctx context.Context, r *attempt) error {
	sent := jsondoc.Text(s.Sent)
	u, id := s.object(r.w)
	if u == nil {
		_, fitting, err := s.search(ctx, r)
		switch {
		case err != nil || r.w.rejected() && len(fitting) == 0:
			return err
		case len(fitting) == 1 && !r.w.rejected():
			u, id = member(r.w.url(), fitting[0]), fitting[0]
		case len(fitting) > 0:
			r.conflict("", "", "new objects "+list(fitting)+", any of which may be someone else's")
			return nil
		case !s.Listed:
			r.leave("", "", sent, "the application did not say what it created, and has no list to look in")
			return nil
		default:
			r.unchanged("", "", sent, true, true)
			return nil
		}
	}
	if slices.Contains(s.Known, id) || slices.Contains(s.Known, r.w.resultID()) {
		return s.existed(ctx, r, u, id)
	}

	listedBefore := false
	exists := func() (bool, error) {
		a, err := r.get(ctx, u, r.w.readHeader(u))
		if err != nil {
			return false, err
		}
		doc, isJSON := a.json()
		if a.ok() && isJSON && !listedBefore {
			return !markedDeleted(doc), nil
		}
		all, _, err := s.search(ctx, r)
		listedBefore = listedBefore || slices.Contains(all, id)
		return slices.Contains(all, id) || !s.Listed && !a.gone(), err
	}
	if there, err := exists(); err != nil || !there {
		r.unchanged("", "", sent, true, r.w.Result == nil || !r.w.Result.Deleted)
		return err
	}
	r.saw = true
	header := r.w.readHeader(u)
	for name, values := range r.w.Header {
		if field.IsCSRF(name) {
			header[name] = values
		}
	}
	answer, sendErr := r.sendUndo(ctx, request{method: http.MethodDelete, url: u, header: header})
	return r.verify(ctx, answer, sendErr, func() ([]Leftover, error) {
		if there, err := exists(); !there {
			return nil, err
		}
		return []Leftover{{Now: "the new object " + u.String()}}, nil
	})
}

func (w *Write) resultID() string {
	if w.Result == nil {
		return ""
	}
	return w.Result.ID
}

func markedDeleted(doc any) bool {
	o := jsonFields(doc)
	return o["deleted"] == true || o["is_deleted"] == true || !jsondoc.Empty(o["deleted_at"]) || !jsondoc.Empty(o["deletedAt"])
}

// existed deals with an application that answered a create with an object it already had.
func (s *createStep) existed(ctx context.Context, r *attempt, u *url.URL, id string) error {
	doc, _, err := r.readDoc(ctx, r.w, r.w.url(), false)
	items, _ := listIn(doc)
	find := func(items []any) any {
		if i := slices.IndexFunc(items, func(item any) bool { return objectID(item) == id || objectID(item) == r.w.resultID() }); i >= 0 {
			return items[i]
		}
		return nil
	}
	if r.saw = true; err == nil && !sameButBookkeeping(find(s.before), find(items)) {
		r.leave("", jsondoc.Text(find(s.before)), jsondoc.Text(find(items)), u.String()+" existed before the test, so it was not deleted")
	}
	return err
}

// Created returns the paths of the objects that the write is known to have made.
// For a rule, it reads the watch.
func (w *Write) Created(ctx context.Context, c *Client) []string {
	var paths []string
	if s := w.Create; s != nil && w.accepted() {
		if u, id := s.object(w); u != nil && !slices.Contains(s.Known, id) && !slices.Contains(s.Known, w.resultID()) {
			object, _ := ObjectPath(u)
			paths = append(paths, object)
		}
	}
	for _, s := range w.Rules {
		if s.made == "" && s.deletes() && w.accepted() {
			s.made = s.object(ctx, c, w)
		}
		if s.made != "" {
			paths = append(paths, s.made)
		}
	}
	return paths
}

// FoundByValue reports whether a rule finds the write's new object by a value that an edit could change.
func (w *Write) FoundByValue() bool {
	return slices.ContainsFunc(w.Rules, func(s *ruleStep) bool {
		return slices.ContainsFunc(jsondoc.Keys(s.Vars), func(name string) bool { return strings.HasPrefix(name, "sent.") })
	})
}
