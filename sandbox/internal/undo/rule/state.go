package rule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
)

// madeKey has, in the state of a rule without a watch, the URL of the new object while that is there.
// twinKey has that of another that came with it.
const madeKey, twinKey = "new object", "twin"

// find is what a watch found, and where.
type find struct {
	record.Reading
	page *undo.Answer
}

// probe runs the watches, reading each page once.
func (u *Undoer) probe(ctx context.Context, c *undo.Client, write *undo.Write) ([]find, error) {
	finds := make([]find, len(u.Watches))
	pages := map[record.Probe]*undo.Answer{}
	for i, w := range u.Watches {
		var err error
		key := record.Probe{From: w.Probe.From, Query: w.Probe.Query, JSON: fmt.Sprint(w.Probe.JSON != "")}
		if page := pages[key]; page == nil {
			finds[i].Reading, pages[key], err = c.Probe(ctx, w.Probe, write.ReadHeader)
		} else if page.OK() {
			finds[i].Reading, err = w.Probe.Pick(page.Body)
		}
		if unreadable, ok := errors.AsType[*undo.Unreadable](err); ok {
			return nil, &undo.Unreadable{Shape: unreadable.Shape, Reason: "watch " + w.Name + ": " + unreadable.Reason}
		} else if err != nil {
			return nil, err
		}
		finds[i].page = pages[key]
	}
	return finds, nil
}

// Read runs the watches.
func (u *Undoer) Read(ctx context.Context, j *undo.Job) (undo.Reading, error) {
	if u.goesByLocation(j.Write) {
		return u.readMade(ctx, j)
	}
	finds, err := u.probe(ctx, j.Client, j.Write)
	if err == nil && u.lost(j.Write, finds) != nil {
		finds, err = u.probe(ctx, j.Client, j.Write) // the first read may have had a one-time message
	}
	if err == nil {
		err = u.lost(j.Write, finds)
	}
	if err != nil {
		return undo.Reading{}, err
	}
	state := jsondoc.Object{}
	for i, w := range u.Watches {
		u.put(state, w, finds[i].Reading)
		if doc, _ := finds[i].page.JSON(); w.Object != nil {
			if err := undo.CheckSame(j, w.Object, doc, w.Probe.From); err != nil {
				return undo.Reading{}, err
			}
		} else if w.Field == "" && (u.uses("new", w) || u.Creates()) {
			w.rows = w.Probe.Rows(finds[i].page.Body)
		}
	}
	return undo.Reading{State: state, Detail: finds}, nil
}

// lost fails where a watch finds nothing, and that may be because it was served another page.
func (u *Undoer) lost(write *undo.Write, finds []find) error {
	for i, w := range u.Watches {
		now := finds[i]
		// An outage may look like an empty list. A create and its undo do not remove all that was there.
		emptied := u.Creates() && len(w.Old.Values) > 0
		switch {
		case now.Found && (len(now.Values) > 0 || w.Probe.JSON != "" && !emptied):
		case w.Look != nil && now.page.OK() && !w.Look.fits(now.page):
			return &undo.Unreadable{Reason: fmt.Sprintf(
				"nothing readable changed: watch %s finds nothing in %s, though that page is not as it was",
				w.Name, w.Probe.From)}
		case w.Look != nil && !w.Look.fits(now.page),
			w.Old.Found && (u.Creates() || u.uses("new", w)),
			w.Old.Found && w.Field != "" && now.page.Gone() && !payload.Deletes(write.Verb, write.Target()):
			return &undo.Unreadable{Reason: fmt.Sprintf(
				"watch %s can no longer be read: %s answers %d and something else",
				w.Name, w.Probe.From, now.page.Status)}
		}
	}
	return nil
}

// Rebuild returns the state that the watches found before the write.
func (u *Undoer) Rebuild(any) any {
	state := jsondoc.Object{}
	for _, w := range u.Watches {
		u.put(state, w, w.Old)
	}
	return state
}

