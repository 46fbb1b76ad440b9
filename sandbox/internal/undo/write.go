// Package undo reads what a write is about to change, and later puts it back.
//
// Snapshot turns a held request into a Write, which is journaled before the
// request is released. Rollback undoes a list of Writes, whether they come from
// memory or from the journal of a process that died.
package undo

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Write is one request and all that is needed to undo it.
type Write struct {
	// N numbers a test's writes from 1.
	N       int       `json:"n"`
	Time    time.Time `json:"time"`
	Records []string  `json:"records"`
	// Lock is the key of the object's lock.
	Lock string `json:"lock,omitempty"`
	// Owner is the number of the write that created this one's object, if the test did.
	Owner int `json:"owner,omitempty"`
	// Aliases are names that the write may have given the account itself.
	Aliases []string `json:"aliases,omitempty"`

	Method string      `json:"method"`
	Verb   string      `json:"verb"`
	URL    string      `json:"url"`
	Page   string      `json:"page,omitempty"`
	Header http.Header `json:"header,omitempty"`
	CSRF   tokenSource `json:"csrf,omitzero"`

	Rules  []*ruleStep   `json:"rules,omitempty"`
	Custom []*customStep `json:"custom,omitempty"`
	Form   *formStep     `json:"form,omitempty"`
	Doc    *docStep      `json:"doc,omitempty"`
	Create *createStep   `json:"create,omitempty"`
	// Blind says why reading the form or the document does not show all that the write does.
	Blind string `json:"blind,omitempty"`

	// Unread has the fields of a form that the write sets and no read shows.
	Unread []Change `json:"-"`
	// Result is nil until the application has answered.
	Result *Result `json:"-"`
	// Finished is set once the rollback has done all it can.
	Finished *Finished `json:"-"`

	changes []Change
	served  []string // the names in the record as it was read
	values  []string // and its values
	page    []byte   // the form's page
	gaps    int      // its uploads and, as one, its new rows: each needs a watch that sees it
}

// step is one way of undoing (part of) a write.
type step interface {
	// undo returns an error only for a reason that may pass.
	undo(ctx context.Context, r *attempt) error
	changes() []Change
}

// steps has the rules first, since they may repeat what the form or document then puts right.
func (w *Write) steps() []step {
	var steps []step
	for _, s := range slices.Backward(w.Rules) {
		steps = append(steps, s)
	}
	for _, s := range w.Custom {
		steps = append(steps, s)
	}
	switch {
	case w.Form != nil:
		steps = append(steps, w.Form)
	case w.Doc != nil:
		steps = append(steps, w.Doc)
	case w.Create != nil:
		steps = append(steps, w.Create)
	}
	return steps
}

// Change is a field that a write changes.
type Change struct {
	Field    string
	Old, New string
	// Values is New, value by value.
	Values []string
	// Row tells the objects of a form with several rows apart.
	Row string
	// Wrapper is the key that a JSON body has the resource under.
	Wrapper string
}

// In reports whether any of listed means the changed field, with its wrapper or without.
func (c Change) In(listed ...string) bool {
	return field.In(listed, c.Field) || c.Wrapper != "" && field.In(listed, c.Wrapper+"."+c.Field)
}

// ValuesOf returns what the change sets the listed field to, which may lie inside an added object.
func (c Change) ValuesOf(listed string) []string {
	if c.In(listed) {
		if len(c.Values) == 0 {
			return []string{""}
		}
		return c.Values
	}
	var values []string
	if doc, err := jsondoc.Parse([]byte(c.New)); err == nil && !jsondoc.IsScalar(doc) {
		jsondoc.Leaves(c.Field, doc, func(name string, value any) {
			if field.Is(listed, name) {
				values = append(values, jsondoc.Text(value))
			}
		})
	}
	return values
}

// Changes lists what the write changes.
func (w *Write) Changes() []Change {
	if w.changes == nil {
		for _, s := range w.steps() {
			w.changes = append(w.changes, s.changes()...)
		}
	}
	return w.changes
}

// Lacks reports whether the record is a form that has no such field.
func (w *Write) Lacks(listed string) bool {
	return w.served != nil && !slices.ContainsFunc(w.served, func(name string) bool { return field.Is(listed, name) || field.Is(name, listed) })
}

// Holds reports whether the record, as it was read, has this value in any field.
func (w *Write) Holds(value string) bool {
	return slices.Contains(w.values, value) || slices.ContainsFunc(w.Changes(), func(c Change) bool { return c.Old == value })
}

// Creates reports whether the write makes an object that the rollback deletes.
func (w *Write) Creates() bool {
	return w.Create != nil || slices.ContainsFunc(w.Rules, (*ruleStep).deletes)
}

// Plan says in a few words how the write is undone.
func (w *Write) Plan() string {
	switch {
	case len(w.Custom) > 0:
		return "the record's Go function restores it"
	case len(w.Rules) > 0:
		return "the record's rule undoes it"
	case w.Create != nil:
		return "the new object is deleted"
	case w.Form != nil:
		return "the form is read again and submitted with the old values"
	}
	return "the resource is read again and sent with the old values"
}

func (w *Write) url() *url.URL { return mustParse(w.URL) }

// mustParse is for URLs that were parsed before they were stored.
func mustParse(text string) *url.URL {
	if u, err := url.Parse(text); err == nil {
		return u
	}
	return &url.URL{}
}

// readHeader returns the held request's headers for a read of u.
func (w *Write) readHeader(u *url.URL) http.Header {
	h := http.Header{}
	if pattern.OriginOf(u) != pattern.OriginOf(w.url()) {
		return h
	}
	for name, values := range w.Header {
		if !strings.Contains(name, "Method") && !strings.HasPrefix(name, "Hx-") && (!field.IsCSRF(name) || values[0] != field.Masked) {
			h[name] = values
		}
	}
	return h
}

// Finished is the end of a write's rollback.
type Finished struct {
	Leftovers []Leftover `json:"leftovers,omitempty"`
}

// Leftover is a value that is not known to be back.
type Leftover struct {
	Field    string `json:"field,omitempty"`
	Old      string `json:"old"`
	Now      string `json:"now"`
	Reason   string `json:"reason"`
	Conflict bool   `json:"conflict,omitempty"`
}

// Unreadable says why a write cannot be undone, so must not be sent.
type Unreadable struct {
	Reason string
	// Shape says that the record is not as the policy declares it.
	Shape bool
	// Absent says that there was no form or document at all.
	Absent bool
}

func (e *Unreadable) Error() string { return e.Reason }

// isData reports whether a field of a request is more than a token or a verb.
func isData(f payload.Field) bool {
	return !field.IsCSRF(f.Name) && f.Name != "_method" && f.Name != "utf8"
}

// SentChanges describes a request by what it sends, where there is nothing to compare it with.
func SentChanges(req *payload.Request) []Change {
	var changes []Change
	at := map[string]int{}
	for _, f := range req.Fields() {
		if !isData(f) {
			continue
		}
		if _, ok := at[f.Name]; !ok {
			at[f.Name], changes = len(changes), append(changes, Change{Field: f.Name})
		}
		changes[at[f.Name]].Values = append(changes[at[f.Name]].Values, f.Value)
	}
	for i := range changes {
		changes[i].New = list(changes[i].Values)
	}
	return changes
}

func list(values []string) string { return strings.Join(values, ", ") }
