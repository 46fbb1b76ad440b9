package form

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// comparison holds a request against the form that it came from.
type comparison struct {
	*undo.Held
	undoer *Undoer
	form   *found
	body   payload.Body // in UTF-8
	sent   url.Values
	rows   map[string]payload.Field
	// partial says that a script sent some of the controls only.
	partial bool

	again    *found // a second read, to tell tokens from data
	waited   bool   // that read came a second after the first
	blind    string // the first thing that cannot be read back
	unread   []payload.Change
	shape    bool
	scripted []any // what the page's scripts have read, once that is needed
}

// cannot notes a field whose effect no read of the form shows. The name is format's first argument.
func (c *comparison) cannot(format, name string, args ...any) {
	c.unread = append(c.unread, payload.Change{Field: name, New: undo.List(c.sent[name]), Values: c.sent[name]})
	if c.blind == "" {
		c.blind = fmt.Sprintf(format, append([]any{name}, args...)...)
	}
}

func (c *comparison) compare(ctx context.Context) error {
	c.partial = !c.body.IsForm() || slices.ContainsFunc(c.form.Controls, func(control *htmlform.Control) bool {
		return control.Typed() && !control.Disabled && !c.sent.Has(control.Name) && !isTemplate(control.Name)
	})
	for _, control := range c.form.Controls {
		values, wasSent := c.sent[control.Name]
		if wasSent {
			c.undoer.Sent[control.Name] = nil
		}
		old := c.undoer.served(control)
		switch {
		case guess.FieldIn(c.Write.Ignore, control.Name) || isTemplate(control.Name):
		case !wasSent && control.Disabled:
			if !undo.Blank(old) {
				c.changed(control, old, nil, true) // a server may take its absence for a blank
			}
		case control.Type == "file" || control.Type == "password":
			if !undo.Blank(values) && !slices.Equal(values, old) {
				c.cannot("%s is a %s input, which always reads the same", control.Name, control.Type)
			}
		case isCommand(control, values):
			c.command(control, undo.List(values))
		case slices.ContainsFunc(old, c.garbled):
			return &undo.Unreadable{
				Reason: fmt.Sprintf("%s has bytes that its page's charset lacks, so it cannot be sent back as it is",
					control.Name),
			}
		case control.Type == "hidden":
			if err := c.compareHidden(ctx, control, values); err != nil {
				return err
			}
		case undo.Blank(old) && wasSent && c.overwritesFilled(control, values):
			c.cannot("%s is served blank, and a script had filled it in, so no read could show that its old value is back "+
				"(if that value was only a suggestion, list it under the record's fields)", control.Name)
		case undo.Blank(old) && !undo.Blank(values) && !control.Choice():
			c.compareBlank(ctx, control, values)
		case control.Type == "checkbox" && !undo.Blank(undo.Minus(old, control.Hidden)) && c.Subscription == nil &&
			guess.IsSubscription(control.Name, control.Hint) && !guess.FieldIn(c.Fields, control.Name):
			c.cannot("%s is served ticked, which may be a default, so saving may subscribe the account where no read "+
				"shows it (if the box shows what is stored, list it under the record's fields)", control.Name)
		case !sameValues(control, old, values):
			byBrowser := slices.EqualFunc(old, values, sameLines) || tidied(control, old, values)
			c.changed(control, old, values, !wasSent && c.partial || byBrowser)
		}
	}
	c.extras()
	return nil
}

func (c *comparison) garbled(value string) bool {
	return !utf8.ValidString(value) || c.form.page.Charset != "" && strings.ContainsRune(value, utf8.RuneError)
}

// tidied reports whether the browser itself made sent of an input's value.
func tidied(control *htmlform.Control, old, sent []string) bool {
	before, after := undo.List(old), undo.List(sent)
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
	return (control.Type == "hidden" || control.Type == "select") && undo.Blank(control.Values) && !undo.Blank(sent) &&
		guess.Commands.Has(guess.Leaf(control.Name))
}

func (c *comparison) command(control *htmlform.Control, value string) {
	if control.Type == "select" || guess.BeyondSaving.In(value) {
		c.cannot("%s asks for %s, which is more than saving the form", control.Name, value)
	} else if c.body.IsForm() {
		c.undoer.Body.Fields = append(c.undoer.Body.Fields, payload.Field{Name: control.Name, Value: value})
	}
}

// isTemplate reports whether a control belongs to the blank row that script copies.
func isTemplate(name string) bool { return strings.Contains(name, "__prefix__") }

var lineEnds = strings.NewReplacer("\r", "", "\n", "")

func sameLines(a, b string) bool {
	return guess.SameText(a, b) || !strings.Contains(b, "\n") && strings.Contains(a, "\n") && lineEnds.Replace(a) == b
}

func (c *comparison) changed(control *htmlform.Control, old, values []string, incidental bool) {
	prefix, rest := guess.Row(control.Name)
	row, hasID := c.rows[prefix]
	switch isNew := hasID && row.Value == ""; {
	case isNew && incidental:
		return
	case isNew:
		c.cannot("%s is in a new row, and blanking it again would not remove the row", control.Name)
		return
	case !incidental && deletes(control, strings.ToLower(guess.Leaf(rest)), values):
		c.cannot("%s deletes something, which submitting the form again would not bring back", control.Name)
		return
	}
	edit := Edit{Name: control.Name, Old: old, New: values, Row: row, Incidental: incidental, Type: control.Type}
	if control.Choice() {
		edit.standIn = control.Hidden
	}
	c.undoer.Edits = append(c.undoer.Edits, edit)
}

func deletes(control *htmlform.Control, leaf string, sent []string) bool {
	clears := guess.Clearing.In(leaf) && len(guess.Split(leaf)) == 2
	return guess.RowDeletes.Has(leaf) ||
		clears && control.Type == "checkbox" && undo.Blank(control.Values) ||
		guess.Intents.In(leaf) && guess.Deleting.In(undo.List(sent))
}

// extras looks at what was sent beside the form's controls.
func (c *comparison) extras() {
	fields := c.body.Fields
	if !c.body.IsForm() {
		for _, key := range jsondoc.Keys(undo.JSONFields(c.body.Doc)) {
			fields = append(fields, payload.Field{Name: key, Value: undo.List(c.sent[key])})
		}
	}
	for _, f := range fields {
		if c.form.Control(f.Name) != nil {
			continue
		}
		button := ButtonOf(c.form.Form, f.Name)
		switch {
		case button != nil && guess.BeyondSaving.In(f.Name+" "+f.Value):
			c.cannot("the button %s does more than save the form", f.Name)
			continue
		case button != nil, !payload.IsData(f.Name, f.Value), guess.FieldIn(c.Write.Ignore, f.Name), c.wasVisited(f.Value):
		case f.Value == "" && strings.HasPrefix(f.Name, "__"):
		// Web Forms' script adds these, and its server expects them.
		case f.Value == "", c.form.Control(strings.TrimSuffix(f.Name, "_old")) != nil:
			// The unchosen side of a two-list picker.
			continue
		default:
			c.shape = c.shape || guess.FieldIn(c.Fields, f.Name)
			c.cannot("the form, as the server serves it, has no field %s "+
				"(if that is not data, list it under the record's ignore)", f.Name)
			continue
		}
		if c.body.IsForm() {
			c.undoer.Body.Fields = append(c.undoer.Body.Fields, f)
		}
	}
}
