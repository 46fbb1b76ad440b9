package undo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/PuerkitoBio/goquery"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

// tokenSource says where a CSRF token came from, so that an undo can fetch a
// fresh one. The page that sent the write is the default.
type tokenSource struct {
	Probe  *probe.Probe `json:"probe,omitempty"`
	Cookie string       `json:"cookie,omitempty"`
	URL    string       `json:"url,omitempty"`
}

func (c *Client) scriptCookies(ctx context.Context, at string) map[string]string {
	browser, ok := c.Transport.(interface {
		ScriptCookies(ctx context.Context, url string) (map[string]string, error)
	})
	if !ok {
		return nil
	}
	cookies, _ := browser.ScriptCookies(ctx, at) // the other sources remain
	for name, value := range cookies {
		if plain, err := url.PathUnescape(value); err == nil {
			cookies[name] = plain
		}
	}
	return cookies
}

func (w *Write) pageOrURL() string {
	if w.Page != "" {
		return w.Page
	}
	return w.URL
}

func (p *planner) findTokenSource(ctx context.Context) {
	w := p.w
	for _, s := range slices.Backward(p.recent) {
		if field.IsCSRF(mustParse(s.URL).Path) {
			w.CSRF.URL = s.URL
		}
	}
	for header, values := range w.Header {
		if field.IsCSRF(header) && w.CSRF.Probe == nil {
			for name, value := range p.scriptCookies(ctx, w.pageOrURL()) {
				// Laravel's cookie has changed by now: every answer encrypts it afresh.
				if value == values[0] || name == "XSRF-TOKEN" && header == "X-Xsrf-Token" {
					w.CSRF.Cookie = name
				}
			}
		}
	}
}

// token returns a fresh CSRF token for the header or field called name. held is
// the one that the test's own request had, and page a page just read, or nil.
func (r *attempt) token(ctx context.Context, name, held string, page *Answer) (string, error) {
	source := r.w.CSRF
	if source.Probe != nil {
		return r.probeToken(ctx, *source.Probe)
	}
	if source.Cookie != "" {
		if value := r.scriptCookies(ctx, r.w.pageOrURL())[source.Cookie]; value != "" {
			return value, nil
		}
	}
	if token := tokenIn(page, name, held); token != "" {
		return token, nil
	}
	var failed error
	for _, from := range []string{source.URL, r.w.Page, "/"} {
		u, err := r.App.Resolve(from)
		if from == "" || err != nil {
			continue
		}
		a, err := r.get(ctx, u, r.w.pageHeader(u))
		if token := tokenIn(a, name, held); token != "" && err == nil {
			return token, nil
		}
		failed = errors.Join(failed, err)
	}
	cookies := r.scriptCookies(ctx, r.w.pageOrURL())
	for _, cookie := range slices.Sorted(maps.Keys(cookies)) {
		if field.IsCSRF(cookie) {
			return cookies[cookie], nil
		}
	}
	if held != field.Masked {
		return held, nil
	}
	// Sending none is no option: some applications end the session for it.
	return "", errors.Join(failed, fmt.Errorf("no value for %s was found in %s; add a csrf probe to the policy", name, r.w.pageOrURL()))
}

func (r *attempt) probeToken(ctx context.Context, p probe.Probe) (string, error) {
	if p.From == "" {
		p.From = r.w.pageOrURL()
	}
	found, _, err := r.Probe(ctx, p, r.w.readHeader)
	if err != nil {
		return "", fmt.Errorf("the csrf probe failed: %w", err)
	}
	if len(found.Values) == 0 {
		return "", fmt.Errorf("the csrf probe found nothing in %s", p.From)
	}
	return found.Values[0], nil
}

var scriptToken = regexp.MustCompile(`(?i)(?:[cx]srf|nonce["'])[\w-]*["']?\s*[:=,]\s*["']([\w+/=:.%~-]{6,})["']`)

