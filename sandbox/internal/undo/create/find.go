package create

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// candidate is an object that the write may have made.
type candidate struct {
	address *url.URL
	id      string
	etag    string
	listed  bool // the collection has shown it
	served  bool // its own URL has
}

// finding has the state's entries for what the write made, or says why that cannot be found.
type finding struct {
	entries []any
	lost    string
	// strangers says that the collection has new objects, none of which is as sent.
	strangers bool
}

func (c *candidate) found(doubt string) finding {
	entry := jsondoc.Object{"id": c.id, "url": c.address.String()}
	if doubt != "" {
		entry["doubt"] = doubt
	}
	return finding{entries: []any{entry}}
}

// Read reads the collection, the objects that were like the new one, and the new one.
func (u *Undoer) Read(ctx context.Context, j *undo.Job) (_ undo.Reading, err error) {
	var list List
	if u.Listed {
		if list, err = u.ReadList(ctx, j); err != nil {
			return undo.Reading{}, err
		}
	}
	var ids []string
	before, _ := j.Step.Before.([]any)
	for _, entry := range before {
		if id := jsondoc.ID(entry, "id"); u.rival(id) < 0 {
			ids = append(ids, id)
		}
	}
	state, err := u.readAlike(ctx, j, list, ids)
	if err != nil {
		return undo.Reading{}, err
	}
	made, err := u.find(ctx, j, list)
	_, id := u.named(j.Write)
	if u.made != nil {
		id = u.made.id
	}
	for _, twin := range u.twins(ctx, j, id, list) {
		c := candidate{address: Member(j.Write.Target(), twin), id: twin}
		made.entries = append(made.entries, c.found(ReasonTwin).entries...)
	}
	return undo.Reading{State: append(append(state, u.readRivals(list)...), made.entries...), Detail: made}, err
}

// readAlike returns the state's entries for objects that existed.
func (u *Undoer) readAlike(ctx context.Context, j *undo.Job, list List, ids []string) ([]any, error) {
	state := []any{}
	for _, id := range ids {
		item := list.Find(id)
		if u.Summaries {
			doc, _, err := j.ReadDocument(ctx, j.Write, Member(j.Write.Target(), id), false)
			if err != nil && !undo.IsUnreadable(err) {
				return nil, err
			}
			if item = nil; undo.ObjectID(doc) == id {
				item = doc
			}
		}
		if item != nil {
			state = append(state, jsondoc.Object{"id": id, "fields": undo.JSONFields(item)})
		}
	}
	return state, nil
}

// find looks for the new object. An id in an answer is not enough: it may be a
// parent's or a job's, or have been given out again since.
func (u *Undoer) find(ctx context.Context, j *undo.Job, list List) (finding, error) {
	w, c := j.Write, u.made
	if c == nil {
		address, id := u.named(w)
		if address == nil || u.existing(w, id) != "" && !u.vouched(w) {
			return u.search(w, list), nil
		} else if u.existing(w, id) != "" {
			return finding{}, nil
		}
		c = &candidate{address: address, id: id}
	}
	served, there, err := u.look(ctx, j, list, c)
	shown, same := u.resembles(served)
	foreign, result := shown && !same, cmp.Or(w.Result, &undo.Result{})
	switch {
	case err != nil:
		return finding{}, err
	case u.made != nil && there:
	case u.made == nil && !u.vouched(w) && !j.Recovering && (!there || foreign):
		return u.search(w, list), nil
	case !there, result.Deleted && foreign && !result.Edited:
		return finding{}, nil
	case foreign && (result.Deleted || j.Recovering && !result.Edited):
		return c.found("it is not what the test created, so it was left alone"), nil
	case !u.Put && !result.Edited && !u.IsNew(w, c.id, list):
		return c.found(ReasonUnproven), nil
	}
	u.made = c
	return c.found(""), nil
}

// vouched reports whether more than an id says that the answer named what the write made.
func (u *Undoer) vouched(w *undo.Write) bool {
	r := cmp.Or(w.Result, &undo.Result{})
	created := r.Status == http.StatusCreated && (r.Location != "" || !u.Listed)
	return u.Put || r.Echoed || r.Edited || r.Deleted || created
}

// look reports whether an object is there, and returns it if it can be read.
func (u *Undoer) look(ctx context.Context, j *undo.Job, list List, c *candidate) (served any, there bool, err error) {
	a, err := j.Get(ctx, c.address, j.Write.ReadHeader(c.address))
	if err != nil {
		return nil, false, err
	}
	doc, isJSON := a.JSON()
	shown, _ := u.resembles(doc)
	item := list.Find(c.id)
	c.listed, c.etag = c.listed || item != nil, a.Header.Get("Etag")
	c.served = c.served || a.OK()
	switch readable := a.OK() && isJSON; {
	case item != nil:
		return item, true, nil
	case c.listed && list.Total == 0 && !u.refused:
		return nil, false, nil
	case readable && (jsondoc.Empty(doc) || MarkedDeleted(doc)):
		return nil, false, nil
	case readable && (shown || undo.ObjectID(doc) == c.id || !u.Listed):
		return doc, true, nil
	case a.Gone() && (!u.refused || c.served), u.Listed && u.made == nil:
		return nil, false, nil
	case !u.Listed && u.made == nil:
		return nil, true, nil // it may have no GET, and still a DELETE
	}
	return nil, false, &undo.Unreadable{
		Reason: fmt.Sprintf("the new object %s may still be there: a read of it answers %d", c.address, a.Status),
	}
}

