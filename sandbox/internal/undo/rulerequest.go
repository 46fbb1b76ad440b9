package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/htmlform"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

func (s *ruleStep) target(c *Client, vars probe.Vars) (*url.URL, error) {
	template := s.Rule.URL
	// "{location}/delete" must not get a query or a second slash in its middle.
	if name, rest, ok := strings.Cut(strings.TrimPrefix(template, "{"), "}/"); ok && template[0] == '{' && vars[name] != nil {
		start, _, _ := strings.Cut(jsondoc.Text(vars[name]), "?")
		vars = probe.Vars(jsondoc.Clone(jsondoc.Object(vars)).(jsondoc.Object))
		vars[name], template = strings.TrimRight(start, "/"), "{"+name+"}/"+rest
	}
	filled, err := vars.URL(template)
	if err != nil {
		return nil, &Unreadable{Reason: "the undo cannot be made: " + err.Error()}
	}
	u, err := c.App.Resolve(filled)
	if err != nil {
		return nil, &Unreadable{Reason: "the undo cannot be made: " + err.Error()}
	}
	return u, nil
}

// request builds the undo: the rule's, or the held request with the old values.
func (s *ruleStep) request(ctx context.Context, r *attempt, readings []reading) (request, error) {
	vars := s.vars(r.w, readings)
	set := jsondoc.Object{}
	if s.Rule == nil {
		for _, w := range s.Watches {
			if w.Field != "" {
				set[w.Field] = vars["old."+w.Name]
			}
		}
		return s.replay(r.w, r.w.url(), set)
	}
	for key, template := range s.Rule.Set {
		name, err := vars.Text(key)
		if err == nil {
			set[name], err = vars.Value(template)
		}
		if err != nil {
			return request{}, &Unreadable{Reason: "the undo cannot be made: " + err.Error()}
		}
	}
	u, err := s.target(r.Client, vars)
	switch {
	case err != nil:
		return request{}, err
	case s.Rule.Verb == "":
		return s.submit(ctx, r, u, set)
	case s.Rule.Verb == r.w.Verb && pattern.Path(u) == pattern.Path(r.w.url()) && set["query"] == nil:
		return s.replay(r.w, u, set)
	}

	q := request{method: s.Rule.Verb, url: u, header: http.Header{}, body: payload.Body{Encoding: payload.Form, Charset: s.Body.Charset}}
	if pattern.OriginOf(u) == pattern.OriginOf(r.w.url()) {
		q.header = r.w.Header.Clone()
		for name := range q.header {
			if strings.Contains(name, "Method") {
				delete(q.header, name)
			}
		}
	}
	speaksJSON := strings.Contains(r.w.Header.Get("Accept"), "json") || slices.ContainsFunc(s.Watches, func(w *watch) bool { return w.Probe.JSON != "" })
	if s.Body.Encoding == payload.JSON || !s.Body.IsForm() && speaksJSON {
		q.body = payload.Body{Encoding: payload.JSON, Type: cmp.Or(s.Body.Type, "application/json"), Doc: jsondoc.Object{}}
	}
	for _, f := range s.Body.Flat() {
		if _, given := set[f.Name]; field.IsCSRF(f.Name) && !given {
			set[f.Name] = f.Value
		}
	}
	switch {
	case payload.IsRead(q.method):
		query := u.Query()
		for name, value := range set {
			query[name] = texts(value)
		}
		u.RawQuery, q.body = query.Encode(), payload.Body{}
	case len(set) == 0 && q.method == http.MethodDelete:
		q.body = payload.Body{}
	case q.body.IsForm() && q.method != http.MethodPost && len(set) > 0 && r.w.Method != r.w.Verb:
		set["_method"], q.method = q.method, http.MethodPost
		fallthrough
	default:
		for _, name := range jsondoc.Keys(set) {
			setField(&q.body, name, set[name])
		}
	}
	return q, nil
}

// send falls back on _method for a delete: many servers read no form, so no token, from the body of a DELETE.
func (s *ruleStep) send(ctx context.Context, r *attempt, q request) (*Answer, error) {
	answer, err := r.sendUndo(ctx, q)
	if answer == nil || answer.Status/100 != 4 || errors.Is(err, ErrLoggedOut) || q.method != http.MethodDelete || !s.deletes() || !s.Body.IsForm() {
		return answer, err
	}
	q.method, q.body.Encoding = http.MethodPost, payload.Form
	setField(&q.body, "_method", http.MethodDelete)
	return r.sendUndo(ctx, q)
}

