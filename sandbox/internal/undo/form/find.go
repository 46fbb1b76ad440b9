package form

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const maxSources = 8

// query describes a form by what was sent from it.
type query struct {
	action *url.URL
	sent   url.Values
	// must holds hidden values that identify the form's object.
	must map[string]string
}

type found struct {
	*htmlform.Form
	page *undo.Answer
	// direct says that the form's markup names the request's URL.
	direct bool
	rivals []*htmlform.Form
	byKey  map[string]*htmlform.Control
}

// find picks the page's form that the request came from: by its action, then
// by its field names and equal hidden values.
func (q query) find(page *undo.Answer) (*found, error) {
	var best *found
	var rivals []*htmlform.Form
	bestScore, tied := 0, false
	for _, form := range htmlform.Parse(page.Body, page.URL) {
		score, direct := q.score(form, page.URL)
		if score <= 0 {
			continue
		}
		rivals = append(rivals, form)
		if score > bestScore {
			best, bestScore, tied = &found{Form: form, page: page, direct: direct}, score, false
		} else if score == bestScore {
			tied = tied || !q.sameValues(form, best.Form)
		}
	}
	if tied {
		return nil, &undo.Unreadable{
			Reason: fmt.Sprintf("%s has several forms that fit the request equally well", page.URL),
		}
	}
	if best != nil {
		best.rivals = rivals
	}
	return best, nil
}

func (q query) sameValues(a, b *htmlform.Form) bool {
	for name := range q.sent {
		if !guess.IsPlumbing(name) && !slices.Equal(valuesOf(a, name), valuesOf(b, name)) {
			return false
		}
	}
	return true
}

func valuesOf(form *htmlform.Form, name string) []string {
	if c := form.Control(name); c != nil {
		return c.Values
	}
	return nil
}

func (q query) score(form *htmlform.Form, page *url.URL) (score int, direct bool) {
	for name, value := range q.must {
		if !slices.Contains(valuesOf(form, name), value) {
			return 0, false
		}
	}
	known, unknown := 0, 0
	for name, values := range q.sent {
		switch c := form.Control(name); {
		case guess.IsPlumbing(name) || ButtonOf(form, name) != nil:
		case c == nil:
			unknown++
		case c.Type == "hidden" && slices.Equal(c.Values, values):
			known, score = known+1, score+4
		case c.Type == "hidden":
			known++
		default:
			known, score = known+1, score+2
		}
	}
	isAction := func(u *url.URL) bool { return SameTarget(u, q.action) }
	direct = SameTarget(form.Action, q.action) || slices.ContainsFunc(form.Targets, isAction)
	switch {
	case direct && (known > 0 || unknown == 0 && form.Method != http.MethodGet):
		return 1<<20 + score - unknown, true
	case known > 0 && unknown == 0 && sameObject(form, page, q.action):
		return score, false
	}
	return 0, false
}

// SameTarget allows for parameters that only one side has, but not for different values.
func SameTarget(a, b *url.URL) bool {
	if pattern.Path(a) != pattern.Path(b) {
		return false
	}
	other := b.Query()
	for name, values := range a.Query() {
		if other.Has(name) && !guess.IsPlumbing(name) && !slices.Equal(values, other[name]) {
			return false
		}
	}
	return true
}

func urlValues(u *url.URL) []string {
	values := pattern.Segments(u)
	for _, v := range u.Query() {
		values = append(values, v...)
	}
	return values
}

// sameObject reports whether every id in a script's URL is also the form's.
func sameObject(form *htmlform.Form, page, action *url.URL) bool {
	own := append(urlValues(page), urlValues(form.Action)...)
	for _, c := range form.Controls {
		if c.Type == "hidden" {
			own = append(own, c.Values...)
		}
	}
	isForeignID := func(s string) bool { return guess.LooksLikeID(s) && !slices.Contains(own, s) }
	return !slices.ContainsFunc(pattern.Segments(action), isForeignID)
}

// ButtonOf returns the submit button that a field of this name comes from, or nil.
func ButtonOf(form *htmlform.Form, name string) *htmlform.Button {
	for i, b := range form.Buttons {
		if b.Name != "" && (b.Name == name || b.Name+".x" == name || b.Name+".y" == name) {
			return &form.Buttons[i]
		}
	}
	return nil
}

// sources lists where the form may have been served: the page, what the test
// read last (for forms in fragments, or shown again after an error), and the action.
func sources(h *undo.Held) (sources []undo.Source) {
	add := func(s undo.Source) {
		same := func(o undo.Source) bool { return o.URL == s.URL && len(o.Header) == len(s.Header) }
		if s.URL != "" && !slices.ContainsFunc(sources, same) {
			sources = append(sources, s)
		}
	}
	add(undo.Source{URL: h.Write.Page})
	if h.Ruled || !h.Request.Body.IsForm() {
		return sources
	}
	for _, s := range h.Recent {
		accept := s.Header.Get("Accept")
		if len(sources) < maxSources && !strings.Contains(accept, "json") && !strings.Contains(accept, "event-stream") {
			add(s)
		}
	}
	if !undo.IsAction(h.Request.URL) {
		add(undo.Source{URL: h.Write.URL})
	}
	return sources
}

// read returns the form from a source, or nil if it has none.
func (q query) read(ctx context.Context, c *undo.Client, w *undo.Write, s undo.Source) (*found, error) {
	u := undo.ParseURL(s.URL)
	header := w.PageHeader(u)
	maps.Copy(header, s.Header)
	page, err := c.Get(ctx, u, header)
	if undo.IsUnreadable(err) || err == nil && !page.OK() {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if page.URL.String() != u.String() {
		// The object was renamed: the action has moved as the page has.
		moved := query{undo.Moved(q.action, u, page.URL), q.sent, q.must}
		if form, err := moved.find(page); form != nil && form.direct {
			return form, err
		}
	}
	return q.find(page)
}
