package form

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Plan submits the form as it was just served, with the old values. It does so again only after a lost race.
func (u *Undoer) Plan(ctx context.Context, j *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	if len(a.Earlier) > 1 || len(a.Earlier) == 1 && a.Earlier[0].Status != http.StatusConflict {
		return nil, nil
	}
	form := a.Now.Detail.(*found)
	set := url.Values{}
	var back []jsondoc.Change
	for _, d := range a.Back {
		key := d.Path[0].Key
		name, row := key, ""
		if control := form.controls()[key]; control != nil {
			name = control.Name
		} else {
			row, _ = guess.Row(key)
		}
		if row == "" || u.Sent.Has(key) && u.edit(key) != nil && u.edit(key).Row.Value == "" {
			set[name], back = valuesIn(d.Old), append(back, d)
		}
	}
	if len(back) == 0 && len(a.Back) > 0 {
		return nil, nil
	}
	// What is never served may be stored all the same, and a blank in its place would wipe it.
	for _, e := range u.Edits {
		control := form.controls()[keyOf(e.Name, e.Row)]
		if control != nil && !set.Has(control.Name) && e.mayBeWithheld(control) {
			set[control.Name] = e.New
		}
	}
	q := j.Write.AsHeld(u.target(j.Write, form), u.body(form.Form, set))
	q.Page, q.Given = form.page, slices.Collect(maps.Keys(set))
	for _, control := range form.Controls {
		if guess.MayBeData(control.Name) && undo.Blank(control.Values) && u.edit(control.Name) == nil {
			q.Given = append(q.Given, control.Name) // the write sent no token there either
		}
	}
	return j.Sending(ctx, q, back)
}

// target returns where the form is sent now.
func (u *Undoer) target(w *undo.Write, form *found) *url.URL {
	held := w.Target()
	targets := []*url.URL{held, undo.Moved(held, undo.ParseURL(u.Source.URL), form.page.URL), w.Renamed(held)}
	for _, target := range targets {
		for _, action := range append([]*url.URL{form.Action}, form.Targets...) {
			if !SameTarget(action, target) {
				continue
			}
			fresh, query := *target, target.Query()
			for name, values := range action.Query() {
				if query.Has(name) && !slices.Equal(query[name], values) {
					query[name] = values
					fresh.RawQuery = query.Encode()
				}
			}
			return &fresh
		}
	}
	if form.page.URL.String() != u.Source.URL {
		return w.Renamed(held)
	}
	return held
}

// body takes all but the set fields from the fresh form, which is what
// keeps other people's edits, tokens and lock versions right.
func (u *Undoer) body(form *htmlform.Form, set url.Values) payload.Body {
	body := u.Body
	if !body.IsForm() {
		body.Doc = u.document(form, set)
		return body
	}
	// What was taken for a token is the form's own to give, once the form has a control for it.
	extras := slices.DeleteFunc(slices.Clone(u.Body.Fields), func(f payload.Field) bool {
		return !payload.IsData(f.Name, f.Value) && form.Control(f.Name) != nil
	})
	extra := payload.Group(extras)
	isExtra := func(f payload.Field) bool { return extra.Has(f.Name) }
	body.Fields = slices.DeleteFunc(Submission(form, set, u.Sent, body.Encoding), isExtra)
	for _, name := range slices.Sorted(maps.Keys(set)) {
		for _, value := range set[name] {
			if form.Control(name) == nil {
				body.Fields = append(body.Fields, payload.Field{Name: name, Value: value})
			}
		}
	}
	for _, f := range extras {
		if guess.IsCSRF(f.Name) && !payload.IsData(f.Name, f.Value) {
			f.Value = secret.Masked // added by script, so fetch a fresh one
		}
		body.Fields = append(body.Fields, f)
	}
	body.Fields = payload.InOrder(body.Fields, u.Order)
	return body
}

func (u *Undoer) document(form *htmlform.Form, set url.Values) any {
	doc := jsondoc.Clone(u.Body.Doc)
	fields := undo.JSONFields(doc)
	for name, like := range fields {
		if control := form.Control(name); control != nil && !set.Has(name) && !isCommand(control, undo.Texts(like)) {
			fields[name] = undo.TypedLike(like, u.served(control))
		}
	}
	for name, values := range set {
		like, sent := fields[name]
		if !sent {
			like = ""
		}
		fields[name] = undo.TypedLike(like, values)
	}
	return doc
}

// Submission returns the fields that a browser would send, with some values set. enabled names the
// disabled controls that script enables.
func Submission(form *htmlform.Form, set, enabled url.Values, encoding payload.Encoding) (fields []payload.Field) {
	pick := func(c *htmlform.Control) []string {
		if values, replaced := set[c.Name]; replaced || c.Disabled && !enabled.Has(c.Name) {
			return values
		}
		return c.Values
	}
	for c, value := range form.Entries(pick) {
		isFile := c.Type == "file" && encoding == payload.Multipart
		fields = append(fields, payload.Field{Name: c.Name, Value: value, File: isFile})
	}
	return fields
}
