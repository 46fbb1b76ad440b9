package bridge

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

const (
	// maxBody bounds the body of a request or response that goes through the helper.
	maxBody = 32 << 20
	// requestTimeout applies when the request's context has no deadline.
	requestTimeout = time.Minute
)

// Transport sends requests from inside the browser, with its login and past the gate. It does not follow redirects.
type Transport struct {
	browser *Browser
	app     App
	session *Session // whose tabs' tokens are preferred; may be nil
}

// Transport returns a transport to app that belongs to no session.
func (b *Browser) Transport(app App) *Transport { return &Transport{browser: b, app: app} }

// Transport returns the transport for the gate's own reads and undos. It outlives [Session.Stop].
func (s *Session) Transport() *Transport {
	return &Transport{browser: s.browser, app: s.terms.App, session: s}
}

// RoundTrip implements [http.RoundTripper]. Only a GET is ever sent twice: after a 401, with a fresh token.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	response, err := t.send(r, body)
	if err == nil && response.Status == http.StatusUnauthorized && r.Method == http.MethodGet && t.Relearn(r.Context()) {
		response, err = t.send(r, body)
	}
	if err != nil {
		return nil, err
	}
	return response.toHTTP(r), nil
}

// ScriptCookies returns the cookies that a script at url can read, for apps that echo one as their CSRF token.
func (t *Transport) ScriptCookies(ctx context.Context, url string) (map[string]string, error) {
	jar := cookieJar{browser: t.browser, origin: originOf(t.app.BaseURL)}
	cookies, err := jar.read(ctx, url)
	values := map[string]string{}
	for _, c := range cookies {
		if !c.HTTPOnly {
			values[c.Name] = c.Value
		}
	}
	return values, err
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	defer r.Body.Close()
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
		return nil, fmt.Errorf("the request's body is over the limit of %d MB", maxBody>>20)
	}
	return body, err
}

func (t *Transport) send(r *http.Request, body []byte) (*Response, error) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	address := *r.URL
	address.Fragment = rand.Text()
	mark, origin := "#"+address.Fragment, originOf(address.String())
	if origin == "" {
		return nil, fmt.Errorf("%q is not an http or https URL", r.URL.Redacted())
	}
	headers, err := t.headers(ctx, origin, r.Header)
	if err != nil {
		return nil, err
	}
	// A read is simplest from its own origin. A write comes from the app's, as its server may check.
	sender := mainHelper(origin)
	if from := originOf(r.Header.Get("Origin")); from != "" && from != origin && !readOnly(cmp.Or(r.Method, http.MethodGet)) {
		sender = helperKey{origin: from, served: true}
	}
	h, err := t.browser.helper(ctx, sender)
	if err != nil {
		return nil, err
	}

	h.mu.Lock()
	h.heads[mark] = nil
	h.mu.Unlock()
	deadline, _ := ctx.Deadline()
	var content []byte
	err = h.call(ctx, "send", cdp.Object{
		"url": address.String(), "method": cmp.Or(r.Method, http.MethodGet), "headers": headers, "body": body,
		"referrer": r.Header.Get("Referer"), "limit": maxBody, "timeout": max(1, time.Until(deadline).Milliseconds()),
		// An API that takes tokens from any origin refuses requests with cookies.
		"cookies": sender.origin == origin || headers["Authorization"] == "" || r.Header.Get("Cookie") != "",
	}, &content)
	h.mu.Lock()
	head := h.heads[mark]
	delete(h.heads, mark)
	h.mu.Unlock()
	if err == nil && head == nil {
		err = errors.New("the browser reported no response")
	}
	if err != nil {
		return nil, fmt.Errorf("the browser could not reach %s; is the app running? (%w)", origin, err)
	}
	header := toHeader(head.ResponseHeaders)
	for _, name := range []string{"Set-Cookie", "Content-Encoding", "Content-Length", "Transfer-Encoding"} {
		header.Del(name)
	}
	return &Response{Status: head.ResponseStatusCode, Header: header, Body: content}, nil
}

// headers returns given with the app's current tokens, unless the caller chose its own.
func (t *Transport) headers(ctx context.Context, origin string, given http.Header) (map[string]string, error) {
	headers, err := t.currentTokens(ctx, origin)
	for name, values := range given {
		if value := strings.Join(values, ", "); !strings.Contains(value, Masked) {
			headers[http.CanonicalHeaderKey(name)] = value
		}
	}
	return headers, err
}

func (r *Response) toHTTP(request *http.Request) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", r.Status, http.StatusText(r.Status)), StatusCode: r.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Request: request,
		Header: r.Header, Body: io.NopCloser(bytes.NewReader(r.Body)), ContentLength: int64(len(r.Body)),
	}
}

// RoundTrip sends a test's own request through the gate and then the browser.
func (s *Session) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	request := &Request{Method: strings.ToUpper(cmp.Or(r.Method, http.MethodGet)), URL: r.URL, Header: r.Header.Clone(), Body: body, Kind: Script}
	if request.Header == nil {
		request.Header = http.Header{}
	}
	request.Page = request.Header.Get("Referer")
	if r.Response != nil && r.Response.Request != nil {
		request.RedirectedFrom = r.Response.Request.URL.String()
	}
	var ended bool
	s.locked(func() {
		ended, s.lastUsed = s.ended, time.Now()
		s.judging[nil]++
		s.learnTokens(request)
	})
	defer s.locked(func() { s.judged(nil) })
	if ended {
		return nil, errEnded
	}
	maskHeader(request.Header)

	verdict := s.gate.Judge(s.ctx, request)
	for verdict.Action == Park {
		if err := verdict.Wait(s.ctx); err != nil {
			return nil, err
		}
		verdict = s.gate.Judge(s.ctx, request)
	}
	switch verdict.Action {
	case Send:
		// A write is seen through to its answer, even if the caller stops waiting.
		if verdict.Done != nil {
			r = r.WithContext(context.WithoutCancel(r.Context()))
		}
		response, err := s.Transport().send(r, body)
		if verdict.Done != nil {
			verdict.Done(response)
		}
		if err != nil {
			return nil, err
		}
		return response.toHTTP(r), nil
	case Swallow:
		return (&Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte("{}")}).toHTTP(r), nil
	default:
		return nil, fmt.Errorf("not sent by Loaner: %s", verdict.Reason)
	}
}
