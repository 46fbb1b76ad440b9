package undo

import (
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// locate reads the form again, under the object's new name if the old one is gone.
func (s *formStep) locate(ctx context.Context, r *attempt) (*foundForm, error) {
	query := formQuery{action: r.w.url(), sent: s.Sent, must: s.Must}
	found, err := r.readForm(ctx, r.w, s.Source, query)
	if found != nil && (found.direct || s.Guess) || err != nil {
		return found, err
	}
	query.action = r.w.renamed(query.action)
	if query.action.String() == r.w.URL {
		return nil, nil
	}
	found, err = r.readForm(ctx, r.w, Source{r.w.renamed(mustParse(s.Source.URL)).String(), s.Source.Header}, query)
	if found != nil && !found.direct && !s.Guess {
		return nil, err
	}
	return found, err
}

// controls finds each changed field. A field in a row goes by the row's id,
// not by its place, which shifts when others add or remove rows.
func (s *formStep) controls(form *foundForm) []*htmlform.Control {
	controls := make([]*htmlform.Control, len(s.Changes))
	if form == nil {
		return controls
	}
	digits := strings.NewReplacer("0", "", "1", "", "2", "", "3", "", "4", "", "5", "", "6", "", "7", "", "8", "", "9", "")
	key := func(id payload.Field) string { return digits.Replace(id.Name) + "=" + id.Value }
	prefixes := map[string][]string{}
	for prefix, id := range rowIDs(form.Form) {
		prefixes[key(id)] = append(prefixes[key(id)], prefix)
	}
	for i, c := range s.Changes {
		prefix, rest := field.Row(c.Name)
		switch now := prefixes[key(c.Row)]; {
		case c.Row.Name == "" || slices.Contains(now, prefix):
			controls[i] = form.Control(c.Name)
		case len(now) == 1 && c.Row.Value != "":
			controls[i] = form.Control(now[0] + rest)
		}
	}
	return controls
}

func (s *formStep) undo(ctx context.Context, r *attempt) error {
	if len(s.Changes) == 0 {
		return nil
	}
	form, err := s.locate(ctx, r)
	if err != nil {
		return err
	}
	restore, unserved := map[string][]string{}, map[string][]string{}
	before := map[int][]string{}
	for i, control := range s.controls(form) {
		c := s.Changes[i]
		if control == nil {
			if !c.Incidental {
				r.leave(c.Name, list(c.Old), list(c.New), "its form or its row is no longer at "+s.Source.URL)
			}
			continue
		}
		switch now := s.served(control); {
		case slices.Contains(c.Old, field.Masked):
			r.leave(c.Name, field.Masked, field.Masked, reasonSecret)
		case sameValues(control, c.Old, now):
			differs := !c.Incidental && !storedValues(control, c.New, now)
			r.unchanged(c.Name, list(c.Old), list(c.New), !c.Incidental, differs && (c.Unproven || s.Guess))
			if differs && s.seemsDone(r.w) {
				r.traceless(c.Name, list(c.Old), list(c.New))
			}
			// What script fills in is never served. A blank in its place would wipe it.
			if differs && blank(now) && r.w.Accepted() && (control.Type == "hidden" || control.Type == "select" && control.Options <= 1) {
				unserved[control.Name] = c.New
			}
		case c.Incidental && !blank(now) && !slices.EqualFunc(c.Old, now, sameLines): // someone else's, and never the test's
		case storedValues(control, c.New, now) || r.stuck(c.Name, list(c.New), list(now)):
			r.saw = true
			restore[control.Name], before[i] = c.Old, now
		default:
			r.conflict(c.Name, list(c.Old), list(now))
		}
	}
	if len(restore) == 0 {
		return nil
	}

	maps.Copy(restore, unserved)
	q := r.w.asHeld(s.target(r.w, form), s.body(form.Form, restore))
	q.page = form.page
	answer, sendErr := r.sendUndo(ctx, q)
	return r.verify(ctx, answer, sendErr, func() (left []Leftover, err error) {
		if form, err = s.locate(ctx, r); err != nil {
			return nil, err
		}
		for i, control := range s.controls(form) {
			c := s.Changes[i]
			switch was, sent := before[i]; {
			case !sent:
			case control == nil:
				left = append(left, Leftover{Field: c.Name, Old: list(c.Old), Now: list(was), Reason: "its form could not be read back after the undo"})
			case isBack(control, c.Old, s.served(control)):
				r.restored(c.Name)
			default:
				left = append(left, Leftover{Field: c.Name, Old: list(c.Old), Now: list(s.served(control))})
			}
		}
		return left, nil
	})
}

func storedValues(control *htmlform.Control, sent, now []string) bool {
	if control.Choice() || control.Type == "select" {
		return sameValues(control, sent, now)
	}
	return slices.EqualFunc(sent, now, field.Stored) || blank(sent) && blank(now)
}

// isBack compares as the form serves values, allowing only for line ends, which no submission can choose.
func isBack(control *htmlform.Control, old, now []string) bool {
	return sameValues(control, old, now) || slices.EqualFunc(old, now, field.SameText)
}

// seemsDone tells an answer to a write that took effect from the ways of turning
// one down: showing the form again, or going back to the page of an edit form.
func (s *formStep) seemsDone(w *Write) bool {
	return w.Accepted() && !w.Result.Echoed &&
		(s.Unsure || w.Result.Location != "" && pattern.Path(mustParse(w.Result.Location)) != pattern.Path(mustParse(s.Source.URL)))
}

// shownAgain reports whether the answer to a write has the form, filled in as it was sent.
func (s *formStep) shownAgain(w *Write, a *Answer) bool {
	form, _ := formQuery{action: w.url(), sent: s.Sent, must: s.Must}.find(a)
	for i, control := range s.controls(form) {
		if control == nil || !storedValues(control, s.Changes[i].New, s.served(control)) {
			return false
		}
	}
	return form != nil
}

// target returns where the form is sent now.
func (s *formStep) target(w *Write, form *foundForm) *url.URL {
	for _, u := range []*url.URL{w.url(), moved(w.url(), mustParse(s.Source.URL), form.page.URL), w.renamed(w.url())} {
		for _, action := range append([]*url.URL{form.Action}, form.Targets...) {
			if !sameTarget(action, u) {
				continue
			}
			fresh, query := *u, u.Query()
			for name, values := range action.Query() {
				if query.Has(name) && !slices.Equal(query[name], values) {
					query[name] = values
					fresh.RawQuery = query.Encode()
				}
			}
			return &fresh
		}
	}
	if form.page.URL.String() != s.Source.URL {
		return w.renamed(w.url())
	}
	return w.url()
}

// body takes all but the restored fields from the fresh form, which is what
// keeps other people's edits, tokens and lock versions right.
func (s *formStep) body(form *htmlform.Form, restore map[string][]string) payload.Body {
	body := s.Body
	if body.IsForm() {
		extra := payload.Group(s.Body.Fields)
		body.Fields = slices.DeleteFunc(submission(form, restore, s.Sent, body.Encoding), func(f payload.Field) bool { return extra.Has(f.Name) })
		body.Fields = append(body.Fields, s.Body.Fields...)
		for i, f := range body.Fields {
			if field.IsCSRF(f.Name) && form.Control(f.Name) == nil {
				body.Fields[i].Value = field.Masked // added by script, so fetch a fresh one
			}
		}
		return body
	}
	body.Doc = jsondoc.Clone(body.Doc)
	fields := jsonFields(body.Doc)
	for name, like := range fields {
		if values, ok := restore[name]; ok {
			fields[name] = typedLike(like, values)
		} else if control := form.Control(name); control != nil && !isCommand(control, texts(like)) {
			fields[name] = typedLike(like, s.served(control))
		}
	}
	for name, values := range restore {
		if _, ok := fields[name]; !ok {
			fields[name] = typedLike("", values)
		}
	}
	return body
}

// submission returns the fields that a browser would send, with some values replaced.
func submission(form *htmlform.Form, set map[string][]string, sent url.Values, encoding payload.Encoding) []payload.Field {
	pick := func(c *htmlform.Control) []string {
		if values, replaced := set[c.Name]; replaced || c.Disabled && !sent.Has(c.Name) {
			return values
		}
		return c.Values
	}
	var fields []payload.Field
	for c, value := range form.Entries(pick) {
		fields = append(fields, payload.Field{Name: c.Name, Value: value, File: c.Type == "file" && encoding == payload.Multipart})
	}
	return fields
}

// typedLike gives text the JSON type that the application's own request used.
func typedLike(like any, values []string) any {
	text := list(values)
	switch like := like.(type) {
	case []any:
		items := make([]any, len(values))
		for i := range values {
			items[i] = typedLike(append(slices.Clip(like), "")[0], values[i:i+1])
		}
		return items
	case bool:
		return !field.Stored(text, "false")
	case json.Number:
		if number, err := jsondoc.Parse([]byte(text)); err == nil && field.SameNumber(text, text) {
			return number
		} else if text == "" {
			return nil
		}
	case nil:
		if text == "" {
			return nil
		}
	}
	return text
}