// put adds a watch's values to a state. A value that the request sets is one whole. Others are told apart, each
// with an id, since some may be the test's and some a colleague's.
func (u *Undoer) put(state jsondoc.Object, w *Watch, r record.Reading) {
	if w.Field != "" {
		state[w.Name] = w.valueOf(r)
		return
	}
	typed, isList := r.Typed.([]any)
	elements, seen := []any{}, map[string]int{}
	for i, text := range r.Values {
		var value any = text
		if isList {
			value = typed[i]
		} else if w.Probe.JSON != "" && w.Probe.Regex == "" {
			value = r.Typed
		}
		seen[text]++
		elements = append(elements, jsondoc.Object{"id": fmt.Sprint(seen[text], ":", text), "value": value})
	}
	state[w.Name] = elements
}

// valueOf returns what a probe found, as a template gets it.
func (w *Watch) valueOf(r record.Reading) any {
	switch {
	case r.Typed != nil || r.Found && w.Probe.JSON != "" && w.Probe.Regex == "":
		return r.Typed
	case len(r.Values) == 1:
		return r.Values[0]
	}
	return undo.Values(r.Values)
}

// textsIn returns a watch's values in a state.
func (w *Watch) textsIn(state any) []string {
	value := state.(jsondoc.Object)[w.Name]
	if w.Field != "" {
		return undo.Texts(value)
	}
	elements, _ := value.([]any)
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = jsondoc.Text(valueIn(element))
	}
	return texts
}

func valueIn(element any) any {
	o, _ := element.(jsondoc.Object)
	return o["value"]
}

// goesByLocation reports whether the new object's own existence is what is watched.
func (u *Undoer) goesByLocation(w *undo.Write) bool {
	deleted := u.Creates() && w.Result != nil && w.Result.Deleted
	return len(u.Watches) == 0 || deleted && slices.Contains(u.Rule.Names(), "location")
}

func (u *Undoer) readMade(ctx context.Context, j *undo.Job) (undo.Reading, error) {
	state := u.Rebuild(nil).(jsondoc.Object)
	if j.Write.Rejected() {
		return undo.Reading{State: state}, nil // nothing says where to look
	}
	address, err := u.target(j.Client, u.vars(j.Write))
	if err != nil {
		return undo.Reading{}, err
	}
	address = withoutAction(address)
	there, err := u.exists(ctx, j, address)
	if there {
		state[madeKey] = address.String()
	}
	if err == nil && u.Baseline != nil && j.Write.Result != nil && len(j.Write.Result.Gained) > 1 {
		var list create.List
		list, err = u.Baseline.ReadList(ctx, j)
		for _, twin := range create.Twins(j.Write, undo.LastSegment(address), list) {
			state[twinKey] = create.Member(j.Write.Target(), twin).String()
		}
	}
	return undo.Reading{State: state}, err
}

// withoutAction returns the URL of the object that a URL such as /notes/7/delete acts on.
func withoutAction(address *url.URL) *url.URL {
	if payload.ActionOf(address) != "" {
		return address.JoinPath("..")
	}
	return address
}

// exists looks for an object at its URL or, where that cannot be read, in the collection that it was posted to.
func (u *Undoer) exists(ctx context.Context, j *undo.Job, address *url.URL) (bool, error) {
	w := j.Write
	a, err := j.Get(ctx, address, w.ReadHeader(address))
	if err != nil {
		return false, err
	}
	if a.OK() {
		// Some applications answer for a missing object by going back to a list.
		doc, _ := a.JSON()
		return !create.MarkedDeleted(doc) && !strings.HasPrefix(pattern.Path(address), pattern.Path(a.URL)+"/"), nil
	}
	if u.Body.Encoding == payload.JSON && w.Verb == http.MethodPost && !undo.IsAction(w.Target()) {
		list, err := cmp.Or(u.Baseline, &create.Baseline{}).ReadList(ctx, j)
		found := list.Find(undo.LastSegment(address)) != nil
		if u.listed = u.listed || found; u.listed && (found || !u.refused) || err != nil && !undo.IsUnreadable(err) {
			return found, err
		}
	}
	if a.Gone() && u.refused {
		return false, &undo.Unreadable{
			Reason: "the new object " + address.String() + " may still be there: its delete was turned down",
		}
	}
	return !a.Gone(), nil
}
