package undo

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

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

// compare holds the longest text that was sent against an object. shown says that the object has that field.
func (s *createStep) compare(object any) (shown, same bool) {
	served := map[string][]string{}
	jsondoc.Leaves("", object, func(name string, value any) {
		if !strings.ContainsFunc(name, unicode.IsDigit) { // not of an object in a list
			served[field.Leaf(name)] = append(served[field.Leaf(name)], jsondoc.Text(value))
		}
	})
	longest := ""
	jsondoc.Leaves("", s.Sent, func(name string, value any) {
		text, _ := value.(string)
		if now, ok := served[field.Leaf(name)]; ok && len(text) > len(longest) && !field.IsSecret(name) {
			longest, same = text, slices.ContainsFunc(now, func(v string) bool { return field.Stored(text, v) })
		}
	})
	return longest != "", same
}

// listing is the collection at the time of the undo.
type listing struct {
	items []any
	total int
}

func (l listing) find(id string) any {
	if i := slices.IndexFunc(l.items, func(item any) bool { return objectID(item) == id }); i >= 0 {
		return l.items[i]
	}
	return nil
}

func (s *createStep) list(ctx context.Context, r *attempt) (listing, error) {
	if !s.Listed {
		return listing{}, nil
	}
	doc, answer, err := r.readDoc(ctx, r.w, r.w.url(), false)
	if err != nil {
		return listing{}, err
	}
	items, ok := listIn(doc)
	if !ok && !answer.gone() {
		r.doubt = true
	}
	return listing{items, total(doc, answer)}, nil
}

// fitting returns the ids of the new items that look like what was sent.
func (s *createStep) fitting(l listing) (ids []string) {
	known := make(map[string]bool, len(s.Known))
	for _, id := range s.Known {
		known[id] = true
	}
	for _, item := range l.items {
		if id := objectID(item); !known[id] && jsondoc.Stored(s.Sent, item) {
			ids = append(ids, id)
		}
	}
	return ids
}

// candidate is an object that the write may have made.
type candidate struct {
	url    *url.URL
	id     string
	listed bool // the collection has shown it, and so has the last word
}

// read reports whether the object is there, and returns it if it can be read.
func (s *createStep) read(ctx context.Context, r *attempt, c *candidate) (object any, there bool, err error) {
	a, err := r.get(ctx, c.url, r.w.readHeader(c.url))
	if err != nil {
		return nil, false, err
	}
	if doc, isJSON := a.json(); a.ok() && isJSON && !c.listed {
		return doc, !jsondoc.Empty(doc) && !markedDeleted(doc), nil
	}
	l, err := s.list(ctx, r)
	object = l.find(c.id)
	c.listed = c.listed || object != nil
	return object, object != nil || !s.Listed && !a.gone(), err
}

func (s *createStep) undo(ctx context.Context, r *attempt) error {
	c, err := s.identify(ctx, r)
	if c == nil || err != nil {
		return err
	}
	r.saw = true
	header := r.w.readHeader(c.url)
	for name, values := range r.w.Header {
		if field.IsCSRF(name) {
			header[name] = values
		}
	}
	q := request{method: http.MethodDelete, url: c.url, header: header}
	answer, sendErr := r.sendUndo(ctx, q)
	if answer != nil && answer.Status == http.StatusPreconditionRequired {
		if a, err := r.get(ctx, c.url, r.w.readHeader(c.url)); err == nil {
			header.Set("If-Match", a.Header.Get("Etag"))
			answer, sendErr = r.sendUndo(ctx, q)
		}
	}
	return r.verify(ctx, answer, sendErr, func() ([]Leftover, error) {
		if _, there, err := s.read(ctx, r, c); !there {
			return nil, err
		}
		return remains(c.url), nil
	})
}

