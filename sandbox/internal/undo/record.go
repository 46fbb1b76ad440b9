package undo

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Record is a record of the policy that matched a request.
type Record struct {
	Name string
	// Request is the request or, for GraphQL, the mutation that matched.
	Request *payload.Request
	Vars    map[string]string
	Fields  []string
	Ignore  []string
	Watch   map[string]record.Probe
	Undo    *record.Rule
	CSRF    *record.Probe
	Custom  *record.Custom
}

// HasRule reports whether the record says itself how it is undone.
func (r Record) HasRule() bool { return len(r.Watch) > 0 || r.Undo != nil || r.Custom != nil }

// Source is something that the test read, and that may have held the form.
type Source struct {
	URL    string      `json:"url"`
	Header http.Header `json:"header,omitempty"`
}

// Held is a request that is held back while its snapshot is taken.
type Held struct {
	*Client
	Write   *Write
	Request *payload.Request
	// Recent lists what the test has read, newest first.
	Recent []Source
	// Earlier has the test's writes so far.
	Earlier *Earlier
	// Fields has the fields that the request's records name.
	Fields []string
	// Ruled says that a rule covers what cannot be read.
	Ruled bool
	// FormPage is the page that has the request's form, once that is found. FormInUTF8 says that the form asks for
	// UTF-8.
	FormPage   *Answer
	FormInUTF8 bool
	// Subscription is the step for the account's subscription to the form's object, if a page shows that.
	Subscription *Step
}

// Decoded returns a request in UTF-8. A browser submits a form in the charset
// of its page, which it takes to be Windows-1252 where none is declared.
func (h *Held) Decoded(ctx context.Context, req *payload.Request) *payload.Request {
	valid := req.Body.IsUTF8()
	if !req.Body.IsForm() || valid && (!req.Navigates || h.FormInUTF8) {
		return req
	}
	if h.FormPage == nil {
		u := ParseURL(h.Write.Page)
		page, _ := h.Get(ctx, u, h.Write.PageHeader(u)) // without the page, its charset is the default
		h.FormPage = cmp.Or(page, &Answer{})
	}
	if h.FormPage.Charset == "" && !valid {
		return req.Decoded("windows-1252")
	}
	return req.Decoded(h.FormPage.Charset)
}

// WasRead reports whether the test has read u's path.
func (h *Held) WasRead(u *url.URL) bool {
	return slices.ContainsFunc(h.Recent, func(s Source) bool {
		return pattern.Path(ParseURL(s.URL)) == pattern.Path(u)
	})
}

// Earlier is a test's writes so far. A nil one has none.
type Earlier struct {
	last map[string]*Step
	all  []*Write
}

// Add adds the newest write.
func (e *Earlier) Add(w *Write) {
	if e.all = append(e.all, w); e.last == nil {
		e.last = map[string]*Step{}
	}
	for _, s := range slices.Backward(w.Steps) {
		e.last[s.Subject(w)] = s
	}
}

// All returns the writes, oldest first.
func (e *Earlier) All() []*Write {
	if e == nil {
		return nil
	}
	return e.all
}

// Last returns the newest step that has the subject, or nil.
func (e *Earlier) Last(subject string) *Step {
	if e == nil {
		return nil
	}
	return e.last[subject]
}
