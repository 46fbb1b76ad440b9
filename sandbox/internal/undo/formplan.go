package undo

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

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

// comparison holds a request against the form that it came from.
type comparison struct {
	*planner
	step   *formStep
	body   payload.Body // in UTF-8
	sent   url.Values
	rows   map[string]payload.Field
	again  *foundForm // a second read, to tell tokens from data
	blind  string     // the first thing that cannot be read back
	unread []Change
	shape  bool
}

// cannot notes a field whose effect no read of the form shows. The name is format's first argument.
func (c *comparison) cannot(format, name string, args ...any) {
	c.unread = append(c.unread, Change{Field: name, New: list(c.sent[name]), Values: c.sent[name]})
	if c.blind == "" {
		c.blind = fmt.Sprintf(format, append([]any{name}, args...)...)
	}
}

func (c *comparison) compare(ctx context.Context) error {
	partial := !c.req.Body.IsForm() || slices.ContainsFunc(c.form.Controls, func(control *htmlform.Control) bool {
		return control.Typed() && !control.Disabled && !c.sent.Has(control.Name) && !isTemplate(control.Name)
	})
	for _, control := range c.form.Controls {
		values, wasSent := c.sent[control.Name]
		if wasSent {
			c.step.Sent[control.Name] = nil
		}
		old := c.step.served(control)
		switch {
		case field.In(c.ignore, control.Name) || isTemplate(control.Name) || !wasSent && (control.Disabled || control.Type == "hidden"):
		case control.Type == "file" || control.Type == "password":
			if !blank(values) && !slices.Equal(values, old) {
				c.cannot("%s is a %s input, which always reads the same", control.Name, control.Type)
			}
		case isCommand(control, values):
			c.command(control, list(values))
		case slices.ContainsFunc(old, c.garbled):
			return &Unreadable{Reason: fmt.Sprintf("%s has bytes that its page's charset lacks, so it cannot be sent back as it is", control.Name)}
		case control.Type == "hidden":
			if err := c.compareHidden(ctx, control, values); err != nil {
				return err
			}
		case !sameValues(control, old, values):
			c.changed(control, old, values, !wasSent && partial || slices.EqualFunc(old, values, sameLines) || tidied(control, old, values))
		}
	}
	c.extras()
	return nil
}

func (c *comparison) garbled(value string) bool {
	return !utf8.ValidString(value) || c.form.page.charset != "" && strings.ContainsRune(value, utf8.RuneError)
}

// tidied reports whether the browser itself made sent of an input's value.
func tidied(control *htmlform.Control, old, sent []string) bool {
	before, after := list(old), list(sent)
	switch control.Type {
	case "email", "url":
		return strings.TrimSpace(before) == after
	case "color":
		return strings.EqualFold(cmp.Or(before, "#000000"), after)
	case "datetime-local":
		return strings.TrimSuffix(strings.Replace(before, " ", "T", 1), ":00") == after
	}
	return false
}

// isCommand reports whether a control says what to do, as a button does, rather than holds data.
func isCommand(control *htmlform.Control, sent []string) bool {
	return (control.Type == "hidden" || control.Type == "select") && blank(control.Values) && !blank(sent) &&
		isOneOf(field.Leaf(control.Name), "action _action bulk_action op cmd task do intent submit commit __eventtarget __eventargument")
}

func (c *comparison) command(control *htmlform.Control, value string) {
	if control.Type == "select" || field.HasWord(value, beyondSaving) {
		c.cannot("%s asks for %s, which is more than saving the form", control.Name, value)
	} else if c.body.IsForm() {
		c.step.Body.Fields = append(c.step.Body.Fields, payload.Field{Name: control.Name, Value: value})
	}
}

const beyondSaving = deleteWords + " send publish archive duplicate clone copy saveasnew"

// isTemplate reports whether a control belongs to the blank row that script copies.
func isTemplate(name string) bool { return strings.Contains(name, "__prefix__") }

func blank(values []string) bool { return strings.TrimSpace(strings.Join(values, "")) == "" }

var lineEnds = strings.NewReplacer("\r", "", "\n", "")

func sameLines(a, b string) bool {
	return field.SameText(a, b) || !strings.Contains(b, "\n") && strings.Contains(a, "\n") && lineEnds.Replace(a) == b
}

func sameValues(control *htmlform.Control, a, b []string) bool {
	if control.Choice() {
		a, b = slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))
	}
	return slices.Equal(a, b) || strings.Join(a, "")+strings.Join(b, "") == ""
}

func (c *comparison) changed(control *htmlform.Control, old, values []string, incidental bool) {
	prefix, rest := field.Row(control.Name)
	row, hasID := c.rows[prefix]
	leaf := strings.ToLower(field.Leaf(rest))
	switch {
	case incidental:
	case hasID && row.Value == "":
		c.cannot("%s is in a new row, and blanking it again would not remove the row", control.Name)
		return
	case slices.Contains([]string{"delete", "_delete", "_destroy", "_remove"}, leaf), field.HasWord(leaf, "clear remove delete") && control.Type == "checkbox" && len(field.Words(leaf)) == 2 && blank(old),
		field.HasWord(leaf, "action op operation intent") && field.HasWord(list(values), deleteWords):
		c.cannot("%s deletes something, which submitting the form again would not bring back", control.Name)
		return
	}
	change := formChange{Name: control.Name, Old: old, New: values, Row: row, Incidental: incidental, Unproven: blank(old) || control.Type == "hidden"}
	if control.Choice() {
		change.standIn = control.Hidden
	}
	c.step.Changes = append(c.step.Changes, change)
}

