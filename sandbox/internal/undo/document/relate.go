package document

import (
	"context"
	"net/http"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// relater holds differences against what the request asked for.
type relater struct {
	*Undoer
	asked, incidental, shown jsondoc.Places
	now                      *jsondoc.Doc
	// appended has, by the array's place, the new elements that have not been found yet.
	appended map[string][]any
}

// Relation holds each difference against what the request asked for at its place.
func (u *Undoer) Relate(j *undo.Job, state any, differences []jsondoc.Change) []undo.Relation {
	c := &relater{
		Undoer: u, asked: jsondoc.PlacesOf(u.Asked...), incidental: jsondoc.PlacesOf(u.Incidental...),
		now: &jsondoc.Doc{Root: state}, appended: map[string][]any{},
	}
	if j.Step.Shown != nil {
		c.shown = jsondoc.PlacesOf(j.Step.Shown.Changes...)
	}
	for _, a := range u.Asked {
		if a.Kind == jsondoc.Appended {
			c.appended[placeOf(a.Path)] = append(c.appended[placeOf(a.Path)], a.New)
		}
	}
	relations := make([]undo.Relation, len(differences))
	for i, d := range differences {
		relations[i] = c.relate(d)
	}
	c.relateRenumbered(j.Step.Before, differences, relations)
	return relations
}

func placeOf(p jsondoc.Path) string { return jsondoc.Change{Path: p}.Place() }

func (c *relater) relate(d jsondoc.Change) undo.Relation {
	if a, ok := c.asked.Over(d); ok && a.Kind != jsondoc.Appended {
		return c.compare(a, d)
	}
	if d.Kind == jsondoc.Appended && c.takeAppended(d.Path, d.New) ||
		d.Kind == jsondoc.Added && d.Element() && c.takeAppended(d.Path.Parent(), d.New) {
		return undo.Own
	}
	if envelope, _ := c.Body.Doc.(jsondoc.Object); d.Kind == jsondoc.Added && len(d.Path) == 1 &&
		d.New != nil && jsondoc.Equal(envelope[d.Path[0].Key], d.New) {
		return undo.Own // it was taken for a token, and is stored
	}
	a, incidental := c.incidental.Over(d)
	shown, wasShown := c.shown.Over(d)
	switch {
	case d.Kind != jsondoc.Reordered && d.Kind != jsondoc.Appended && c.asked.Touches(d):
		return undo.Other
	case incidental && a.Kind == jsondoc.Removed &&
		(jsondoc.Empty(d.New) || wasShown && jsondoc.Equal(shown.New, d.New)),
		incidental && a.Kind != jsondoc.Removed &&
			(jsondoc.Equal(a.New, d.New) || jsondoc.Empty(a.New) && jsondoc.Empty(d.New)):
		return undo.Incidental
	case d.Kind == jsondoc.Replaced && len(d.Path) > 0 && slices.Contains(c.Keys, d.Path[0].Key) &&
		guess.StoredJSON(d.Old, d.New):
		return undo.Resent
	}
	return undo.Unasked
}

// compare holds d against a change that was asked for at its place, or around it.
func (c *relater) compare(asked, d jsondoc.Change) undo.Relation {
	now := c.now.At(asked)
	switch {
	case asked.Kind == jsondoc.Removed && !now.Present:
		return undo.Own
	case asked.Kind == jsondoc.Reordered && !jsondoc.Equal(asked.New, now.Value):
		return undo.Other
	}
	relation := undo.Compare(asked.Old, asked.New, now.Value)
	if sent, _ := asked.New.([]any); relation == undo.Other && d.Element() && len(d.Path) > len(asked.Path) {
		if !slices.ContainsFunc(sent, func(item any) bool { return guess.StoredJSON(item, d.New) }) {
			return undo.Other
		}
		return undo.Likely
	}
	return relation
}

func (c *relater) takeAppended(array jsondoc.Path, served any) bool {
	sent := c.appended[placeOf(array)]
	i := slices.IndexFunc(sent, func(item any) bool { return guess.StoredJSON(item, served) })
	if i >= 0 {
		c.appended[placeOf(array)] = slices.Delete(sent, i, i+1)
	}
	return i >= 0
}

// relateRenumbered pairs the elements that left an edited array with those that came into it under new ids.
func (c *relater) relateRenumbered(before any, differences []jsondoc.Change, relations []undo.Relation) {
	open := func(i int, kind jsondoc.Kind) bool {
		d := differences[i]
		list := jsondoc.Change{Path: d.Path.Parent()}
		return d.Kind == kind && d.Element() && relations[i] != undo.Own && c.asked.Touches(list)
	}
	var came []int
	for i := range differences {
		if open(i, jsondoc.Added) {
			came = append(came, i)
		}
	}
	if came == nil {
		return
	}
	sent := jsondoc.Doc{Root: jsondoc.Clone(before)}
	for _, a := range c.Asked {
		if a.Kind == jsondoc.Replaced || a.Kind == jsondoc.Added {
			sent.Set(a.Path, a.New, "")
		}
	}
	for i, gone := range differences {
		if !open(i, jsondoc.Removed) {
			continue
		}
		element, _ := sent.Get(gone.Path)
		element = jsondoc.Without(element, gone.Path[len(gone.Path)-1].Key)
		twin := slices.IndexFunc(came, func(k int) bool {
			return slices.Equal(differences[k].Path.Parent(), gone.Path.Parent()) &&
				guess.StoredJSON(element, differences[k].New)
		})
		if twin >= 0 {
			relations[i], relations[came[twin]] = undo.Likely, undo.Likely
			came = slices.Delete(came, twin, twin+1)
		}
	}
}

// Unseen lists what was asked for at places that read as before.
func (u *Undoer) Unseen(_ context.Context, j *undo.Job, now undo.Reading) (unseen []undo.Unseen) {
	changed := jsondoc.PlacesOf(jsondoc.Diff(j.Step.Before, now.State)...)
	for _, a := range u.Asked {
		place, name := a, a.Path.String()
		if a.Kind == jsondoc.Appended {
			place.Kind = jsondoc.Replaced
		}
		normalised := a.Kind == jsondoc.Replaced && undo.Compare(a.Old, a.New, a.Old) != undo.Other
		if changed.Touches(place) || normalised && jsondoc.Empty(a.New) == jsondoc.Empty(a.Old) {
			continue
		}
		visibility := undo.Readable
		switch {
		case a.Kind == jsondoc.Added, a.Kind == jsondoc.Appended, jsondoc.Empty(a.Old) && guess.IsSecret(name):
			visibility = undo.Hidden
		case j.Write.Verb == http.MethodPost && len(u.Asked) == 1:
			visibility = undo.WriteOnly
		}
		unseen = append(unseen, undo.Unseen{
			Field: name, Old: jsondoc.Text(a.Old), Sent: jsondoc.Text(a.New), Visibility: visibility,
		})
	}
	return unseen
}

// Resent returns the value of a field that was sent as it had been read.
func (u *Undoer) Resent(before any, name string) (value string, ok bool) {
	differs := func(c jsondoc.Change) bool { return guess.FieldIs(c.Path.String(), name) }
	if slices.ContainsFunc(u.Asked, differs) || slices.ContainsFunc(u.Incidental, differs) {
		return "", false
	}
	resource, _ := before.(jsondoc.Object)
	for _, key := range u.Keys {
		jsondoc.Leaves(key, resource[key], func(leaf string, held any) {
			if leaf == name {
				value, ok = jsondoc.Text(held), true
			}
		})
	}
	return value, ok
}
