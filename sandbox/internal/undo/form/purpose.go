package form

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// alwaysReadsTheSame recognises create forms, note boxes and bare buttons.
func (c *comparison) alwaysReadsTheSame() string {
	visible, typed, filled := 0, 0, 0
	for _, control := range c.form.Controls {
		if control.Type == "hidden" || isTemplate(control.Name) {
			continue
		}
		visible++
		if prefix, _ := guess.Row(control.Name); control.Typed() && control.Type != "password" && prefix == "" {
			typed++
			if !undo.Blank(control.Values) {
				filled++
			} else if control.Required && !undo.Blank(c.sent[control.Name]) {
				return fmt.Sprintf(
					"the required field %s is served blank, so the form creates something rather than shows it",
					control.Name)
			}
		}
	}
	label := ""
	if len(c.form.Buttons) > 0 {
		label = c.form.Buttons[0].Label
	}
	action, page := undo.LastSegment(c.Request.URL), undo.LastSegment(c.form.page.URL)
	edits := c.Request.Verb != http.MethodPost || guess.Updating.In(label) || guess.LooksLikeID(action) ||
		guess.EditActions.In(action)
	verb := strings.Fields(label + " .")[0]
	looksNew := guess.Creating.Has(page) || guess.Posting.Has(verb)
	typedInto := slices.ContainsFunc(c.undoer.Edits, func(e Edit) bool { return e.control().Typed() })
	c.undoer.Unsure = !edits && !guess.EditPages.In(page)
	switch {
	case visible == 0 && len(c.undoer.Changes()) == 0 || payload.Deletes(c.Request.Verb, c.Request.URL):
		return "the form has no field that shows what it does"
	case guess.Creating.Has(action) || !edits && looksNew:
		return "the form creates something, so it reads the same afterwards"
	case typed > 0 && filled == 0 && (!edits && typedInto || !c.body.IsForm()):
		return "the form is served blank, like a create form or a note box, so it cannot show what was written"
	case c.undoer.Unsure && c.blind == "" && len(c.undoer.Changes()) == 0 && label != "" &&
		!guess.Saving.In(label+" "+action):
		return "the form is sent as it was served, so nothing could show what its button does"
	}
	return ""
}
