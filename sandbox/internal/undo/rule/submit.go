package rule

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/form"
)

// submit reads a page and fills in its form: that of the button with this selector, if there is one.
func (u *Undoer) submit(
	ctx context.Context, j *undo.Job, address *url.URL, button string, set jsondoc.Object,
) (undo.Request, error) {
	page, err := j.Get(ctx, address, j.Write.PageHeader(address))
	if err != nil {
		return undo.Request{}, err
	}
	picked, score := pick(j.App, page, set)
	if button != "" {
		picked = htmlform.Clicking(page.Body, page.URL, button)
	}
	moved := !strings.EqualFold(pattern.Path(page.URL), pattern.Path(address))
	if picked == nil || !page.OK() || moved && score < hasField {
		return undo.Request{}, &undo.Unreadable{
			Reason: fmt.Sprintf("%s (status %d) has no one form for the undo to submit", address, page.Status),
		}
	}
	body := payload.Body{Encoding: payload.Form}
	if !picked.UTF8 {
		body.Charset = page.Charset
	}
	if picked.Multipart {
		body.Encoding = payload.Multipart
	}
	body.Fields = u.fill(j.Write, picked, set, body.Encoding)
	header := j.Write.PageHeader(picked.Action)
	for name, held := range j.Write.Header {
		if guess.IsCSRF(name) {
			header[name] = held
		}
	}
	return undo.Request{Method: http.MethodPost, URL: picked.Action, Header: header, Body: body, Page: page}, nil
}

// What speaks for a form.
const (
	postsToItsPage = 2
	hasField       = 4
)

// pick returns the one form of a page that fits a rule best, or nil.
func pick(app undo.App, page *undo.Answer, set jsondoc.Object) (picked *htmlform.Form, best int) {
	for _, f := range htmlform.Parse(page.Body, page.URL) {
		score := 1
		for name := range set {
			if f.Control(name) != nil || form.ButtonOf(f, name) != nil {
				score += hasField
			}
		}
		if form.SameTarget(f.Action, page.URL) {
			score += postsToItsPage
		}
		switch {
		case f.Method == http.MethodGet, len(f.Buttons) == 0 && score < hasField, !app.MayRead(f.Action) && score == 1:
		case score > best:
			picked, best = f, score
		case score == best:
			picked = nil
		}
	}
	return picked, best
}

// fill returns what a browser would send of a form, with the rule's values and a button.
func (u *Undoer) fill(
	write *undo.Write, f *htmlform.Form, set jsondoc.Object, encoding payload.Encoding,
) []payload.Field {
	values := url.Values{}
	var extra []payload.Field
	for _, name := range jsondoc.Keys(set) {
		values[name] = undo.Texts(set[name])
		switch control := f.Control(name); {
		case control == nil:
			extra = append(extra, payload.Field{Name: name, Value: undo.List(values[name])})
		case control.Type != "checkbox":
		case guess.Unticked.Has(undo.List(values[name])), undo.Blank(values[name]):
			values[name] = nil
		case set[name] == true:
			values[name] = []string{"on"}
		}
	}
	isButton := func(sent payload.Field) bool { return form.ButtonOf(f, sent.Name) != nil }
	switch pressed := slices.IndexFunc(u.Body.Fields, isButton); {
	case slices.ContainsFunc(extra, isButton):
	case pressed >= 0 && form.SameTarget(f.Action, write.Target()):
		extra = append(extra, u.Body.Fields[pressed])
	case len(f.Buttons) > 0 && f.Buttons[0].Name != "":
		extra = append(extra, payload.Field{Name: f.Buttons[0].Name, Value: f.Buttons[0].Value})
	}
	return append(form.Submission(f, values, nil, encoding), extra...)
}
