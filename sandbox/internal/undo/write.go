package undo

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
)

// Write is one request and all that is needed to undo it.
type Write struct {
	// N numbers a test's writes from 1.
	N       int       `json:"n"`
	Time    time.Time `json:"time"`
	Records []string  `json:"records"`
	// Lock is the object whose lock the write holds.
	Lock payload.ObjectID `json:"lock,omitzero"`
	// Owner is the number of the write that created this one's object, if the test did.
	Owner int `json:"owner,omitempty"`
	// Aliases are names that the write may have given the account itself.
	Aliases []string `json:"aliases,omitempty"`

	Method string      `json:"method"`
	Verb   string      `json:"verb"`
	URL    string      `json:"url"`
	Page   string      `json:"page,omitempty"`
	Header http.Header `json:"header,omitempty"`
	CSRF   TokenSource `json:"csrf,omitzero"`
	// Ignore has the fields that the policy declares to be no data.
	Ignore []string `json:"ignore,omitempty"`
	// Typed names the fields that came from a password input, and are secret whatever they are called.
	Typed []string `json:"typed,omitempty"`

	// Ignored has what the write sent for those.
	Ignored []payload.Change `json:"ignored,omitempty"`

	// Blind says why reading the form or the document does not show all that the write does.
	Blind string `json:"blind,omitempty"`
	// Unread has the fields of a form that the write sets and no read shows.
	Unread []payload.Change `json:"unread,omitempty"`
	// Gaps counts its uploads and, as one, its new rows. Each needs a watch that sees it.
	Gaps int `json:"gaps,omitempty"`

	// Steps has the declared steps first, since their undos may repeat what the last one then puts right.
	Steps []*Step `json:"-"`
	// Asked has what the write changes, where only its request says so.
	Asked []payload.Change `json:"-"`
	// Outline is of the form's page.
	Outline *Outline `json:"-"`
	// Result is nil until the application has answered.
	Result *Result `json:"-"`
	// Undoing says that a rollback has seen the write take effect, and may have sent an undo.
	Undoing bool `json:"-"`
	// Undos are those that this process has sent.
	Undos []Exchange `json:"-"`
	// Finished is set once a rollback has judged the write.
	Finished *Finished `json:"-"`
}

// Changes lists what the write changes.
func (w *Write) Changes() []payload.Change {
	if w.Asked != nil {
		return w.Asked
	}
	var changes []payload.Change
	for _, s := range w.Steps {
		changes = append(changes, s.Changes()...)
	}
	return changes
}

// Step returns the write's first step of one of these kinds, or nil.
func (w *Write) Step(kinds ...Kind) *Step {
	if i := slices.IndexFunc(w.Steps, func(s *Step) bool { return slices.Contains(kinds, s.Kind()) }); i >= 0 {
		return w.Steps[i]
	}
	return nil
}

// Lacks reports whether the record is a form that has no such field.
func (w *Write) Lacks(listed string) bool {
	return w.Outline != nil && w.Step(Form) != nil && !slices.ContainsFunc(w.Outline.Fields, func(name string) bool {
		return guess.FieldIs(listed, name) || guess.FieldIs(name, listed)
	})
}

// Holds reports whether the record, as it was read, has this value in a field of its own.
func (w *Write) Holds(value string) bool {
	if s := w.Step(Form, Document); s != nil {
		fields, _ := s.Before.(jsondoc.Object)
		for _, held := range fields {
			if held == value {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.Changes(), func(c payload.Change) bool { return c.Old == value })
}

// Creates reports whether the step's write makes an object that its undo removes.
func (s *Step) Creates() bool {
	creator, ok := s.Undoer.(Creator)
	return ok && creator.Creates()
}

// Creates reports whether the write makes an object that the rollback removes.
func (w *Write) Creates() bool { return slices.ContainsFunc(w.Steps, (*Step).Creates) }

// Created returns the places of the objects that the write is known to have made. For a rule, it reads the watch.
func (w *Write) Created(ctx context.Context, c *Client) (places []string) {
	for _, s := range w.Steps {
		if s.Creates() && w.Accepted() {
			places = append(places, s.Undoer.(Creator).Created(ctx, &Job{Client: c, Write: w, Step: s}))
		}
	}
	return slices.DeleteFunc(places, func(place string) bool { return place == "" })
}

// FoundByValue reports whether a rule finds the write's new object by a value that an edit could change.
func (w *Write) FoundByValue() bool {
	return slices.ContainsFunc(w.Steps, func(s *Step) bool {
		rule, ok := s.Undoer.(interface{ FindsByValue() bool })
		return ok && rule.FindsByValue()
	})
}

// Plan says in a few words how the write is undone.
func (w *Write) Plan() string {
	switch {
	case w.Step(InGo) != nil:
		return "the record's Go function restores it"
	case w.Step(ByRule) != nil:
		return "the record's rule undoes it"
	case w.Step(Create) != nil:
		return "the new object is deleted"
	case w.Step(Form) != nil:
		return "the form is read again and submitted with the old values"
	}
	return "the resource is read again and sent with the old values"
}

// Target returns the write's URL.
func (w *Write) Target() *url.URL { return ParseURL(w.URL) }

// PageOrURL returns the page that sent the write or, where that is not known, the write's URL.
func (w *Write) PageOrURL() string {
	if w.Page != "" {
		return w.Page
	}
	return w.URL
}

// ReadHeader returns the held request's headers for a read of u.
func (w *Write) ReadHeader(u *url.URL) http.Header {
	h := http.Header{}
	if pattern.OriginOf(u) != pattern.OriginOf(w.Target()) {
		return h
	}
	for name, values := range w.Header {
		staleToken := guess.IsCSRF(name) && values[0] == secret.Masked
		routes := strings.Contains(name, "Method") ||
			strings.HasPrefix(name, "Hx-") || strings.HasPrefix(name, "Next-") || name == "Rsc"
		if !routes && !staleToken {
			h[name] = values
		}
	}
	return h
}

// PageHeader returns the headers for reading a page.
func (w *Write) PageHeader(u *url.URL) http.Header {
	h := credentials(w.ReadHeader(u))
	h.Set("Accept", acceptHTML)
	return h
}

// Values yields the write's old values under every name that they may be shown by, for a masker to learn from.
func (w *Write) Values(yield func(name, value string) bool) {
	more := true
	add := func(name, value string) { more = more && yield(name, value) }
	for _, s := range w.Steps {
		jsondoc.Leaves("", s.Before, func(name string, value any) { add(name, jsondoc.Text(value)) })
	}
	for _, c := range w.Changes() {
		add(c.Field, c.Old)
	}
	if w.Finished != nil {
		for _, l := range w.Finished.Leftovers {
			add(l.Field, l.Old)
		}
		for _, e := range w.Finished.Excuses {
			add(e.Field, e.Old)
		}
	}
}
