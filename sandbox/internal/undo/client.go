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

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

const (
	maxHops    = 10
	acceptHTML = "text/html,application/xhtml+xml,*/*;q=0.8"
	acceptJSON = "application/json, */*;q=0.8"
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
	// MayPost reports whether a probe may be read from "POST URL".
	MayPost(from string) bool
}

// Client reaches the application with the browser's login.
type Client struct {
	App       App
	Transport http.RoundTripper
	Clock     clock.Clock
	// Served, if set, is what the test's own page was just served. It stands in for a read of its URL.
	Served *Answer
}

func (c *Client) hop(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (*Answer, error) {
	if !c.App.Contains(u) {
		return nil, &Unreadable{Reason: fmt.Sprintf("%s is outside the application's origins", u)}
	}
	ctx, cancel := context.WithTimeout(ctx, clock.Request)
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
	return (&Answer{Status: resp.StatusCode, Header: resp.Header, Body: data, URL: u}).Decode(), nil
}

// Get reads u, following redirects as far as they are harmless.
func (c *Client) Get(ctx context.Context, u *url.URL, header http.Header) (*Answer, error) {
	wantsJSON := strings.Contains(header.Get("Accept"), "json")
	if a := c.Served; a != nil && a.URL.String() == u.String() && a.IsPage() != wantsJSON {
		return a, nil
	}
	for range maxHops {
		if !c.App.MayRead(u) {
			return nil, &Unreadable{Reason: fmt.Sprintf("the policy does not allow reading %s", u)}
		}
		a, err := c.hop(ctx, http.MethodGet, u, header, nil)
		if err != nil {
			return nil, err
		}
		next := a.Redirect()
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
func (c *Client) send(
	ctx context.Context, method string, u *url.URL, header http.Header, body payload.Body,
) (a *Answer, err error) {
	data, contentType := body.Encode()
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	for range maxHops {
		if a, err = c.hop(ctx, method, u, header, data); err != nil {
			return nil, err
		}
		next := a.Redirect()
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
func (c *Client) Probe(
	ctx context.Context, p record.Probe, header func(*url.URL) http.Header,
) (record.Reading, *Answer, error) {
	from, posts := p.Target()
	if posts && !c.App.MayPost(p.From) {
		return record.Reading{}, nil, &Unreadable{Reason: p.From + " is a write; only the policy's identity may post, " +
			"and not to what is risky"}
	}
	u, err := c.App.Resolve(from)
	if err != nil {
		return record.Reading{}, nil, &Unreadable{Reason: err.Error()}
	}
	h := header(u)
	if p.JSON == "" {
		h = credentials(h)
		h.Set("Accept", acceptHTML)
	} else if !strings.Contains(h.Get("Accept"), "json") {
		h.Set("Accept", acceptJSON)
	}
	var a *Answer
	switch {
	case p.Query == "" && posts:
		a, err = c.send(ctx, http.MethodPost, u, h, payload.Body{})
	case p.Query == "":
		a, err = c.Get(ctx, u, h)
	default:
		body := payload.Body{Encoding: payload.JSON, Type: "application/json", Doc: jsondoc.Object{"query": p.Query}}
		a, err = c.send(ctx, http.MethodPost, u, h, body)
	}
	if err != nil || a.Gone() {
		return record.Reading{}, a, err
	}
	if !a.OK() {
		return record.Reading{}, a, &Unreadable{Reason: fmt.Sprintf("%s answered %d", u, a.Status)}
	}
	result, err := p.Pick(a.Body)
	if err != nil {
		return result, a, &Unreadable{Reason: fmt.Sprintf("%s: %v", u, err), Shape: true}
	}
	return result, a, nil
}

// ReadDocument reads u with the write's headers. It returns nil for an answer that is not a document.
func (c *Client) ReadDocument(ctx context.Context, w *Write, u *url.URL, asText bool) (any, *Answer, error) {
	header := w.ReadHeader(u)
	if !asText && !strings.Contains(header.Get("Accept"), "json") {
		header.Set("Accept", acceptJSON)
	}
	a, err := c.Get(ctx, u, header)
	if err != nil || !a.OK() {
		return nil, a, err
	}
	if asText && !a.IsPage() {
		return string(a.Body), a, nil
	}
	doc, isJSON := a.JSON()
	if !isJSON {
		return nil, a, nil
	}
	return doc, a, nil
}
