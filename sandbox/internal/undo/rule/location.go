package rule

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
)

// A rule that deletes {location} says that the write creates. The application may still answer with an object that it
// had, so this file asks the collection.

func (u *Undoer) deletesLocation() bool {
	return u.Creates() && slices.Contains(u.Rule.Names(), "location")
}

// takeBaseline reads the collection that the write is posted to, if its URL can be one.
func (u *Undoer) takeBaseline(ctx context.Context, h *undo.Held) error {
	w := h.Write
	u.Baseline = &create.Baseline{}
	last := undo.LastSegment(w.Target())
	if w.Verb != http.MethodPost || undo.IsAction(w.Target()) || guess.Adding.In(last) && !h.WasRead(w.Target()) {
		return nil
	}
	j := &undo.Job{Client: h.Client, Write: w}
	page, err := u.readCollection(ctx, j)
	if err != nil && !undo.IsUnreadable(err) {
		return err
	} else if err == nil {
		*u.Baseline, _ = create.NewBaseline(ctx, j, page)
		u.Linked = linkedIDs(page)
	}
	return nil
}

func (u *Undoer) readCollection(ctx context.Context, j *undo.Job) (*undo.Answer, error) {
	w := j.Write
	if u.Body.Encoding != payload.JSON {
		return j.Get(ctx, w.Target(), w.PageHeader(w.Target()))
	}
	_, page, err := j.ReadDocument(ctx, w, w.Target(), false)
	return page, err
}

// linkedIDs returns the segments after a page's own path in its links, where they look like ids.
func linkedIDs(page *undo.Answer) (ids []string) {
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(page.Body))
	if err != nil || !page.OK() || !page.IsPage() {
		return nil
	}
	for _, a := range doc.Find("a[href]").EachIter() {
		if link, err := page.URL.Parse(a.AttrOr("href", "")); err == nil {
			rest, inside := strings.CutPrefix(pattern.Path(link), pattern.Path(page.URL)+"/")
			if id, _, _ := strings.Cut(rest, "/"); inside && !guess.Creating.Has(id) {
				ids = append(ids, id)
			}
		}
	}
	return distinct(ids)
}

// Echo notes whether the collection has gained the object that the answer names. That is no state.
func (u *Undoer) Echo(ctx context.Context, j *undo.Job, a *undo.Answer) (any, bool) {
	if location := jsondoc.Text(u.vars(j.Write)["location"]); u.Baseline != nil && location != "" {
		u.Baseline.Weigh(ctx, j, a, undo.JSONFields(u.Body.Doc), idIn(location))
	}
	return nil, false
}

func idIn(location string) string { return undo.LastSegment(withoutAction(undo.ParseURL(location))) }

// checkLocation fails unless the object that the answer named is shown to be new.
func (u *Undoer) checkLocation(ctx context.Context, j *undo.Job, now undo.Reading, location string) error {
	w, b, id := j.Write, u.Baseline, idIn(location)
	if b == nil || location == "" { // the journal is older than baselines, or the undo has no URL anyway
		return nil
	}
	had, isNew, watched := b.Had(w, id) || slices.Contains(u.Linked, id), false, false
	for _, watch := range u.Watches {
		isIt := func(value string) bool { return names([]string{location, id}, value) || names([]string{value}, id) }
		values := watch.textsIn(now.State)
		if had = had || slices.ContainsFunc(watch.Old.Values, isIt); watch.Field != "" {
			continue
		}
		for _, value := range undo.Minus(values, watch.Old.Values) {
			its := isIt(value) || u.bearsText(watch, value)
			isNew = isNew || its && !watch.movedUp(value, values)
		}
		watched = watched || slices.ContainsFunc(values, guess.LooksLikeID)
	}
	switch {
	case had:
		return cannotMake(fmt.Errorf("%s existed before the test, so it was left alone", location))
	case isNew, b.IsNew(w, id, create.List{}):
		return nil
	case b.Listed:
		list, err := b.ReadList(ctx, j)
		if err != nil || b.IsNew(w, id, list) {
			return err
		}
	case len(u.Linked) > 0:
		page, err := u.readCollection(ctx, j)
		if err != nil {
			return err
		}
		linked := linkedIDs(page)
		grown := len(linked) > len(u.Linked)
		if slices.Contains(linked, id) && (grown || !create.HasLater(u.Linked, id) && leads(page, id, u.Linked)) {
			return nil
		}
	case w.Result.Status/100 == 3 && !watched:
		return nil // there is no list to ask, and a redirect is how a form says what it has made
	}
	return cannotMake(fmt.Errorf("%s: %s", location, create.ReasonUnproven))
}

// leads reports whether a page links to an object before it links to an older one, as a list of the newest does.
func leads(page *undo.Answer, id string, older []string) bool {
	at := func(id string) int { return bytes.Index(page.Body, []byte(page.URL.Path+"/"+id)) }
	return slices.ContainsFunc(older, func(other string) bool { return guess.LooksLikeID(other) && at(other) > at(id) })
}
