package webapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
	"github.com/loaner/loaner/sandbox/internal/undo/document"
	"github.com/loaner/loaner/sandbox/internal/undo/form"
	"github.com/loaner/loaner/sandbox/internal/undo/gorecord"
	"github.com/loaner/loaner/sandbox/internal/undo/rule"
)

// History is what a test has done so far.
type History struct {
	// Reads lists what it has read, newest first.
	Reads  []undo.Source
	Writes *undo.Earlier
}

// Snapshot reads the records as the server has them, and works out what req would
// change. The error is an *undo.Unreadable when the write could not be undone.
func Snapshot(
	ctx context.Context, c *undo.Client, req *payload.Request, records []undo.Record, past History,
) (*undo.Write, error) {
	w := &undo.Write{
		Method: req.Method, Verb: req.Verb, URL: undo.WithoutFragment(req.URL), Header: undo.OwnHeaders(req.Header),
	}
	if page, err := url.Parse(req.Page); err == nil && c.App.Contains(page) {
		w.Page = undo.WithoutFragment(page)
	}
	h := &undo.Held{Client: c, Write: w, Request: req, Recent: past.Reads, Earlier: past.Writes}
	for _, record := range records {
		h.Fields, w.Ignore = append(h.Fields, record.Fields...), append(w.Ignore, record.Ignore...)
		h.Ruled = h.Ruled || record.HasRule()
		if !slices.Contains(w.Records, record.Name) {
			w.Records = append(w.Records, record.Name)
		}
		if record.CSRF != nil {
			w.CSRF.Probe = record.CSRF
		}
	}

	for _, c := range payload.SentChanges(req) {
		if guess.FieldIn(w.Ignore, c.Field) {
			w.Ignored = append(w.Ignored, c)
		}
	}
	guessed, err := inferred(ctx, h, records)
	switch {
	case h.Ruled && undo.IsUnreadable(err):
		w.Blind = err.Error()
	case err != nil:
		return nil, err
	default:
		w.Steps = []*undo.Step{guessed}
	}
	records = slices.Clone(records)
	for i := range records {
		step, err := declared(ctx, h, &records[i])
		if err != nil {
			return nil, err
		} else if step != nil {
			w.Steps = slices.Insert(w.Steps, 0, step)
		}
	}
	if h.Subscription != nil && w.Step(undo.Form) != nil {
		w.Steps = append(w.Steps, h.Subscription) // last, since the form's undo subscribes again
	}
	if w.Step(undo.Form, undo.Document, undo.Create) == nil {
		w.Asked = sentAndWatched(w, records)
	}
	if err := checkCovered(h); err != nil {
		return nil, err
	}
	h.FindTokenSource(ctx)
	share(w, past.Writes)
	w.Time = c.Clock.Now()
	return w, nil
}

// declared returns the step of a record that says how it is undone, and gives the record its request in UTF-8.
func declared(ctx context.Context, h *undo.Held, record *undo.Record) (*undo.Step, error) {
	if !record.HasRule() {
		return nil, nil
	}
	asSent := record.Request
	if record.Request = h.Decoded(ctx, asSent); record.Custom != nil {
		return gorecord.Take(ctx, *record)
	}
	return rule.Take(ctx, h, *record, asSent)
}

// inferred finds the form, the document or the collection that the request writes to.
func inferred(ctx context.Context, h *undo.Held, records []undo.Record) (*undo.Step, error) {
	if reason := hopeless(h.Request, records); reason != "" {
		return nil, &undo.Unreadable{Reason: reason}
	}
	req := h.Request
	ways := []func(context.Context, *undo.Held) (*undo.Step, error){atItsURL, form.Take}
	switch {
	case h.Ruled && req.Verb == http.MethodPost && !h.WasRead(req.URL):
		ways = ways[1:] // an action may run on any verb, so its URL is not read on the off chance
	case req.Body.IsForm():
		slices.Reverse(ways)
	case req.Body.Encoding == payload.JSON && !h.Ruled:
		ways = append(ways, create.Unlisted)
	}
	var first error
	for _, way := range ways {
		step, err := way(ctx, h)
		if unreadable, ok := errors.AsType[*undo.Unreadable](err); !ok || !unreadable.Absent {
			return step, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// hopeless says why no read could be compared with a request.
func hopeless(req *payload.Request, records []undo.Record) string {
	switch {
	case slices.ContainsFunc(records, func(r undo.Record) bool { return r.Request.Operation != nil }):
		return "it calls an operation, such as a GraphQL mutation, which has no URL to read its object from"
	case req.Verb == http.MethodDelete:
		return "a deleted object cannot be brought back from what a read shows of it"
	case req.Verb != http.MethodPost && req.Verb != http.MethodPut && req.Verb != http.MethodPatch:
		return fmt.Sprintf("a %s has no form or document to compare with", req.Verb)
	case req.Body.Encoding == payload.Opaque:
		return "the body is a file or a stream, which cannot be compared with the record"
	case req.Body.Encoding == payload.None:
		return "it sends no fields, so there is nothing to read back"
	case slices.ContainsFunc(records, func(r undo.Record) bool { return r.Custom != nil }):
		return "the record is defined in Go"
	}
	return ""
}

// atItsURL reads the request's own URL, which may be a document, a collection, or an object that is yet to be made.
func atItsURL(ctx context.Context, h *undo.Held) (*undo.Step, error) {
	req := h.Request
	if undo.IsAction(req.URL) && !h.WasRead(req.URL) {
		return nil, &undo.Unreadable{
			Absent: true, Reason: "its URL names an action, not something that can be read back",
		}
	}
	read, answer, err := h.ReadDocument(ctx, h.Write, req.URL, req.Body.Encoding == payload.Text)
	switch {
	case undo.IsUnreadable(err):
		return nil, &undo.Unreadable{Absent: true, Reason: err.Error()}
	case err != nil:
		return nil, err
	case read == nil && answer.Gone() && req.Verb == http.MethodPut && !h.Ruled:
		return create.ByPut(ctx, h)
	case read == nil:
		return nil, &undo.Unreadable{
			Absent: true,
			Reason: fmt.Sprintf("GET %s answers %d and no JSON, so the record cannot be read",
				h.Write.URL, answer.Status),
		}
	}
	isList := create.AddsTo(req, read)
	step, err := document.Take(h, read, answer, isList)
	if err != nil && isList && !h.Ruled {
		return create.InList(ctx, h, answer)
	}
	return step, err
}

// share keeps in memory only what a state has that the last one of its subject lacked.
func share(w *undo.Write, earlier *undo.Earlier) {
	for _, step := range w.Steps {
		if last := earlier.Last(step.Subject(w)); last != nil {
			step.Before = jsondoc.Share(last.Before, step.Before)
		}
	}
}