var random = regexp.MustCompile(`^[\w+/=:.%~-]{8,}$`)

func (c *comparison) compareHidden(ctx context.Context, control *htmlform.Control, values []string) error {
	name, served := control.Name, list(control.Values)
	prefix, _ := field.Row(name)
	identifies := prefix == "" && served != "" &&
		(field.IsID(name) || field.IsReference(name) && slices.Contains(urlValues(c.form.page.URL), served))
	switch {
	case field.IsPlumbing(name) && !field.In(c.fields, name) && !isPicker(name, served, list(values)):
	case slices.EqualFunc(control.Values, values, field.SameText):
		c.step.Sent[name] = values
		tellsApart := slices.ContainsFunc(c.form.rivals, func(f *htmlform.Form) bool { return f.Control(name) != nil && list(valuesOf(f, name)) != served })
		if prefix == "" && len(values) == 1 && (identifies || tellsApart) {
			c.step.Must[name] = served
		}
	case identifies || c.rows[prefix].Name == name:
		return &Unreadable{Reason: fmt.Sprintf("%s is %q in the request and %q on the server now: the page is out of date, or shows another object", name, list(values), served)}
	case field.IsNow(served) && field.IsNow(list(values)):
	default:
		if random.MatchString(served) {
			if c.again == nil {
				var err error
				if c.again, err = c.readForm(ctx, c.w, c.step.Source, formQuery{action: c.req.URL, sent: c.sent}); err != nil {
					return err
				}
			}
			if c.again != nil && list(valuesOf(c.again.Form, name)) != served {
				return nil
			}
		}
		c.changed(control, control.Values, values, false)
	}
	return nil
}

// isPicker tells a hidden "state" that a widget sets from a token of the same name.
func isPicker(name, served, sent string) bool {
	return field.Leaf(name) == "state" && len(served) < 16 && len(sent) < 16
}

// extras looks at what was sent beside the form's controls.
func (c *comparison) extras() {
	fields := c.body.Fields
	if !c.req.Body.IsForm() {
		for _, key := range jsondoc.Keys(jsonFields(c.req.Body.Doc)) {
			fields = append(fields, payload.Field{Name: key, Value: list(c.sent[key])})
		}
	}
	for _, f := range fields {
		if c.form.Control(f.Name) != nil {
			continue
		}
		button := buttonOf(c.form.Form, f.Name)
		switch {
		case button != nil && field.HasWord(f.Name+" "+f.Value, beyondSaving):
			c.cannot("the button %s does more than save the form", f.Name)
			continue
		case button != nil, field.IsPlumbing(f.Name), field.In(c.ignore, f.Name):
		case f.Value == "", c.form.Control(strings.TrimSuffix(f.Name, "_old")) != nil: // the unchosen side of a two-list picker
			continue
		default:
			c.shape = c.shape || field.In(c.fields, f.Name)
			c.cannot("the form, as the server serves it, has no field %s (if that is not data, list it under the record's ignore)", f.Name)
			continue
		}
		if c.req.Body.IsForm() {
			c.step.Body.Fields = append(c.step.Body.Fields, f)
		}
	}
}

// alwaysReadsTheSame recognises create forms, note boxes and bare buttons.
func (c *comparison) alwaysReadsTheSame() string {
	visible, typed, filled := 0, 0, 0
	for _, control := range c.form.Controls {
		if control.Type == "hidden" || isTemplate(control.Name) {
			continue
		}
		visible++
		if prefix, _ := field.Row(control.Name); control.Typed() && control.Type != "password" && prefix == "" {
			typed++
			if !blank(control.Values) {
				filled++
			} else if control.Required && !blank(c.sent[control.Name]) {
				return fmt.Sprintf("the required field %s is served blank, so the form creates something rather than shows it", control.Name)
			}
		}
	}
	label := ""
	if len(c.form.Buttons) > 0 {
		label = c.form.Buttons[0].Label
	}
	const creating = "new add create"
	edits := c.req.Verb != http.MethodPost || field.HasWord(label, "update") ||
		field.HasWord(lastSegment(c.req.URL), "edit change update settings profile preferences prefs account config me") || LooksLikeID(lastSegment(c.req.URL))
	c.step.Unsure = !edits && !field.HasWord(lastSegment(c.form.page.URL), "edit change")
	switch {
	case visible == 0 && len(c.step.Changes) == 0 || Deletes(c.req.Verb, c.req.URL):
		return "the form has no field that shows what it does"
	case isOneOf(lastSegment(c.req.URL), creating) || !edits && (isOneOf(lastSegment(c.form.page.URL), creating) || isOneOf(strings.Fields(label + " .")[0], creating+" send post reply invite")):
		return "the form creates something, so it reads the same afterwards"
	case typed > 0 && filled == 0 && !edits && c.req.Body.IsForm() && slices.ContainsFunc(c.step.Changes, func(f formChange) bool { return c.form.Control(f.Name).Typed() }),
		typed > 0 && filled == 0 && !c.req.Body.IsForm():
		return "the form is served blank, like a create form or a note box, so it cannot show what was written"
	case c.step.Unsure && c.blind == "" && len(c.step.changes()) == 0 && label != "" && !field.HasWord(label+" "+lastSegment(c.req.URL), "save apply"):
		return "the form is sent as it was served, so nothing could show what its button does"
	}
	return ""
}

func isOneOf(word, words string) bool {
	return slices.Contains(strings.Fields(words), strings.ToLower(word))
}