// replay returns the held request with some fields set.
func (s *ruleStep) replay(w *Write, u *url.URL, set jsondoc.Object) (request, error) {
	held := &payload.Request{Body: s.Body}
	q := w.asHeld(u, s.Body)
	q.body.Fields, q.body.Doc = slices.Clone(s.Body.Fields), jsondoc.Clone(s.Body.Doc)
	if !q.body.IsForm() && q.body.Encoding != payload.JSON {
		q.body = payload.Body{}
	}
	for _, name := range jsondoc.Keys(set) {
		if query := u.Query(); query.Has(name) || payload.IsRead(q.method) {
			query[name] = texts(set[name])
			u.RawQuery = query.Encode()
			if len(held.Exact(name)) == 0 {
				continue
			}
		}
		if q.body.Encoding == payload.None {
			q.body.Encoding = payload.Form
		}
		full := name
		if names := held.Resolve(name); len(names) == 1 {
			full = names[0]
		}
		setField(&q.body, full, set[name])
	}
	if slices.ContainsFunc(q.body.Flat(), func(f payload.Field) bool { return f.Value == field.Masked && !field.IsCSRF(f.Name) }) {
		return q, &Unreadable{Reason: reasonSecret}
	}
	return q, nil
}

// setField sets a form field, or the JSON value with a dotted name.
func setField(body *payload.Body, name string, value any) {
	if !body.IsForm() {
		body.Doc = setPath(body.Doc, name, value)
		return
	}
	body.Fields = slices.DeleteFunc(body.Fields, func(f payload.Field) bool { return f.Name == name })
	for _, text := range texts(value) {
		body.Fields = append(body.Fields, payload.Field{Name: name, Value: text})
	}
}

func setPath(doc any, name string, value any) any {
	key, rest, nested := strings.Cut(name, ".")
	if items, ok := doc.([]any); ok && nested {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			items[i] = setPath(items[i], rest, value)
			return items
		}
	}
	o, ok := doc.(jsondoc.Object)
	if !ok {
		o = jsondoc.Object{}
	}
	like, present := o[name]
	text, isText := value.(string)
	switch {
	case nested && !present:
		o[key] = setPath(o[key], rest, value)
	case isText && like != nil:
		o[name] = typedLike(like, []string{text})
	default:
		o[name] = value
	}
	return o
}

// submit reads a page and fills in its form.
func (s *ruleStep) submit(ctx context.Context, r *attempt, u *url.URL, set jsondoc.Object) (request, error) {
	page, err := r.get(ctx, u, r.w.pageHeader(u))
	if err != nil {
		return request{}, err
	}
	var form *htmlform.Form
	best, tied := 0, false
	for _, f := range htmlform.Parse(page.Body, page.URL) {
		score := 1
		for name := range set {
			if f.Control(name) != nil || buttonOf(f, name) != nil {
				score += 4
			}
		}
		if sameTarget(f.Action, page.URL) {
			score += 2
		}
		if f.Method == http.MethodGet || len(f.Buttons) == 0 && score < 4 || !r.App.MayRead(f.Action) && score == 1 {
			continue
		}
		if score >= best {
			form, best, tied = f, score, score == best
		}
	}
	if form == nil || tied || !page.ok() || page.URL != u && best < 4 && !strings.EqualFold(pattern.Path(page.URL), pattern.Path(u)) {
		return request{}, &Unreadable{Reason: fmt.Sprintf("%s (status %d) has no one form for the undo to submit", u, page.Status)}
	}

	values := url.Values{}
	var extra []payload.Field
	for _, name := range jsondoc.Keys(set) {
		values[name] = texts(set[name])
		switch control := form.Control(name); {
		case control == nil:
			extra = append(extra, payload.Field{Name: name, Value: list(values[name])})
		case control.Type == "checkbox" && isOneOf(list(values[name]), "false off"), control.Type == "checkbox" && blank(values[name]):
			values[name] = nil
		case control.Type == "checkbox" && set[name] == true:
			values[name] = []string{"on"}
		}
	}
	if !slices.ContainsFunc(extra, func(f payload.Field) bool { return buttonOf(form, f.Name) != nil }) {
		if i := slices.IndexFunc(s.Body.Fields, func(f payload.Field) bool { return buttonOf(form, f.Name) != nil }); i >= 0 && sameTarget(form.Action, r.w.url()) {
			extra = append(extra, s.Body.Fields[i])
		} else if len(form.Buttons) > 0 && form.Buttons[0].Name != "" {
			extra = append(extra, payload.Field{Name: form.Buttons[0].Name, Value: form.Buttons[0].Value})
		}
	}
	body := payload.Body{Encoding: payload.Form}
	if !form.UTF8 {
		body.Charset = page.charset
	}
	if form.Multipart {
		body.Encoding = payload.Multipart
	}
	body.Fields = append(submission(form, values, nil, body.Encoding), extra...)
	header := r.w.pageHeader(form.Action)
	for name, held := range r.w.Header {
		if field.IsCSRF(name) {
			header[name] = held
		}
	}
	return request{method: http.MethodPost, url: form.Action, header: header, body: body, page: page}, nil
}
