package undo

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// formStep undoes a write by submitting its form again.
type formStep struct {
	Source Source `json:"source"`
	// Sent has the names that were sent, with the values of the hidden ones.
	Sent url.Values        `json:"sent"`
	Must map[string]string `json:"must,omitempty"`
	// Body has the encoding, and what was sent beside the form's controls: the
	// button and what script added. For JSON it is the whole body.
	Body    payload.Body `json:"body"`
	Changes []formChange `json:"changes,omitempty"`
	// Guess says that only its field names tie the form to the request.
	Guess bool `json:"guess,omitempty"`
	// Unsure says that nothing marks it as a form that edits: its values may be mere defaults.
	Unsure bool `json:"unsure,omitempty"`
}

type formChange struct {
	Name string   `json:"name"`
	Old  []string `json:"old"`
	New  []string `json:"new"`
	// Row is the hidden id beside a field in a repeated row.
	Row payload.Field `json:"row,omitzero"`
	// Incidental marks what the test did not ask for: line ends that the browser
	// rewrote, or a field that a script left out. It is put back if it did change.
	Incidental bool `json:"incidental,omitempty"`
	// Unproven marks a field that may always read the same, like a note box.
	Unproven bool `json:"unproven,omitempty"`

	standIn []string // what is sent for a box whether it is checked or not
}

// chosen returns a control's values as a person sees them.
func (c formChange) chosen(values []string) []string {
	if chosen := minus(values, c.standIn); len(chosen) > 0 {
		return chosen
	}
	return values
}

func (s *formStep) changes() []Change {
	var changes []Change
	for _, c := range s.Changes {
		if !c.Incidental {
			changes = append(changes, Change{Field: c.Name, Old: list(c.chosen(c.Old)), New: list(c.chosen(c.New)), Values: c.chosen(c.New), Row: c.Row.Value})
		}
	}
	return changes
}

func (p *planner) planForm(ctx context.Context) error {
	query := formQuery{action: p.req.URL, sent: formValues(p.req.Body)}
	var found *foundForm
	var source Source
	var failed error
	for i, s := range p.sources() {
		form, err := p.readForm(ctx, p.w, s, query)
		if err != nil && i == 0 {
			failed = err
		}
		if form != nil {
			found, source = form, s
			break
		}
	}
	switch {
	case found == nil && failed != nil:
		return failed
	case found == nil:
		return &Unreadable{Absent: true, Reason: fmt.Sprintf("%s, as the server serves it, has no form for this request", p.w.pageOrURL())}
	}

	p.form, p.w.page = found, found.page.Body
	body := p.decoded(ctx, p.req).Body
	s := &formStep{Source: source, Sent: url.Values{}, Must: map[string]string{}, Guess: !found.direct, Body: body}
	s.Body.Fields = nil
	c := &comparison{planner: p, step: s, body: body, sent: formValues(body), rows: rowIDs(found.Form)}
	if err := c.compare(ctx); err != nil {
		return err
	}
	if reason := c.alwaysReadsTheSame(); reason != "" {
		// A form that script fills in reads the same too, and may have a document behind it.
		return &Unreadable{Absent: true, Reason: reason}
	}
	if c.blind != "" && !p.ruled {
		return &Unreadable{Reason: c.blind, Shape: c.shape}
	}
	for _, control := range found.Controls {
		p.w.served, p.w.values = append(p.w.served, control.Name), append(p.w.values, control.Values...)
	}
	p.w.Form, p.w.Blind, p.w.Unread = s, c.blind, c.unread
	isUpload := func(c Change) bool { return found.Control(c.Field) != nil && found.Control(c.Field).Type == "file" }
	inRow := func(c Change) bool { prefix, _ := field.Row(c.Field); return prefix != "" }
	p.w.gaps = len(slices.DeleteFunc(slices.Clone(c.unread), func(c Change) bool { return !isUpload(c) || inRow(c) }))
	if slices.ContainsFunc(c.unread, inRow) {
		p.w.gaps++
	}
	return nil
}

// formValues returns what a body says about a form's controls.
func formValues(body payload.Body) url.Values {
	if body.IsForm() {
		return payload.Group(body.Fields)
	}
	values := url.Values{}
	for key, value := range jsonFields(body.Doc) {
		values[key] = texts(value)
	}
	return values
}

// jsonFields returns the object that holds a JSON body's fields, inside its one wrapper if it has one.
func jsonFields(doc any) jsondoc.Object {
	o, _ := doc.(jsondoc.Object)
	if key := wrapper(o); key != "" {
		return o[key].(jsondoc.Object)
	}
	return o
}

func texts(value any) []string {
	items, ok := value.([]any)
	if !ok {
		return []string{jsondoc.Text(value)}
	}
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = jsondoc.Text(item)
	}
	return out
}

// served returns a control's values as the write's encoding would have them.
func (s *formStep) served(c *htmlform.Control) []string {
	if s.Body.IsForm() {
		return c.Values
	}
	if _, flag := jsonFields(s.Body.Doc)[c.Name].(bool); flag && c.Type == "checkbox" {
		return []string{fmt.Sprint(slices.ContainsFunc(c.Values, func(v string) bool { return !field.Stored(v, "false") }))}
	}
	return c.Values
}

// rowIDs returns the hidden id of each repeated row, by the row's prefix.
func rowIDs(form *htmlform.Form) map[string]payload.Field {
	rows := map[string]payload.Field{}
	for _, c := range form.Controls {
		prefix, rest := field.Row(c.Name)
		if _, have := rows[prefix]; prefix != "" && c.Type == "hidden" && (field.IsID(rest) || !have && field.IsReference(rest)) {
			rows[prefix] = payload.Field{Name: c.Name, Value: list(c.Values)}
		}
	}
	return rows
}
