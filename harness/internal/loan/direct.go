package loan

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox/gate"
)

// maxBody bounds a request that does not go through a browser, and its answer.
const maxBody = 32 << 20

// credentialHeaders say who sends a request.
var credentialHeaders = []string{"Cookie", "Authorization"}

// direct reaches the app from this process, with credentials that a test has or had in its hands.
type direct struct {
	app         lending.App
	credentials map[string]http.Header // by origin
}

// direct returns a transport that adds credentials to the requests for the identity probe's origin.
func (d *Lender) direct(credentials http.Header) *direct {
	return &direct{d.App, map[string]http.Header{d.probeOrigin(): credentials}}
}

func (d *Lender) probeURL() string { return d.Sandbox.URL(d.Policy.Identity.From) }

func (d *Lender) probeOrigin() string {
	probe, _ := url.Parse(d.probeURL()) // the policy has been checked
	return originOf(probe)
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

func (d *direct) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, values := range d.credentials[originOf(r.URL)] {
		if r.Header.Get(name) == "" {
			r.Header[name] = values
		}
	}
	if d.app.BasicAuth != nil && r.Header.Get("Authorization") == "" {
		if user := d.app.BasicAuth(originOf(r.URL)); user != nil {
			password, _ := user.Password()
			r.SetBasicAuth(user.Username(), password)
		}
	}
	// With a connection for each request, net/http repeats none.
	transport := &http.Transport{
		DisableKeepAlives: true, ResponseHeaderTimeout: timeout.Request,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: d.app.IgnoreHTTPSErrors}, //nolint:gosec // as the policy asks
	}
	return transport.RoundTrip(r)
}

// SendApart implements [lending.LoginGate]. The client keeps its own cookies, so the browser has no part in it.
func (g *guardGate) SendApart(r *http.Request, lent bool) (*http.Response, error) {
	g = cmp.Or(g.host.Load(), g)
	l, gd := g.loan, g.guard.Load()
	body, err := readAll(cmp.Or[io.ReadCloser](r.Body, http.NoBody))
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := &gate.Request{Method: r.Method, URL: r.URL, Header: r.Header.Clone(), Body: body, Kind: gate.Script}
	if r.Response != nil {
		request.RedirectedFrom = r.Response.Request.URL.String()
	}
	credentials := http.Header{}
	for _, name := range credentialHeaders {
		if value := r.Header.Get(name); value != "" {
			credentials.Set(name, value)
			request.Header.Set(name, lending.Masked)
		}
	}
	// Without a private database, a token is taken for the lent account's, and the undo runs with it.
	token := credentials.Get("Authorization")
	lent = lent && r.Header["Cookie"] == nil && !l.Sandbox.LogsIn(request) &&
		(token == "" || strings.HasPrefix(token, "Basic ") && l.lender.App.BasicAuth != nil || !l.Sandbox.Private())
	transport := l.lender.direct(nil)
	if !lent {
		ownLogins.Store(true)
	}
	switch {
	case lent && l.Lends(l.Account):
		return l.sendAsLent(r)
	case lent && l.Account == l.root().Account:
		transport = l.lent.copy.Load()
	case lent:
		return l.sendAsAccount(r)
	}
	if err := l.admit(r.Context(), gd, credentials); err != nil {
		return nil, fmt.Errorf("not sent by Loaner: %s", unidentified(r.Context(), gd, err).Reason)
	}
	ctx := context.WithoutCancel(r.Context()) // a write is seen through
	switch verdict := l.lent.note(request, gd.JudgeOwn(ctx, request)); verdict.Action {
	case gate.Send:
		return send(ctx, transport, request, r.Header, verdict.Done)
	case gate.Swallow:
		header := http.Header{"Content-Type": {"application/json"}}
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(strings.NewReader("{}"))}, nil
	default:
		return nil, fmt.Errorf("not sent by Loaner: %s", verdict.Reason)
	}
}

// sendAsLent sends a client's request through the lent browser. If that logs the browser out, or in as someone else,
// the client gets those cookies and the browser has its own back: a client shares no cookies with a page.
func (l *Loan) sendAsLent(r *http.Request) (*http.Response, error) {
	if !l.MayTakeOver() {
		return l.session.RoundTrip(r)
	}
	ctx, address := context.WithoutCancel(r.Context()), l.lender.probeURL()
	before, _ := l.session.Credentials(ctx, address) // a browser that is gone fails the request
	response, err := l.session.RoundTrip(r)
	after, _ := l.session.Credentials(ctx, address)
	if err != nil || before.Get("Cookie") == after.Get("Cookie") || l.logsInAsLent(ctx, after) {
		return response, err
	}
	// A client that has any cookie is on its own from then on.
	for _, c := range append((&http.Request{Header: after}).Cookies(), &http.Cookie{Name: "loaner-own", Value: "1"}) {
		response.Header.Add("Set-Cookie", c.Name+"="+c.Value+"; Path=/")
	}
	return response, l.lent.saved.RestoreCookies(ctx)
}

// sendAsAccount serves a loan that is inside one of another account.
func (l *Loan) sendAsAccount(r *http.Request) (*http.Response, error) {
	profile, err := l.OwnProfile()
	if err != nil {
		return nil, err
	}
	return profile.session.RoundTrip(r)
}

// send sends a request that has been judged, and tells done of its answer.
func send(
	ctx context.Context, via *direct, r *gate.Request, header http.Header, done func(*gate.Response),
) (*http.Response, error) {
	var answer *gate.Response
	if done != nil {
		defer func() { done(answer) }()
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	request.Header.Del("Accept-Encoding") // so that the guard can read the answer
	response, err := via.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := readAll(response.Body)
	if err != nil {
		return nil, err
	}
	answer = &gate.Response{Status: response.StatusCode, Header: response.Header.Clone(), Body: body}
	answer.Header.Del("Set-Cookie")
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func readAll(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	content, err := io.ReadAll(io.LimitReader(body, maxBody+1))
	if len(content) > maxBody {
		return nil, fmt.Errorf("the body is over the limit of %d MB", maxBody>>20)
	}
	return content, err
}
