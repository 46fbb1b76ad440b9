package form

import (
	"bytes"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// A control that is served blank may be empty. It may also be a note box, one that script fills in, or one whose value
// the server keeps to itself.

// compareBlank files a value that is sent for a control which is served blank.
func (c *comparison) compareBlank(ctx context.Context, control *htmlform.Control, values []string) {
	switch {
	case control.Typed() && guess.IsWithheld(control.Name, control.Hint) && !guess.FieldIn(c.Fields, control.Name):
		c.cannot("%s is served blank, and may hide a value that would be lost (if it is blank only while empty, "+
			"list it under the record's fields; if it is not data, under its ignore)", control.Name)
	case len(values) == 1 && c.wasFilledIn(ctx, control.Name, values[0]):
		had := len(c.undoer.Edits)
		if c.changed(control, control.Values, values, true); len(c.undoer.Edits) > had {
			c.undoer.Edits[had].Filled = true
		}
	default:
		c.changed(control, control.Values, values, false)
	}
}

// overwritesFilled reports whether the test has changed or emptied what script had put into a blank control.
func (c *comparison) overwritesFilled(control *htmlform.Control, values []string) bool {
	filled := c.Request.Filled.Get(control.Name)
	return filled != "" && !guess.Stored(filled, undo.List(values)) && !guess.FieldIn(c.Fields, control.Name)
}

var script = regexp.MustCompile(`(?is)<script\b[^>]*>(.*?)</script`)

// wasFilledIn reports whether the server gives the page's scripts this very value under the control's name.
func (c *comparison) wasFilledIn(ctx context.Context, name, value string) bool {
	leaf, quoted := guess.Leaf(name), jsondoc.Encode(value)
	if len(value) > maxFilled {
		return false
	}
	assigned, err := regexp.Compile(`\b` + regexp.QuoteMeta(leaf) + `\b[^,;{}\n]{0,30}?[:=(]\s*["']` +
		regexp.QuoteMeta(string(quoted[1:len(quoted)-1])) + `["']`)
	if err == nil && slices.ContainsFunc(script.FindAll(c.form.page.Body, -1), assigned.Match) {
		return true
	}
	return slices.ContainsFunc(c.documents(ctx), func(doc any) bool {
		held, ok := undo.JSONFields(doc)[leaf]
		return ok && guess.SameText(jsondoc.Text(held), value)
	})
}

// Longer texts are not looked for in scripts.
const maxFilled = 10_000

// documents reads again what the page's scripts have read since it was loaded.
func (c *comparison) documents(ctx context.Context) []any {
	if c.scripted != nil {
		return c.scripted
	}
	c.scripted = []any{}
	for _, s := range c.Recent[:min(len(c.Recent), maxSources)] {
		if s.URL == c.Write.Page {
			break
		}
		u := undo.ParseURL(s.URL)
		header := c.Write.ReadHeader(u)
		if maps.Copy(header, s.Header); strings.Contains(header.Get("Accept"), "event-stream") {
			continue
		}
		if a, err := c.Get(ctx, u, header); err == nil && a.OK() && bytes.HasPrefix(bytes.TrimSpace(a.Body), []byte("{")) {
			doc, _ := a.JSON()
			c.scripted = append(c.scripted, doc)
		}
	}
	return c.scripted
}

// mayBeWithheld reports whether a control that is still blank must be sent as the write sent it. A remark is not,
// which would post it twice.
func (e *Edit) mayBeWithheld(now *htmlform.Control) bool {
	switch {
	case !undo.Blank(e.Old) || !undo.Blank(now.Values) || undo.Blank(e.New):
		return false
	case e.Incidental:
		return e.Filled
	}
	return scriptFills(now) || !guess.Remarks.In(guess.Leaf(e.Name))
}
