package create

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Baseline is a collection as it was before a create. An application may answer a create with an object that it had,
// so none is deleted until it is shown to be new. The zero Baseline is that of a collection which cannot be read.
type Baseline struct {
	// Listed says that the collection can be read, and Known has the ids it held.
	Listed bool     `json:"listed,omitempty"`
	Known  []string `json:"known,omitempty"`
	// Size counts its objects. Total is that too, where only some of them were served.
	Size  int `json:"size,omitempty"`
	Total int `json:"total,omitempty"`
	// Whole says that it was seen to end, and Paged that this takes more than one read.
	Whole bool `json:"whole,omitempty"`
	Paged bool `json:"paged,omitempty"`
}

// NewBaseline reads the rest of a collection, given its first page.
func NewBaseline(ctx context.Context, j *undo.Job, first *undo.Answer) (Baseline, List) {
	list, ok := listOf(first)
	if !ok {
		return Baseline{}, list
	}
	b := Baseline{Listed: true, Whole: list.whole}
	if !list.whole && list.Total <= maxPages*len(list.Items) {
		if all, err := readPages(ctx, j, first, list, maxPages); err == nil {
			list, b.Whole, b.Paged = all, true, true
		}
	}
	b.Size, b.Total = list.size(), list.Total
	for _, item := range list.Items {
		b.Known = append(b.Known, undo.ObjectID(item))
	}
	return b, list
}

// ReadList reads as much of the collection as the baseline has. What is not a list is not an empty one.
func (b *Baseline) ReadList(ctx context.Context, j *undo.Job) (List, error) {
	list, first, err := readPage(ctx, j, j.Write.Target())
	if err != nil || !b.Paged {
		return list, err
	}
	return readPages(ctx, j, first, list, 2*maxPages)
}

// Weigh notes in the write's result what shows, as it is answered, that the object with this id is new. That must be
// now, before others add or remove anything. It returns the collection, if that was read.
func (b *Baseline) Weigh(ctx context.Context, j *undo.Job, a *undo.Answer, sent jsondoc.Object, id string) (List, bool) {
	w, result := j.Write, j.Write.Result
	made := creationTime(a, sent)
	answered, err := http.ParseTime(a.Header.Get("Date"))
	// The Date tells a server whose clock is ahead of this one.
	recent := err == nil && answered.Sub(made) < result.Time.Sub(w.Time)+time.Second
	result.Grew = recent && made.After(w.Time)
	result.Older = !made.IsZero() && err == nil && answered.Sub(made) > time.Minute || b.hasLater(id)
	if !b.Listed || w.Rejected() {
		return List{}, false
	}
	list, err := b.ReadList(ctx, j)
	if err != nil {
		return list, false
	}
	grew := list.size() > b.Size
	result.Grew = result.Grew || grew && list.Total > 0 && b.Total > 0
	known := setOf(b.Known)
	for _, item := range list.Items {
		each := undo.ObjectID(item)
		if !known[each] && (grew || b.Whole) && (each == id || each == result.ID || isAsSent(sent, item, list)) {
			result.Gained = append(result.Gained, each)
		}
	}
	return list, true
}

// Had reports whether the collection had the object that the answer named by this id.
func (b *Baseline) Had(w *undo.Write, id string) bool {
	return slices.Contains(b.Known, id) || w.Result != nil && w.Result.ID != "" && slices.Contains(b.Known, w.Result.ID)
}

// IsNew reports whether an object that the collection lacked is shown to be the write's. list is the collection now.
// To come into view is not enough: an older object does so when another is deleted.
func (b *Baseline) IsNew(w *undo.Write, id string, list List) bool {
	r := w.Result
	switch {
	case list.Find(id) != nil && len(list.Items) > b.Size:
		return true // it shows late
	case r == nil:
		return false
	case r.Grew, slices.Contains(r.Gained, id), slices.Contains(r.Gained, r.ID):
		return true
	}
	return r.Status == http.StatusCreated && b.Total == 0 && !r.Older
}

// ReasonUnproven is the reason for an object that IsNew does not vouch for.
const ReasonUnproven = "it may have existed before the test, as its collection has not grown, so it was left alone; " +
	"give the record a rule whose watch searches for what was sent"

// hasLater reports whether the collection had a higher number than this id.
func (b *Baseline) hasLater(id string) bool { return HasLater(b.Known, id) }

// HasLater reports whether one of some ids is a higher number than id, and near enough to come from one counter.
func HasLater(ids []string, id string) bool {
	const longestCount = 9 // digits
	n, err := strconv.Atoi(id)
	return err == nil && slices.ContainsFunc(ids, func(other string) bool {
		m, err := strconv.Atoi(other)
		return err == nil && m > n && len(other) <= longestCount
	})
}

// creationTime returns when the object in an answer says that it was made, or the zero time.
func creationTime(a *undo.Answer, sent jsondoc.Object) time.Time {
	doc, _ := a.JSON()
	fields := undo.JSONFields(doc)
	for _, key := range jsondoc.Keys(fields) {
		for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00"} {
			made, err := time.Parse(layout, jsondoc.Text(fields[key]))
			if err == nil && sent[key] == nil && guess.Creation.In(key) {
				return made
			}
		}
	}
	return time.Time{}
}

// isAsSent reports whether an item has what was sent, as far as its list shows that of any item.
func isAsSent(sent jsondoc.Object, item any, list List) bool {
	return guess.StoredJSON(sent, item) && !slices.ContainsFunc(jsondoc.Keys(sent), func(key string) bool {
		shows := func(item any) bool { return undo.JSONFields(item)[key] != nil }
		return !jsondoc.Empty(sent[key]) && !shows(item) && slices.ContainsFunc(list.Items, shows)
	})
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
