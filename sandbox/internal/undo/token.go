package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/secret"
)

// TokenSource says where a CSRF token came from, so that an undo can fetch a
// fresh one. The page that sent the write is the default.
type TokenSource struct {
	Probe  *record.Probe `json:"probe,omitempty"`
	Cookie string        `json:"cookie,omitempty"`
	URL    string        `json:"url,omitempty"`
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

// FindTokenSource notes where the request's anti-forgery token came from.
func (h *Held) FindTokenSource(ctx context.Context) {
	w := h.Write
	for _, s := range slices.Backward(h.Recent) {
		if guess.IsCSRF(ParseURL(s.URL).Path) {
			w.CSRF.URL = s.URL
		}
	}
	for header, values := range w.Header {
		if guess.IsCSRF(header) && w.CSRF.Probe == nil {
			for name, value := range h.scriptCookies(ctx, w.PageOrURL()) {
				// Laravel's cookie has changed by now: every answer encrypts it afresh.
				if value == values[0] || name == "XSRF-TOKEN" && header == "X-Xsrf-Token" {
					w.CSRF.Cookie = name
				}
			}
		}
	}
}

// token returns a fresh anti-forgery token.
func (j *Job) token(ctx context.Context, t wanted) (string, error) {
	source := j.Write.CSRF
	if source.Probe != nil {
		return j.probeToken(ctx, *source.Probe)
	}
	if source.Cookie != "" {
		if value := j.scriptCookies(ctx, j.Write.PageOrURL())[source.Cookie]; value != "" {
			return value, nil
		}
	}
	if token := t.in(t.undo.Page); token != "" {
		return token, nil
	}
	var failed error
	for _, from := range []string{source.URL, j.Write.Page, "/"} {
		u, err := j.App.Resolve(from)
		if from == "" || err != nil {
			continue
		}
		a, err := j.Get(ctx, u, j.Write.PageHeader(u))
		if token := t.in(a); token != "" && err == nil {
			return token, nil
		}
		failed = errors.Join(failed, err)
	}
	cookies := j.scriptCookies(ctx, j.Write.PageOrURL())
	for _, cookie := range slices.Sorted(maps.Keys(cookies)) {
		if guess.IsCSRF(cookie) {
			return cookies[cookie], nil
		}
	}
	if t.held != secret.Masked {
		return t.held, nil
	}
	// Sending none is no option: some applications end the session for it.
	missing := fmt.Errorf("no value for %s was found in %s; add a csrf probe to the policy",
		t.name, j.Write.PageOrURL())
	return "", errors.Join(failed, missing)
}

func (j *Job) probeToken(ctx context.Context, p record.Probe) (string, error) {
	if p.From == "" {
		p.From = j.Write.PageOrURL()
	}
	found, _, err := j.Probe(ctx, p, j.Write.ReadHeader)
	if err != nil {
		return "", fmt.Errorf("the csrf probe failed: %w", err)
	}
	if len(found.Values) == 0 {
		return "", fmt.Errorf("the csrf probe found nothing in %s", p.From)
	}
	return found.Values[0], nil
}