// identify returns the object to delete, or nil. An id in an answer is not
// enough: it may be a parent's or a job's, or have been given out again since.
func (s *createStep) identify(ctx context.Context, r *attempt) (*candidate, error) {
	u, id := s.object(r.w)
	if u == nil {
		return s.search(ctx, r)
	}
	result := cmp.Or(r.w.Result, &Result{})
	vouched := s.Put || result.Echoed || result.Edited || result.Deleted || result.Status == http.StatusCreated && (result.Location != "" || !s.Listed)
	if slices.Contains(s.Known, id) || slices.Contains(s.Known, result.ID) {
		return s.existed(ctx, r, u, id, vouched)
	}
	c := &candidate{url: u, id: id}
	object, there, err := s.read(ctx, r, c)
	shown, same := s.compare(object)
	switch foreign := shown && !same; {
	case err != nil:
		return nil, err
	case !vouched && !r.Recovering && (!there || foreign):
		return s.search(ctx, r)
	case !there, result.Deleted && foreign && !result.Edited:
		r.unchanged("", "", jsondoc.Text(s.Sent), true, true)
		return nil, nil
	case foreign && (result.Deleted || r.Recovering && !result.Edited):
		r.conflict("", "", u.String()+", which is not what the test created")
		return nil, nil
	case s.Total > 0 && result.Status == http.StatusOK:
		// An application may answer a create with an object that it had on a later page.
		l, err := s.list(ctx, r)
		if err != nil || l.total <= s.Total {
			r.saw = true
			r.leave("", "", jsondoc.Text(object), u.String()+" may have existed before the test, as its collection has not grown")
			return nil, err
		}
	}
	return c, nil
}

// search looks in the collection for an object that the answer did not name.
func (s *createStep) search(ctx context.Context, r *attempt) (*candidate, error) {
	sent, id := jsondoc.Text(s.Sent), r.w.resultID()
	l, err := s.list(ctx, r)
	switch fitting := s.fitting(l); {
	case err != nil || r.w.rejected() && len(fitting) == 0:
	case len(fitting) == 1 && !r.w.rejected():
		return &candidate{url: member(r.w.url(), fitting[0]), id: fitting[0], listed: true}, nil
	case len(fitting) == 0 && r.w.Accepted() && id != "" && l.find(id) != nil && !slices.Contains(s.Known, id): // the server rewrote what was sent
		return &candidate{url: member(r.w.url(), id), id: id, listed: true}, nil
	case len(fitting) > 0:
		r.conflict("", "", "new objects "+list(fitting)+", any of which may be someone else's")
	case !s.Listed:
		r.leave("", "", sent, "the application did not say what it created, and has no list to look in")
	case s.Total > 0 && l.total > s.Total:
		r.leave("", "", sent, "the application did not say what it created, and it may be on a later page of the list")
	default:
		r.unchanged("", "", sent, true, true)
	}
	return nil, err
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

// existed deals with an application that answered a create with an id it already had.
func (s *createStep) existed(ctx context.Context, r *attempt, u *url.URL, id string, vouched bool) (*candidate, error) {
	l, err := s.list(ctx, r)
	if err != nil {
		return nil, err
	}
	if !vouched && len(s.fitting(l)) > 0 {
		return s.search(ctx, r)
	}
	if !slices.Contains(s.Known, id) {
		id = r.w.resultID()
	}
	switch before, now := (listing{items: s.before}).find(id), l.find(id); {
	case !sameButBookkeeping(before, now):
		r.saw = true
		r.leave("", jsondoc.Text(before), jsondoc.Text(now), u.String()+" existed before the test, so it was not deleted")
	case !vouched:
		r.unchanged("", "", jsondoc.Text(s.Sent), true, true)
	}
	return nil, nil
}

// Created returns the paths of the objects that the write is known to have made.
// For a rule, it reads the watch.
func (w *Write) Created(ctx context.Context, c *Client) []string {
	var paths []string
	if s := w.Create; s != nil && w.Accepted() {
		if u, id := s.object(w); u != nil && !slices.Contains(s.Known, id) && !slices.Contains(s.Known, w.resultID()) {
			object, _ := ObjectPath(u)
			paths = append(paths, object)
		}
	}
	for _, s := range w.Rules {
		if s.made == "" && s.deletes() && w.Accepted() {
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