func tokenIn(a *Answer, name, held string) string {
	switch {
	case a == nil:
		return ""
	case a.Header.Get(name) != "" && a.Header.Get(name) != field.Masked:
		return a.Header.Get(name)
	case len(held) >= 16 && bytes.Contains(a.Body, []byte(held)):
		return held
	}
	token := ""
	if doc, ok := a.json(); ok {
		jsondoc.Leaves("", doc, func(key string, value any) {
			if field.IsCSRF(key) || field.IsCSRF(a.URL.Path) && field.HasWord(key, "token") {
				token = jsondoc.Text(value)
			}
		})
		return token
	}
	doc, err := goquery.NewDocumentFromReader(bytes.NewReader(a.Body))
	if err != nil {
		return ""
	}
	// Rails binds each form's token to that form, and offers a general one here.
	if general := doc.Find("meta[name=csrf-token]").AttrOr("content", ""); general != "" && doc.Find("meta[name=csrf-param]").AttrOr("content", "") == name {
		return general
	}
	for _, element := range doc.Find("meta[name], input[name]").EachIter() {
		found, value := element.AttrOr("name", ""), element.AttrOr("content", element.AttrOr("value", ""))
		if found == name && value != "" {
			return value
		}
		if token == "" && field.IsCSRF(found) && !field.HasWord(found, "param parameter header name csp") {
			token = value
		}
	}
	if m := scriptToken.FindStringSubmatch(html.UnescapeString(string(a.Body))); token == "" && m != nil {
		return m[1]
	}
	return token
}

// pageHeader returns the headers for reading a page.
func (w *Write) pageHeader(u *url.URL) http.Header {
	h := credentials(w.readHeader(u))
	h.Set("Accept", acceptHTML)
	return h
}

// request is an undo that is about to be sent.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   payload.Body
	// page is the page that was read for it. The tokens in its form are fresh.
	page *Answer
}

// asHeld starts a request with the held one's verb and headers.
func (w *Write) asHeld(u *url.URL, body payload.Body) request {
	return request{method: w.Method, url: u, header: w.Header.Clone(), body: body}
}

// sendUndo sends a request with fresh tokens.
func (r *attempt) sendUndo(ctx context.Context, q request) (*Answer, error) {
	if err := r.refreshTokens(ctx, &q); err != nil {
		return nil, err
	}
	if r.Recovering && q.body.Holds(field.Masked) {
		return nil, &Unreadable{Reason: "its undo needs a credential, which the journal does not keep"}
	}
	referer := mustParse(r.w.pageOrURL())
	if q.page != nil {
		referer = q.page.URL
	}
	q.header.Set("Referer", referer.String())
	q.header.Set("Origin", pattern.OriginOf(referer))
	if err := r.Allowed(ctx); err != nil {
		r.halted = err
		return nil, err
	}
	r.sends++
	a, err := r.send(ctx, q.method, q.url, q.header, q.body)
	if a != nil && a.Status/100 == 4 {
		r.doubt = true
		if err == nil && (a.Status == http.StatusForbidden || a.Status == 419) && !r.Recovering {
			err = fmt.Errorf("%s %s answered %d", q.method, q.url, a.Status)
		}
	}
	return a, err
}

func (r *attempt) refreshTokens(ctx context.Context, q *request) (err error) {
	tokens := map[string]string{} // by held value, so that one token sent twice stays one
	fresh := func(name, held string) string {
		key := held
		if held == field.Masked || held == "" {
			key = name
		}
		if _, ok := tokens[key]; !ok && err == nil {
			tokens[key], err = r.token(ctx, name, held, q.page)
		}
		return tokens[key]
	}
	if p := r.w.CSRF.Probe; p != nil && p.Header != "" {
		q.header.Set(p.Header, fresh(p.Header, field.Masked))
	}
	for name := range q.header {
		if p := r.w.CSRF.Probe; field.IsCSRF(name) && (p == nil || !strings.EqualFold(p.Header, name)) {
			q.header.Set(name, fresh(name, q.header.Get(name)))
		}
	}
	q.body.Fields = slices.Clone(q.body.Fields)
	for i, f := range q.body.Fields {
		if field.IsCSRF(f.Name) && (q.page == nil || f.Value == field.Masked || f.Value == "") {
			q.body.Fields[i].Value = fresh(f.Name, f.Value)
		}
	}
	if doc, ok := q.body.Doc.(jsondoc.Object); ok {
		for key, value := range doc {
			if field.IsCSRF(key) {
				doc[key] = fresh(key, jsondoc.Text(value))
			}
		}
	}
	query, _ := payload.ParseQuery(q.url.RawQuery) // parsed once before
	for i, f := range query {
		if field.IsCSRF(f.Name) && (q.page == nil || f.Value == field.Masked) {
			query[i].Value = fresh(f.Name, f.Value)
			u := *q.url
			u.RawQuery, q.url = payload.EncodeQuery(query), &u
		}
	}
	return err
}
