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
