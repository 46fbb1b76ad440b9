package form

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Read finds the form again, under the object's new name if the old one is gone.
func (u *Undoer) Read(ctx context.Context, j *undo.Job) (undo.Reading, error) {
	w := j.Write
	q := query{action: w.Target(), sent: u.Sent, must: u.Must}
	form, err := q.read(ctx, j.Client, w, u.Source)
	fits := func() bool { return form != nil && (form.direct || u.Guess) }
	if q.action = w.Renamed(q.action); err == nil && !fits() && q.action.String() != w.URL {
		moved := undo.Source{URL: w.Renamed(undo.ParseURL(u.Source.URL)).String(), Header: u.Source.Header}
		form, err = q.read(ctx, j.Client, w, moved)
	}
	switch {
	case err != nil:
		return undo.Reading{}, err
	case !fits():
		return undo.Reading{}, &undo.Unreadable{Reason: "its form can no longer be read at " + u.Source.URL}
	}
	state, identity := u.state(form), undo.Identity(w, j.Step.Before)
	maps.DeleteFunc(identity, func(name string, _ any) bool {
		return form.Control(name) == nil || form.Control(name).Type != "hidden" && !undo.IsName(name)
	})
	return undo.Reading{State: state, Answer: form.page, Detail: form}, undo.CheckSame(j, identity, state, u.Source.URL)
}

func (u *Undoer) state(form *found) jsondoc.Object {
	state := jsondoc.Object{}
	for key, control := range form.controls() {
		state[key] = valueOf(u.served(control))
	}
	return state
}

// controls returns the controls that show data, by their keys in the state. The blank rows for adding show none.
func (f *found) controls() map[string]*htmlform.Control {
	if f.byKey != nil {
		return f.byKey
	}
	f.byKey = make(map[string]*htmlform.Control, len(f.Controls))
	rows := rowIDs(f.Form)
	for _, c := range f.Controls {
		prefix, _ := guess.Row(c.Name)
		if row, hasID := rows[prefix]; !isTemplate(c.Name) && (!hasID || row.Value != "") {
			f.byKey[keyOf(c.Name, row)] = c
		}
	}
	return f.byKey
}

var digits = regexp.MustCompile(`\d+`)

// keyOf numbers a field in a row by the row's id. Its place shifts when others add or remove rows.
func keyOf(name string, row payload.Field) string {
	if row.Value == "" {
		return name
	}
	prefix, rest := guess.Row(name)
	id := row.Value
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		id += "-0"
	}
	return digits.ReplaceAllLiteralString(prefix, id) + rest
}

// rowIDs returns the hidden id of each repeated row, by the row's prefix. An id that two rows share is none.
func rowIDs(form *htmlform.Form) map[string]payload.Field {
	rows := map[string]payload.Field{}
	for _, c := range form.Controls {
		prefix, rest := guess.Row(c.Name)
		_, have := rows[prefix]
		if prefix != "" && c.Type == "hidden" && (guess.IsID(rest) || !have && guess.IsReference(rest)) {
			rows[prefix] = payload.Field{Name: c.Name, Value: undo.List(c.Values)}
		}
	}
	count := map[string]int{}
	for _, id := range rows {
		if id.Value != "" {
			count[keyOf(id.Name, id)]++
		}
	}
	maps.DeleteFunc(rows, func(_ string, id payload.Field) bool {
		return id.Value != "" && count[keyOf(id.Name, id)] > 1
	})
	return rows
}

// served returns a control's values as the write's encoding would have them.
func (u *Undoer) served(c *htmlform.Control) []string {
	if u.Body.IsForm() || c.Type != "checkbox" {
		return c.Values
	}
	if _, flag := undo.JSONFields(u.Body.Doc)[c.Name].(bool); flag {
		checked := slices.ContainsFunc(c.Values, func(v string) bool { return !guess.Stored(v, "false") })
		return []string{fmt.Sprint(checked)}
	}
	return c.Values
}

// valueOf returns a control's values as the state has them.
func valueOf(values []string) any {
	if len(values) == 1 {
		return values[0]
	}
	return undo.Values(values)
}

// valuesIn is the inverse of valueOf. An absent control has none.
func valuesIn(value any) []string {
	if value == nil {
		return nil
	}
	return undo.Texts(value)
}
