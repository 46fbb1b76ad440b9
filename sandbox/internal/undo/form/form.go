// Package form undoes a write by submitting its HTML form again.
package form

import (
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Undoer's state is an object with the values of the form's controls.
type Undoer struct {
	Source undo.Source `json:"source"`
	// Sent has the names that were sent, with the values of the hidden ones.
	Sent url.Values `json:"sent"`
	// Order has the names as they were sent, with repeats.
	Order []string `json:"order,omitempty"`
	// Must has the hidden values that tell the form from others on its page.
	Must map[string]string `json:"must,omitempty"`
	// Body has the encoding, and what was sent beside the form's controls: the
	// button and what script added. For JSON it is the whole body.
	Body  payload.Body `json:"body"`
	Edits []Edit       `json:"changes,omitempty"`
	// Choices names the selects, boxes and radio groups, which can show no value that they do not offer.
	Choices []string `json:"choices,omitempty"`
	// Guess says that only its field names tie the form to the request.
	Guess bool `json:"guess,omitempty"`
	// Unsure says that nothing marks it as a form that edits: its values may be mere defaults.
	Unsure bool `json:"unsure,omitempty"`

	byKey map[string]*Edit
}

// Edit is a control that was sent with other values than the server had.
type Edit struct {
	Name string   `json:"name"`
	Old  []string `json:"old"`
	New  []string `json:"new"`
	// Row is the hidden id beside a field in a repeated row.
	Row payload.Field `json:"row,omitzero"`
	// Incidental marks what the test did not ask for: line ends that the browser
	// rewrote, or a field that a script left out. It is put back if it did change.
	Incidental bool `json:"incidental,omitempty"`
	// Filled says that script gave a blank control the value that the server holds.
	Filled bool `json:"filled,omitempty"`
	// Type is the control's.
	Type string `json:"type,omitempty"`

	standIn []string // what is sent for a box whether it is checked or not
}

// chosen returns a control's values as a person sees them.
func (e *Edit) chosen(values []string) []string {
	if chosen := undo.Minus(values, e.standIn); len(chosen) > 0 {
		return chosen
	}
	return values
}

func (e *Edit) control() *htmlform.Control { return &htmlform.Control{Type: e.Type} }

// edit returns the edit of the control that has this key in the state, or nil.
func (u *Undoer) edit(key string) *Edit {
	if u.byKey == nil {
		u.byKey = make(map[string]*Edit, len(u.Edits))
		for i, e := range u.Edits {
			u.byKey[keyOf(e.Name, e.Row)] = &u.Edits[i]
		}
	}
	return u.byKey[key]
}

// Kind is undo.Form.
func (*Undoer) Kind() undo.Kind { return undo.Form }

// Subject names the form's page, and its action where that is another URL.
func (u *Undoer) Subject(w *undo.Write) string {
	subject := "the form at " + u.Source.URL
	if w.URL != u.Source.URL {
		subject += " that posts to " + w.Target().RequestURI()
	}
	for _, name := range slices.Sorted(maps.Keys(u.Must)) {
		subject += fmt.Sprintf(" (%s=%s)", name, u.Must[name])
	}
	return subject
}

// Changes lists the edits that the test asked for.
func (u *Undoer) Changes() (changes []payload.Change) {
	for _, e := range u.Edits {
		if !e.Incidental {
			values := e.chosen(e.New)
			changes = append(changes, payload.Change{
				Field: e.Name, Old: undo.List(e.chosen(e.Old)), New: undo.List(values),
				Values: values, Row: e.Row.Value,
			})
		}
	}
	return changes
}

// Describe names a control as the write did.
func (u *Undoer) Describe(_ *undo.Job, _ any, d jsondoc.Change) undo.Leftover {
	left := undo.Leftover{Field: d.Path.String(), Old: undo.List(undo.Texts(d.Old)), Now: undo.List(undo.Texts(d.New))}
	if e := u.edit(left.Field); e != nil {
		if left.Field = e.Name; d.Kind == jsondoc.Removed && e.Row.Value != "" {
			left.Reason = "its row is no longer at " + u.Source.URL
		}
	}
	return left
}

// Rebuild takes the edits back in a later state.
func (u *Undoer) Rebuild(state any) any {
	before := jsondoc.Clone(state).(jsondoc.Object)
	for _, e := range u.Edits {
		before[keyOf(e.Name, e.Row)] = valueOf(e.Old)
	}
	return before
}
