package form

import (
	"bytes"
	"context"
	"html"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Relation holds each control against what was sent for it.
func (u *Undoer) Relate(j *undo.Job, _ any, differences []jsondoc.Change) []undo.Relation {
	relations := make([]undo.Relation, len(differences))
	edited, switched := false, false
	for i, d := range differences {
		e := u.edit(d.Path[0].Key)
		if relations[i] = u.relate(e, d); relations[i] == undo.Own && e != nil {
			blanked := undo.Blank(e.New) != undo.Blank(e.Old)
			edited, switched = true, switched || e.control().Choice() || e.Type == "select" || blanked
		}
	}
	var shown jsondoc.Places
	if s := j.Step.Shown; s != nil && s.In != undo.InLaterRead {
		shown = jsondoc.PlacesOf(s.Changes...)
	}
	// A value may decide which other controls are shown, and what they offer. They come back with it, and
	// need their own values in the same undo.
	for i, d := range differences {
		name := d.Path[0].Key
		seen, wasSeen := shown.Over(d)
		followed := edited && wasSeen && seen.Kind == d.Kind && jsondoc.Equal(seen.New, d.New)
		hidden := d.Kind == jsondoc.Removed && (switched || followed)
		refilled := switched && followed && relations[i] == undo.Unasked && slices.Contains(u.Choices, name)
		if row, _ := guess.Row(name); (hidden || refilled) && row == "" {
			relations[i] = undo.Own
		}
	}
	return relations
}

func (u *Undoer) relate(e *Edit, d jsondoc.Change) undo.Relation {
	old, now := valuesIn(d.Old), valuesIn(d.New)
	switch asked := e != nil && !e.Incidental; {
	case asked && sameValues(e.control(), e.New, now):
		return undo.Own
	case asked && storedValues(e.control(), e.New, now):
		return undo.Likely
	case asked:
		return undo.Other
	case e != nil && undo.Blank(now):
		return undo.Incidental
	case d.Kind == jsondoc.Added && !undo.Blank(now) && slices.Equal(payload.Group(u.Body.Fields)[d.Path[0].Key], now):
		return undo.Own // it was sent beside the form's controls, and is stored
	case d.Kind != jsondoc.Replaced:
		return undo.Unasked
	case e != nil && slices.Equal(e.New, now), u.wasTyped(d) && slices.EqualFunc(old, now, guess.Stored):
		return undo.Resent
	}
	return undo.Unasked
}

// wasTyped reports whether a control was sent, and is not hidden.
func (u *Undoer) wasTyped(d jsondoc.Change) bool {
	hidden, sent := u.Sent[d.Path[0].Key]
	return sent && hidden == nil
}

func sameValues(control *htmlform.Control, a, b []string) bool {
	if control.Choice() {
		a, b = slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))
	}
	return slices.Equal(a, b) || strings.Join(a, "")+strings.Join(b, "") == ""
}

func storedValues(control *htmlform.Control, sent, now []string) bool {
	if control.Choice() || control.Type == "select" {
		return sameValues(control, sent, now)
	}
	return slices.EqualFunc(sent, now, guess.Stored) || undo.Blank(sent) && undo.Blank(now)
}

// Unseen lists the edits whose controls read as before.
func (u *Undoer) Unseen(_ context.Context, _ *undo.Job, now undo.Reading) (unseen []undo.Unseen) {
	form := now.Detail.(*found)
	for _, e := range u.Edits {
		control := form.controls()[keyOf(e.Name, e.Row)]
		if e.Incidental || control == nil || !u.showsNoTrace(&e, control) {
			continue
		}
		visibility := undo.Readable
		switch blank := undo.Blank(e.Old); {
		case scriptFills(control), blank && control.Typed() && shows(form.page.Body, undo.List(e.New)):
			visibility = undo.Hidden
		case blank, u.Guess, u.Unsure:
			visibility = undo.WriteOnly
		}
		unseen = append(unseen, undo.Unseen{
			Field: e.Name, Old: undo.List(e.Old), Sent: undo.List(e.New), Visibility: visibility,
		})
	}
	return unseen
}

// Resent returns the value of a control that was sent as it had been served.
func (u *Undoer) Resent(before any, name string) (string, bool) {
	controls, _ := before.(jsondoc.Object)
	value, served := controls[name]
	return undo.List(valuesIn(value)), served && u.Sent.Has(name) && u.edit(name) == nil
}

func (u *Undoer) showsNoTrace(e *Edit, control *htmlform.Control) bool {
	now := u.served(control)
	return sameValues(control, e.Old, now) && !storedValues(control, e.New, now)
}

// scriptFills reports whether a control gets its value in the browser, so that the server never serves one.
func scriptFills(c *htmlform.Control) bool {
	return undo.Blank(c.Values) && (c.Type == "hidden" || c.Type == "select" && c.Options <= 1)
}

// shows reports whether a page has a text that was typed into a blank box: as an element's text, or in a script.
func shows(page []byte, text string) bool {
	text = strings.TrimSpace(text)
	for _, spelling := range []string{text, html.EscapeString(text)} {
		for rest := page; text != ""; {
			before, after, ok := bytes.Cut(rest, []byte(spelling))
			if !ok {
				break
			}
			long := len(text) >= unmistakable && !bytes.HasSuffix(before, []byte("value=\""))
			betweenTags := bytes.HasSuffix(bytes.TrimSpace(before), []byte(">")) &&
				bytes.HasPrefix(bytes.TrimSpace(after), []byte("<"))
			if long || betweenTags {
				return true
			}
			rest = after
		}
	}
	return bytes.Contains(page, append([]byte(":"), jsondoc.Encode(text)...))
}

// A text of this length is not in a page by chance.
const unmistakable = 16

// Echo notes whether the answer has the form, filled in as it was sent. That says nothing of what is stored.
func (u *Undoer) Echo(_ context.Context, j *undo.Job, a *undo.Answer) (any, bool) {
	if !a.OK() || j.Write.Result.Location != "" {
		return nil, false
	}
	if form, _ := (query{action: j.Write.Target(), sent: u.Sent, must: u.Must}).find(a); form != nil {
		j.Write.Result.Echoed = !slices.ContainsFunc(u.Edits, func(e Edit) bool {
			control := form.controls()[keyOf(e.Name, e.Row)]
			return control == nil || !storedValues(control, e.New, u.served(control))
		})
	}
	return nil, false
}
