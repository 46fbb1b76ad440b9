package undo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

const (
	maxHops        = 10
	requestTimeout = 30 * time.Second
	acceptHTML     = "text/html,application/xhtml+xml,*/*;q=0.8"
	acceptJSON     = "application/json, */*;q=0.8"
)

// ErrLoggedOut means that the application asked for a login.
var ErrLoggedOut = errors.New("nobody is logged in")

// App is what the policy knows about URLs.
type App interface {
	// Resolve makes a URL from the policy absolute.
	Resolve(ref string) (*url.URL, error)
	// Contains reports whether u is on one of the application's origins.
	Contains(u *url.URL) bool
	// IsLogin reports whether landing at u means that the login has expired.
	IsLogin(u *url.URL) bool
	// MayRead reports whether a GET of u is harmless.
	MayRead(u *url.URL) bool
}

// Client reaches the application with the browser's login.
type Client struct {
	App       App
	Transport http.RoundTripper
}

// Answer is a response, read to its end.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is where the answer came from, after redirects.
	URL *url.URL

	charset string // of a page that was not in UTF-8
}

// decode makes a page UTF-8, and takes off what guards JSON against being run as a script.
func (a *Answer) decode() *Answer {
	contentType := a.Header.Get("Content-Type")
	if !strings.Contains(contentType, "html") {
		a.Body = bytes.TrimPrefix(bytes.TrimPrefix(a.Body, []byte(")]}',\n")), []byte(")]}'\n"))
		return a
	}
	encoding, name, certain := charset.DetermineEncoding(a.Body, contentType)
	declared := certain || bytes.Contains(bytes.ToLower(a.Body[:min(len(a.Body), 1024)]), []byte("charset"))
	if name != "utf-8" && (declared || !utf8.Valid(a.Body)) {
		a.Body, _ = encoding.NewDecoder().Bytes(a.Body) // bad bytes become U+FFFD
		a.charset = name
	}
	return a
}

func (a *Answer) ok() bool { return a.Status/100 == 2 }

func (a *Answer) gone() bool { return a.Status == http.StatusNotFound || a.Status == http.StatusGone }

func (a *Answer) json() (any, bool) {
	doc, err := jsondoc.Parse(a.Body)
	return doc, err == nil
}

// passing returns an error for a status that may be different next time.
func (a *Answer) passing(verb string) error {
	switch {
	case a.Status == http.StatusUnauthorized:
		return fmt.Errorf("%s %s answered 401: %w", verb, a.URL, ErrLoggedOut)
	case a.Status >= 500 && a.Status != http.StatusNotImplemented, a.Status == http.StatusTooManyRequests, a.Status == http.StatusRequestTimeout:
		return fmt.Errorf("%s %s answered %d", verb, a.URL, a.Status)
	}
	return nil
}

func (c *Client) hop(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (*Answer, error) {
	if !c.App.Contains(u) {
		return nil, &Unreadable{Reason: fmt.Sprintf("%s is outside the application's origins", u)}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header, req.GetBody = header.Clone(), nil // without GetBody, no transport sends it twice
	resp, err := c.Transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, u, err)
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(resp.Body, payload.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, u, err)
	}
	if len(data) > payload.MaxBytes {
		return nil, &Unreadable{Reason: fmt.Sprintf("%s is larger than the limit of %d MiB", u, payload.MaxBytes>>20)}
	}
	return (&Answer{Status: resp.StatusCode, Header: resp.Header, Body: data, URL: u}).decode(), nil
}

func (a *Answer) redirect() *url.URL {
	if location := a.Header.Get("Location"); a.Status/100 == 3 && location != "" {
		if u, err := a.URL.Parse(location); err == nil {
			return u
		}
	}
	return nil
}