// search looks in the collection for an object that the answer did not name.
func (u *Undoer) search(w *undo.Write, list List) finding {
	known, anyNew := setOf(u.Known), false
	var fitting []string
	for _, item := range list.Items {
		id := undo.ObjectID(item)
		anyNew = anyNew || !known[id]
		if !known[id] && isAsSent(u.Sent, item, list) {
			fitting = append(fitting, id)
		}
	}
	if len(fitting) == 0 && w.Accepted() && !known[w.Result.ID] && list.Find(w.Result.ID) != nil {
		fitting = []string{w.Result.ID} // the server rewrote what was sent
	}
	isNew := func(id string) bool {
		if w.Unsettled() {
			return u.Whole || u.IsNew(w, id, list)
		}
		return u.IsNew(w, id, List{}) || u.IsNew(w, id, list) && (w.Result.ID == id || u.tellsApart(list))
	}
	switch {
	case len(fitting) == 1 && !w.Rejected() && isNew(fitting[0]):
		u.made = &candidate{address: Member(w.Target(), fitting[0]), id: fitting[0], listed: true}
		return u.made.found("")
	case len(fitting) > 0:
		var all finding
		for _, id := range fitting {
			c := candidate{address: Member(w.Target(), id), id: id}
			unsure := c.found("it is new, but may be someone else's, so it was left alone")
			all.entries = append(all.entries, unsure.entries...)
		}
		return all
	case w.Rejected():
	case !u.Listed:
		return finding{lost: "the application did not say what it created, and has no list to look in"}
	case u.Total > 0 && list.Total > u.Total:
		return finding{lost: "the application did not say what it created, and it may be on a later page of the list"}
	}
	return finding{strangers: anyNew}
}

// tellsApart reports whether what was sent could pick the write's object from those that come later.
func (u *Undoer) tellsApart(list List) (hasText bool) {
	jsondoc.Leaves("", u.Sent, func(_ string, value any) {
		text, _ := value.(string)
		hasText = hasText || text != ""
	})
	return hasText && !u.hadAlike(list)
}

// hadAlike reports whether an older object has what was sent. The write may then have made nothing.
func (u *Undoer) hadAlike(list List) bool {
	known := setOf(u.Known)
	return slices.ContainsFunc(list.Items, func(item any) bool {
		return known[undo.ObjectID(item)] && isAsSent(u.Sent, item, list)
	})
}

func (u *Undoer) named(w *undo.Write) (*url.URL, string) {
	if u.Put {
		return w.Target(), undo.LastSegment(w.Target())
	}
	return Named(w)
}

// Named returns the new object's URL and id as the answer to a POST gave them, or nil.
func Named(w *undo.Write) (*url.URL, string) {
	r, list := w.Result, w.Target()
	if r == nil || r.Rejected || r.Status == 0 || r.Status >= http.StatusBadRequest {
		return nil, ""
	}
	for _, link := range append([]string{r.Location}, r.Mentions...) {
		u, err := list.Parse(link)
		if err != nil || !strings.Contains(link, "/") || pattern.OriginOf(u) != pattern.OriginOf(list) ||
			strings.HasPrefix(pattern.Path(list), pattern.Path(u)) {
			continue
		}
		id, segments := undo.LastSegment(u), pattern.Segments(u)
		inside := pattern.Path(Member(list, id)) == pattern.Path(u)
		sameKind := slices.Contains(segments, undo.LastSegment(list)) && id == r.ID &&
			segments[0] == pattern.Segments(list)[0]
		if link == r.Location && (r.Status == http.StatusCreated || inside) || sameKind {
			return u, id
		}
	}
	if strings.Trim(r.ID, ".") == "" {
		return nil, ""
	}
	return Member(list, r.ID), r.ID
}

// resembles holds the longest text that was sent against an object. shown says that the object has that field.
func (u *Undoer) resembles(object any) (shown, same bool) {
	served := map[string][]string{}
	jsondoc.Leaves("", object, func(name string, value any) {
		if !strings.ContainsFunc(name, unicode.IsDigit) { // not of an object in a list
			served[guess.Leaf(name)] = append(served[guess.Leaf(name)], jsondoc.Text(value))
		}
	})
	longest := ""
	jsondoc.Leaves("", u.Sent, func(name string, value any) {
		text, _ := value.(string)
		if now, ok := served[guess.Leaf(name)]; ok && len(text) > len(longest) && !guess.IsSecret(name) {
			longest, same = text, slices.ContainsFunc(now, func(v string) bool { return guess.Stored(text, v) })
		}
	})
	return longest != "", same
}

// MarkedDeleted reports whether an object that is still served says that it has been deleted.
func MarkedDeleted(doc any) bool {
	o := undo.JSONFields(doc)
	return o["deleted"] == true || o["is_deleted"] == true ||
		!jsondoc.Empty(o["deleted_at"]) || !jsondoc.Empty(o["deletedAt"])
}
