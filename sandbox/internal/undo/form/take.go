package form

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/subscription"
)

// Take finds the form that a held request came from, and compares the two.
func Take(ctx context.Context, h *undo.Held) (*undo.Step, error) {
	form, source, err := search(ctx, h)
	if err != nil {
		return nil, err
	}
	w := h.Write
	h.FormPage, h.FormInUTF8, w.Outline = form.page, form.UTF8, undo.NewOutline(form.page.Body)
	body := h.Decoded(ctx, h.Request).Body
	u := &Undoer{Source: source, Sent: url.Values{}, Must: map[string]string{}, Guess: !form.direct, Body: body}
	u.Body.Fields = nil
	for _, f := range body.Fields {
		u.Order = append(u.Order, f.Name)
	}
	c := &comparison{Held: h, undoer: u, form: form, body: body, sent: valuesSent(body), rows: rowIDs(form.Form)}
	h.Subscription = subscription.Take(ctx, h, form.page)
	if err := c.compare(ctx); err != nil {
		return nil, err
	}
	if reason := c.alwaysReadsTheSame(); reason != "" {
		// A form that script fills in reads the same too, and may have a document behind it.
		return nil, &undo.Unreadable{Absent: true, Reason: reason}
	}
	if c.blind != "" && !h.Ruled {
		return nil, &undo.Unreadable{Reason: c.blind, Shape: c.shape}
	}
	for _, control := range form.Controls {
		w.Outline.Fields = append(w.Outline.Fields, control.Name)
		if control.Choice() || control.Type == "select" {
			u.Choices = append(u.Choices, control.Name)
		}
	}
	w.Blind, w.Unread, w.Gaps = c.blind, c.unread, gaps(form, c.unread)
	return &undo.Step{Undoer: u, Before: u.state(form)}, nil
}

func search(ctx context.Context, h *undo.Held) (*found, undo.Source, error) {
	q := query{action: h.Request.URL, sent: valuesSent(h.Request.Body)}
	var failed error = &undo.Unreadable{
		Absent: true,
		Reason: fmt.Sprintf("%s, as the server serves it, has no form for this request", h.Write.PageOrURL()),
	}
	for i, source := range sources(h) {
		form, err := q.read(ctx, h.Client, h.Write, source)
		if form != nil {
			return form, source, nil
		} else if err != nil && i == 0 {
			failed = err
		}
	}
	return nil, undo.Source{}, failed
}

// gaps counts the uploads and, as one, the new rows.
func gaps(form *found, unread []payload.Change) (n int) {
	inRow := func(c payload.Change) bool { prefix, _ := guess.Row(c.Field); return prefix != "" }
	for _, c := range unread {
		if control := form.Control(c.Field); control != nil && control.Type == "file" && !inRow(c) {
			n++
		}
	}
	if slices.ContainsFunc(unread, inRow) {
		n++
	}
	return n
}

// valuesSent returns what a body says about a form's controls.
func valuesSent(body payload.Body) url.Values {
	if body.IsForm() {
		return payload.Group(body.Fields)
	}
	values := url.Values{}
	for key, value := range undo.JSONFields(body.Doc) {
		values[key] = undo.Texts(value)
	}
	return values
}