// get reads u, following redirects as far as they are harmless.
func (c *Client) get(ctx context.Context, u *url.URL, header http.Header) (*Answer, error) {
	for range maxHops {
		if !c.App.MayRead(u) {
			return nil, &Unreadable{Reason: fmt.Sprintf("the policy does not allow reading %s", u)}
		}
		a, err := c.hop(ctx, http.MethodGet, u, header, nil)
		if err != nil {
			return nil, err
		}
		next := a.redirect()
		if next == nil {
			return a, a.passing(http.MethodGet)
		}
		if c.App.IsLogin(next) || !c.App.Contains(next) {
			return nil, fmt.Errorf("GET %s leads to %s: %w", u, pattern.Path(next), ErrLoggedOut)
		}
		if pattern.OriginOf(next) != pattern.OriginOf(u) {
			header = http.Header{"Accept": header.Values("Accept")}
		}
		u = next
	}
	return nil, fmt.Errorf("GET %s: more than %d redirects", u, maxHops)
}

// send makes a write. It follows only the redirects that ask for the same request elsewhere.
func (c *Client) send(ctx context.Context, method string, u *url.URL, header http.Header, body payload.Body) (a *Answer, err error) {
	data, contentType := body.Encode()
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	for range maxHops {
		if a, err = c.hop(ctx, method, u, header, data); err != nil {
			return nil, err
		}
		next := a.redirect()
		if next != nil && c.App.IsLogin(next) {
			return a, fmt.Errorf("%s %s leads to the login page: %w", method, u, ErrLoggedOut)
		}
		if next == nil || !repeats(a.Status) || pattern.OriginOf(next) != pattern.OriginOf(u) {
			break
		}
		u = next
	}
	return a, a.passing(method)
}

func repeats(status int) bool {
	return status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

// Probe reads what a probe points at, which must hold no templates. A page
// that is gone has no values.
func (c *Client) Probe(ctx context.Context, p probe.Probe, header func(*url.URL) http.Header) (probe.Result, *Answer, error) {
	u, err := c.App.Resolve(p.From)
	if err != nil {
		return probe.Result{}, nil, &Unreadable{Reason: err.Error()}
	}
	h := header(u)
	if p.JSON == "" {
		h = credentials(h)
		h.Set("Accept", acceptHTML)
	} else if !strings.Contains(h.Get("Accept"), "json") {
		h.Set("Accept", acceptJSON)
	}
	var a *Answer
	if p.Query == "" {
		a, err = c.get(ctx, u, h)
	} else {
		a, err = c.send(ctx, http.MethodPost, u, h, payload.Body{Encoding: payload.JSON, Type: "application/json", Doc: jsondoc.Object{"query": p.Query}})
	}
	if err != nil || a.gone() {
		return probe.Result{}, a, err
	}
	if !a.ok() {
		return probe.Result{}, a, &Unreadable{Reason: fmt.Sprintf("%s answered %d", u, a.Status)}
	}
	result, err := p.Pick(a.Body)
	if err != nil {
		return result, a, &Unreadable{Reason: fmt.Sprintf("%s: %v", u, err), Shape: true}
	}
	return result, a, nil
}

// OwnHeaders returns the headers that the application chose, without those
// that the browser sets and those that belong to one request only.
func OwnHeaders(header http.Header) http.Header {
	own := http.Header{}
	for name, values := range header {
		lower := strings.ToLower(name)
		if !strings.Contains(browserHeaders, " "+lower+" ") && !strings.HasPrefix(lower, "sec-") && !strings.HasPrefix(lower, "if-") &&
			!strings.HasPrefix(lower, ":") && !strings.HasPrefix(lower, "proxy-") && !field.HasWord(lower, "idempotency correlation trace signature") {
			own[http.CanonicalHeaderKey(name)] = values
		}
	}
	return own
}

const browserHeaders = " cookie origin referer host user-agent connection accept-encoding accept-language content-length content-type " +
	"content-encoding cache-control pragma priority range upgrade-insecure-requests dnt traceparent tracestate baggage x-request-id request-id "

// credentials returns the headers that a page may need in order to know who asks.
func credentials(header http.Header) http.Header {
	out := http.Header{}
	for name, values := range header {
		if field.IsSecret(name) && !field.IsCSRF(name) {
			out[name] = values
		}
	}
	return out
}
