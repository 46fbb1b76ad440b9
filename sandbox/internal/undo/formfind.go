package undo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/pattern"
)

const maxSources = 8

// formQuery describes a form by what was sent from it.
type formQuery struct {
	action *url.URL
	sent   url.Values
	// must holds hidden values that identify the form's object.
	must map[string]string
}

type foundForm struct {
	*htmlform.Form
	page *Answer
	// direct says that the form's markup names the request's URL.
	direct bool
	rivals []*htmlform.Form
}

// find picks the page's form that the request came from: by its action, then
// by its field names and equal hidden values.
func (q formQuery) find(page *Answer) (*foundForm, error) {
	var best *foundForm
	var rivals []*htmlform.Form
	bestScore, tied := 0, false
	for _, form := range htmlform.Parse(page.Body, page.URL) {
		score, direct := q.score(form, page.URL)
		if score <= 0 {
			continue
		}
		rivals = append(rivals, form)
		if score > bestScore {
			best, bestScore, tied = &foundForm{Form: form, page: page, direct: direct}, score, false
		} else if score == bestScore {
			tied = tied || !q.sameValues(form, best.Form)
		}
	}
	if tied {
		return nil, &Unreadable{Reason: fmt.Sprintf("%s has several forms that fit the request equally well", page.URL)}
	}
	if best != nil {
		best.rivals = rivals
	}
	return best, nil
}

func (q formQuery) sameValues(a, b *htmlform.Form) bool {
	for name := range q.sent {
		if !field.IsPlumbing(name) && !slices.Equal(valuesOf(a, name), valuesOf(b, name)) {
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

func (q formQuery) score(form *htmlform.Form, page *url.URL) (score int, direct bool) {
	for name, value := range q.must {
		if !slices.Contains(valuesOf(form, name), value) {
			return 0, false
		}
	}
	known, unknown := 0, 0
	for name, values := range q.sent {
		switch c := form.Control(name); {
		case field.IsPlumbing(name) || buttonOf(form, name) != nil:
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
	direct = sameTarget(form.Action, q.action) || slices.ContainsFunc(form.Targets, func(u *url.URL) bool { return sameTarget(u, q.action) })
	switch {
	case direct && (known > 0 || unknown == 0 && form.Method != http.MethodGet):
		return 1<<20 + score - unknown, true
	case known > 0 && unknown == 0 && sameObject(form, page, q.action):
		return score, false
	}
	return 0, false
}

// sameTarget allows for parameters that only one side has, but not for different values.
func sameTarget(a, b *url.URL) bool {
	if pattern.Path(a) != pattern.Path(b) {
		return false
	}
	other := b.Query()
	for name, values := range a.Query() {
		if other.Has(name) && !field.IsPlumbing(name) && !slices.Equal(values, other[name]) {
			return false
		}
	}
	return true
}

var idLike = regexp.MustCompile(`^(?:\d+|[0-9a-fA-F-]{16,})$`)

// LooksLikeID reports whether a path segment is a number, a UUID or a hash.
func LooksLikeID(segment string) bool { return idLike.MatchString(segment) }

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
	return !slices.ContainsFunc(pattern.Segments(action), func(s string) bool { return LooksLikeID(s) && !slices.Contains(own, s) })
}

func buttonOf(form *htmlform.Form, name string) *htmlform.Button {
	for i, b := range form.Buttons {
		if b.Name != "" && (b.Name == name || b.Name+".x" == name || b.Name+".y" == name) {
			return &form.Buttons[i]
		}
	}
	return nil
}

// sources lists where the form may have been served: the page, what the test
// read last (for forms in fragments, or shown again after an error), and the action.
func (p *planner) sources() []Source {
	var sources []Source
	add := func(s Source) {
		if s.URL != "" && !slices.ContainsFunc(sources, func(o Source) bool { return o.URL == s.URL && len(o.Header) == len(s.Header) }) {
			sources = append(sources, s)
		}
	}
	add(Source{URL: p.w.Page})
	if p.ruled {
		return sources
	}
	for _, s := range p.recent {
		if len(sources) < maxSources && !strings.Contains(s.Header.Get("Accept"), "json") && !strings.Contains(s.Header.Get("Accept"), "event-stream") && p.req.Body.IsForm() {
			add(s)
		}
	}
	if p.req.Body.IsForm() && !IsAction(p.req.URL) {
		add(Source{URL: p.w.URL})
	}
	return sources
}

func (c *Client) readForm(ctx context.Context, w *Write, s Source, q formQuery) (*foundForm, error) {
	u := mustParse(s.URL)
	header := w.pageHeader(u)
	for name, values := range s.Header {
		header[name] = values
	}
	page, err := c.get(ctx, u, header)
	if unreadable := new(Unreadable); errors.As(err, &unreadable) || err == nil && !page.ok() {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if page.URL != u {
		// The object was renamed: the action has moved as the page has.
		if found, err := (formQuery{moved(q.action, u, page.URL), q.sent, q.must}).find(page); found != nil && found.direct {
			return found, err
		}
	}
	return q.find(page)
}
