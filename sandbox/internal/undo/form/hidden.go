package form

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// compareHidden takes a hidden value that differs from the server's for an edit, unless evidence says otherwise.
func (c *comparison) compareHidden(ctx context.Context, control *htmlform.Control, values []string) error {
	name, served, sent := control.Name, undo.List(control.Values), undo.List(values)
	prefix, _ := guess.Row(name)
	identifies := prefix == "" && served != "" &&
		(guess.IsID(name) || guess.IsReference(name) && slices.Contains(urlValues(c.form.page.URL), served))
	isList := len(slices.Compact(slices.Clone(control.Values))) > 1 // which no token is, though a form may repeat one
	switch {
	case !isList && !payload.IsData(name, sent) && !guess.FieldIn(c.Fields, name) &&
		(!guess.MayBeData(name) || served == "" || values == nil):
		if guess.IsCSRF(name) && values != nil && sent != served {
			c.changed(control, control.Values, values, true) // so that it is put back if it is stored
		}
	case slices.EqualFunc(control.Values, values, guess.SameText):
		c.identify(control, identifies)
	case values == nil && (served == "" || identifies || c.rows[prefix].Name == name && c.partial):
	case values != nil && (identifies || c.rows[prefix].Name == name):
		return &undo.Unreadable{Reason: fmt.Sprintf(
			"%s is %q in the request and %q on the server now: the page is out of date, or shows another object",
			name, sent, served)}
	case values == nil && c.rows[prefix].Name == name:
		c.cannot("%s is missing, and submitting the form again would not bring its row back", name)
	case values == nil && c.partial, c.wasVisited(sent), c.countsRows(name, sent):
		c.changed(control, control.Values, values, true)
	case served == "":
		c.compareBlank(ctx, control, values)
	default:
		token, err := c.differsAgain(ctx, control)
		if !token && err == nil {
			c.changed(control, control.Values, values, false)
		}
		return err
	}
	return nil
}

// identify notes a hidden value that helps to find the form again.
func (c *comparison) identify(control *htmlform.Control, identifies bool) {
	name, served := control.Name, undo.List(control.Values)
	if guess.IsPlumbing(name) {
		return // it may well be different next time
	}
	c.undoer.Sent[name] = c.sent[name]
	tellsApart := slices.ContainsFunc(c.form.rivals, func(f *htmlform.Form) bool {
		return f.Control(name) != nil && undo.List(valuesOf(f, name)) != served
	})
	if prefix, _ := guess.Row(name); prefix == "" && len(control.Values) == 1 && (identifies || tellsApart) {
		c.undoer.Must[name] = served
	}
}

// differsAgain reports whether a value differs between two reads with no write between: a token or a clock.
func (c *comparison) differsAgain(ctx context.Context, control *htmlform.Control) (_ bool, err error) {
	served := undo.List(control.Values)
	differs := func() bool { return c.again != nil && undo.List(valuesOf(c.again.Form, control.Name)) != served }
	q := query{action: c.Request.URL, sent: c.sent}
	if c.again == nil {
		c.again, err = q.read(ctx, c.Client, c.Write, c.undoer.Source)
	}
	sent := undo.List(c.sent[control.Name])
	clocked := guess.IsNow(served) && guess.IsNow(sent) || judge.AreCodes(served, sent) || guess.IsCSRF(control.Name)
	if err == nil && !differs() && !c.waited && clocked {
		if c.waited, err = true, c.Clock.Sleep(ctx, clock.Tick); err == nil {
			c.again, err = q.read(ctx, c.Client, c.Write, c.undoer.Source)
		}
	}
	return differs(), err
}

// wasVisited reports whether a value is the address of something that the test has read, as a way back is.
func (c *comparison) wasVisited(value string) bool {
	u, err := url.Parse(value)
	if err != nil || !strings.HasPrefix(value, "/") && !strings.HasPrefix(value, "http") {
		return false
	}
	return c.WasRead(c.form.page.URL.ResolveReference(u))
}

// countsRows reports whether a value is the number of rows that were sent under the field's prefix.
func (c *comparison) countsRows(name, value string) bool {
	family := name[:strings.LastIndexAny(name, "-[.")+1]
	rows := map[string]bool{}
	for sent := range c.sent {
		if prefix, _ := guess.Row(sent); prefix != "" && family != "" && strings.HasPrefix(prefix, family) {
			rows[prefix] = true
		}
	}
	return len(rows) > 0 && strconv.Itoa(len(rows)) == value
}
