// Package subscription ends the subscription to an object that saving its form gives the editor.
package subscription

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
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

const (
	field         = "subscribed"
	maxLabelWords = 4
)

// Undoer's state says whether a page offers to end the account's subscription, or to begin one.
type Undoer struct {
	Page string `json:"page"`
}

// Take returns the step for a form, or nil if neither its page nor its object's has one such control.
func Take(ctx context.Context, h *undo.Held, page *undo.Answer) *undo.Step {
	found, ok := find(page)
	object := h.Write.Target()
	if !ok && pattern.Path(object) != pattern.Path(page.URL) && !undo.IsAction(object) &&
		(h.WasRead(object) || h.Request.Verb != http.MethodPost) {
		var err error
		if page, err = h.Get(ctx, object, h.Write.PageHeader(object)); err == nil {
			found, ok = find(page)
		}
	}
	if !ok {
		return nil
	}
	return &undo.Step{Undoer: &Undoer{Page: page.URL.String()}, Before: jsondoc.Object{field: found.ends}}
}

// control is a link or a button.
type control struct {
	*goquery.Selection
	ends bool
}

// find returns the control that a page has for its own object. A list has one for each row, which is none.
func find(page *undo.Answer) (found control, ok bool) {
	lower := bytes.ToLower(page.Body)
	mentions := func(word string) bool { return bytes.Contains(lower, []byte(word)) }
	if !page.OK() || !page.IsPage() || !slices.ContainsFunc(strings.Fields(string(guess.Subscribing)), mentions) {
		return found, false
	}
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(page.Body))
	if err != nil {
		return found, false
	}
	for _, e := range doc.Find("a[href], button, input[type=submit]").EachIter() {
		words := guess.Split(e.Text())
		if e.Is("input") {
			words = guess.Split(e.AttrOr("value", ""))
		}
		if len(words) == 0 || len(words) > maxLabelWords {
			continue
		}
		ends := guess.Unsubscribing.Has(words[0]) && (words[0] != "stop" || len(words) > 1 && words[1] == "watching")
		link, err := page.URL.Parse(e.AttrOr("href", ""))
		if err != nil || link.Host != "" && link.Host != page.URL.Host {
			continue
		}
		leadsAway := e.Is("a") && !strings.Contains(strings.ToLower(e.AttrOr("href", "")), strings.TrimPrefix(words[0], "un"))
		if !ends && (!guess.Subscribing.Has(words[0]) || leadsAway) {
			continue
		}
		if ok && (found.ends != ends || found.AttrOr("href", "") != e.AttrOr("href", "") || !e.Is("a")) {
			return found, false
		}
		found, ok = control{e, ends}, true
	}
	return found, ok
}

// Kind is undo.Subscription.
func (*Undoer) Kind() undo.Kind { return undo.Subscription }

// Subject names the page.
func (u *Undoer) Subject(*undo.Write) string { return "the account's subscription at " + u.Page }

// Changes is empty: the write asks for none.
func (*Undoer) Changes() []payload.Change { return nil }

// Unseen is empty too.
func (*Undoer) Unseen(context.Context, *undo.Job, undo.Reading) []undo.Unseen { return nil }

// Read finds the control again, under the object's new name if the old one is gone.
func (u *Undoer) Read(ctx context.Context, j *undo.Job) (undo.Reading, error) {
	address := undo.ParseURL(u.Page)
	for _, at := range []*url.URL{address, j.Write.Renamed(address)} {
		page, err := j.Get(ctx, at, j.Write.PageHeader(at))
		if err != nil {
			return undo.Reading{}, err
		}
		if found, ok := find(page); ok {
			return undo.Reading{State: jsondoc.Object{field: found.ends}, Answer: page, Detail: found}, nil
		}
	}
	return undo.Reading{}, &undo.Unreadable{Reason: u.Page + " no longer shows whether the account is subscribed"}
}

// Relate takes any change for the write's, since the test has the account to itself.
func (*Undoer) Relate(_ *undo.Job, _ any, differences []jsondoc.Change) []undo.Relation {
	return slices.Repeat([]undo.Relation{undo.Own}, len(differences))
}

// Describe says what happened.
func (u *Undoer) Describe(_ *undo.Job, _ any, d jsondoc.Change) undo.Leftover {
	left := undo.ByPath(d)
	left.Reason = "saving the form changed what " + u.Page + " shows, and it did not come back"
	return left
}

// Plan uses the control, if its markup says what it sends.
func (u *Undoer) Plan(ctx context.Context, j *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	if len(a.Back) == 0 || len(a.Earlier) > 0 {
		return nil, nil
	}
	q, ok := a.Now.Detail.(control).request(a.Now.Answer)
	if !ok {
		return nil, &undo.Unreadable{Reason: "saving the form changed the account's subscription at " + u.Page +
			", whose control only a script can use; give the record a watch and an undo for it"}
	}
	q.Header, q.Page = j.Write.PageHeader(q.URL), a.Now.Answer
	return j.Sending(ctx, q, a.Back)
}

// request returns what a click sends: a form that has nothing but the button, or a link that names its verb.
func (c control) request(page *undo.Answer) (q undo.Request, ok bool) {
	q = undo.Request{Method: http.MethodPost, Body: payload.Body{Encoding: payload.Form}}
	add := func(name, value string) {
		if name != "" {
			q.Body.Fields = append(q.Body.Fields, payload.Field{Name: name, Value: value})
		}
	}
	if verb := c.AttrOr("data-method", c.AttrOr("data-turbo-method", "")); verb != "" && c.Is("a") {
		root := c.Closest("html")
		add("_method", verb)
		add(root.Find("meta[name=csrf-param]").AttrOr("content", ""), root.Find("meta[name=csrf-token]").AttrOr("content", ""))
		address, err := page.URL.Parse(c.AttrOr("href", ""))
		q.URL = address
		return q, err == nil
	}
	markup, _ := goquery.OuterHtml(c.Closest("form"))
	forms := htmlform.Parse([]byte(markup), page.URL)
	if c.Is("a") || len(forms) != 1 || forms[0].Method != http.MethodPost {
		return q, false
	}
	for control, value := range forms[0].Entries(func(c *htmlform.Control) []string { return c.Values }) {
		if add(control.Name, value); control.Type != "hidden" {
			return q, false
		}
	}
	add(c.AttrOr("name", ""), c.AttrOr("value", ""))
	q.URL = forms[0].Action
	return q, true
}
