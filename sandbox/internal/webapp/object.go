package webapp

import (
	"bytes"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// ObjectState reads the object that a request acts on, so that a change to it
// can be noticed: its JSON fields as old values or, failing that, the text of
// the page as one nameless value. It returns nil when neither reads the same twice.
func ObjectState(ctx context.Context, c *undo.Client, req *payload.Request) ([]payload.Change, error) {
	w := &undo.Write{URL: undo.WithoutFragment(req.URL), Header: undo.OwnHeaders(req.Header)}
	object := req.URL
	if req.Verb == http.MethodPost || payload.IsRead(req.Verb) || undo.IsAction(req.URL) {
		segments := pattern.Segments(req.URL)
		object = undo.ParseURL(pattern.Join(pattern.OriginOf(req.URL), segments[:max(0, len(segments)-1)]))
	}
	asJSON := func() (state []payload.Change, err error) {
		doc, _, err := c.ReadDocument(ctx, w, object, false)
		if doc != nil {
			jsondoc.Leaves("", doc, func(name string, value any) {
				if !guess.IsCSRF(name) {
					state = append(state, payload.Change{Field: name, Old: jsondoc.Text(value)})
				}
			})
		}
		return state, err
	}
	asPage := func() ([]payload.Change, error) {
		page := undo.ParseURL(req.Page)
		a, err := c.Get(ctx, page, w.PageHeader(page))
		if err != nil || !a.OK() {
			return nil, err
		}
		return []payload.Change{{Old: pageText(a)}}, nil
	}
	for _, read := range []func() ([]payload.Change, error){asJSON, asPage} {
		// The first read may use up a one-time message.
		var last []payload.Change
		for range 3 {
			state, err := read()
			if err != nil && !undo.IsUnreadable(err) {
				return nil, err
			}
			if state == nil {
				break
			}
			if slices.EqualFunc(state, last, func(a, b payload.Change) bool { return a.Old == b.Old }) {
				return state, nil
			}
			last = state
		}
	}
	return nil, nil
}

var timeOfDay = regexp.MustCompile(`\d\d?:\d\d(?::\d\d)?|\d+ \w+ ago|\d+ ?ms\b`)

func pageText(a *undo.Answer) string {
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(a.Body))
	if err != nil {
		return ""
	}
	doc.Find("script, style").Remove()
	words := strings.Fields(timeOfDay.ReplaceAllString(doc.Text(), ""))
	for _, form := range htmlform.Parse(a.Body, a.URL) {
		for _, c := range form.Controls {
			if c.Type != "hidden" {
				words = append(words, c.Values...)
			}
		}
	}
	return strings.Join(words, " ")
}
