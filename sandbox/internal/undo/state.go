package undo

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// ObjectState reads the object that a request acts on, so that a change to it
// can be noticed: its JSON fields as old values or, failing that, the text of
// the page as one nameless value. It returns nil when neither reads the same twice.
func ObjectState(ctx context.Context, c *Client, req *payload.Request) ([]Change, error) {
	w := &Write{URL: withoutFragment(req.URL), Header: OwnHeaders(req.Header)}
	object := req.URL
	if req.Verb == http.MethodPost || payload.IsRead(req.Verb) || IsAction(req.URL) {
		segments := pattern.Segments(req.URL)
		object = mustParse(pattern.Join(pattern.OriginOf(req.URL), segments[:max(0, len(segments)-1)]))
	}
	asJSON := func() (state []Change, err error) {
		doc, _, err := c.readDoc(ctx, w, object, false)
		if doc != nil {
			jsondoc.Leaves("", doc, func(name string, value any) {
				if !field.IsCSRF(name) {
					state = append(state, Change{Field: name, Old: jsondoc.Text(value)})
				}
			})
		}
		return state, err
	}
	asPage := func() ([]Change, error) {
		page := mustParse(req.Page)
		a, err := c.get(ctx, page, w.pageHeader(page))
		if err != nil || !a.ok() {
			return nil, err
		}
		return []Change{{Old: pageText(a)}}, nil
	}
	for _, read := range []func() ([]Change, error){asJSON, asPage} {
		// The first read may use up a one-time message.
		var last []Change
		for range 3 {
			state, err := read()
			if unreadable := new(Unreadable); err != nil && !errors.As(err, &unreadable) {
				return nil, err
			}
			if state == nil {
				break
			}
			if slices.EqualFunc(state, last, func(a, b Change) bool { return a.Old == b.Old }) {
				return state, nil
			}
			last = state
		}
	}
	return nil, nil
}

var clock = regexp.MustCompile(`\d\d?:\d\d(?::\d\d)?|\d+ \w+ ago|\d+ ?ms\b`)

func pageText(a *Answer) string {
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(a.Body))
	if err != nil {
		return ""
	}
	doc.Find("script, style").Remove()
	words := strings.Fields(clock.ReplaceAllString(doc.Text(), ""))
	for _, form := range htmlform.Parse(a.Body, a.URL) {
		for _, c := range form.Controls {
			if c.Type != "hidden" {
				words = append(words, c.Values...)
			}
		}
	}
	return strings.Join(words, " ")
}
