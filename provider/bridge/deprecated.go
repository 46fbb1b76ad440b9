package bridge

import (
	"context"
	"net/http"
	"time"

	"github.com/loaner/loaner/internal/lending"
)

// The names in this file keep working. Loaner's own packages use internal/lending instead.

// Masked stands for a credential in everything that leaves the browser.
//
// Deprecated: only Loaner itself has a use for this.
const Masked = lending.Masked

// Gate decides what a session's tabs may do.
//
// Deprecated: only Loaner itself has a use for this.
type Gate = lending.Gate

// Request is a held request.
//
// Deprecated: only Loaner itself has a use for this.
type Request = lending.Request

// Kind says what a request is for.
//
// Deprecated: only Loaner itself has a use for this.
type Kind = lending.Kind

// Response is the server's answer to a request that was sent.
//
// Deprecated: only Loaner itself has a use for this.
type Response = lending.Response

// Verdict is a Gate's decision.
//
// Deprecated: only Loaner itself has a use for this.
type Verdict = lending.Verdict

// Action is what happens to a request.
//
// Deprecated: only Loaner itself has a use for this.
type Action = lending.Action

// NoticeKind says what a notice is about.
//
// Deprecated: only Loaner itself has a use for this.
type NoticeKind = lending.NoticeKind

// Sockets says which WebSockets may be opened and used.
//
// Deprecated: only Loaner itself has a use for this.
type Sockets = lending.Sockets

// Terms describe one loan of a browser.
//
// Deprecated: only Loaner itself has a use for this.
type Terms = lending.Terms

// Question is put to the person in a window of the extension.
//
// Deprecated: only Loaner itself has a use for this.
type Question = lending.Question

// Change is one value that a Question is about.
//
// Deprecated: only Loaner itself has a use for this.
type Change = lending.Change

// Fact is one labelled line of a Question.
//
// Deprecated: only Loaner itself has a use for this.
type Fact = lending.Fact

// Status is what is going on in a browser.
//
// Deprecated: only Loaner itself has a use for this.
type Status = lending.Status

// RunningTest is a test that has tabs in the browser.
//
// Deprecated: only Loaner itself has a use for this.
type RunningTest = lending.RunningTest

// Installation is what an extension says about itself.
//
// Deprecated: only Loaner itself has a use for this.
type Installation = lending.Installation

// The kinds of request.
//
// Deprecated: only Loaner itself has a use for this.
const (
	Navigation  = lending.Navigation
	Frame       = lending.Frame
	Subresource = lending.Subresource
	Script      = lending.Script
	Socket      = lending.Socket
)

// The actions.
//
// Deprecated: only Loaner itself has a use for this.
const (
	Fail     = lending.Fail
	Send     = lending.Send
	Swallow  = lending.Swallow
	Park     = lending.Park
	Redirect = lending.Redirect
)

// The kinds of notice.
//
// Deprecated: only Loaner itself has a use for this.
const (
	Note       = lending.Note
	Incident   = lending.Incident
	Captcha    = lending.Captcha
	Permission = lending.Permission
	Control    = lending.Control
	Activated  = lending.Activated
	Lost       = lending.Lost
	Stopped    = lending.Stopped
)

// Open starts a session. It waits while the browser is at its limit of concurrent sessions.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) Open(ctx context.Context, terms Terms, gate Gate) (*Session, error) {
	terms.App = withDefaults(terms.App)
	s, err := b.shared.Open(ctx, terms, gate)
	if err != nil {
		return nil, err
	}
	return &Session{s}, nil
}

// Transport returns a transport to app that belongs to no session.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) Transport(app App) *Transport {
	return &Transport{b.shared.Transport(withDefaults(app))}
}

// withDefaults takes no request for harmless, unless the caller has said which are.
func withDefaults(app App) App {
	if app.Harmless == nil {
		app.Harmless = func(*Request) bool { return false }
	}
	return app
}

// Attended reports whether this is a person's browser.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) Attended() bool { return b.shared.Attended() }

// Ask reports whether the person agreed in time.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) Ask(ctx context.Context, q Question) (bool, error) { return b.shared.Ask(ctx, q) }

// AskToPair asks the person to lend this profile from now on.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) AskToPair(ctx context.Context, q Question) (bool, error) {
	return b.shared.AskToPair(ctx, q)
}

// Status asks the extension what is going on.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) Status(ctx context.Context) (Status, error) { return b.shared.Status(ctx) }

// Installation describes the extension. It is zero for a browser without one.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) Installation() Installation { return b.shared.Installation() }

// ReloadExtension makes Chrome read the extension's files again, which ends this connection.
//
// Deprecated: only Loaner itself has a use for this.
func (b *Browser) ReloadExtension(ctx context.Context) error { return b.shared.ReloadExtension(ctx) }

// Session is one loan of a browser: the tabs of one test, behind one gate.
//
// Deprecated: only Loaner itself has a use for this.
type Session struct{ loan lending.Session }

// URL is the DevTools endpoint of the session. Whoever has it can drive the session's tabs, so keep it out of logs.
func (s *Session) URL() string { return s.loan.URL() }

// Show opens url in a tab of the session and brings it to the front, for a person to use.
// The channel is closed when they close the tab.
func (s *Session) Show(ctx context.Context, url string) (<-chan struct{}, error) {
	return s.loan.Show(ctx, url)
}

// Reload loads each tab's page anew, by GET.
func (s *Session) Reload() { s.loan.Reload() }

// Idle is the time since a client's last command.
func (s *Session) Idle() time.Duration { return s.loan.Idle() }

// Screenshot returns a PNG of the tab that was used last, or nil if there is none.
func (s *Session) Screenshot(ctx context.Context) ([]byte, error) { return s.loan.Screenshot(ctx) }

// RoundTrip sends a test's own request through the gate and then the browser.
func (s *Session) RoundTrip(r *http.Request) (*http.Response, error) { return s.loan.RoundTrip(r) }

// Settle waits for the answers to the writes that the session's pages have begun.
func (s *Session) Settle() { s.loan.Settle() }

// Stop ends the clients' use of the session, tells them reason, and takes every page down so that nothing more can
// leave. Call [Session.Settle] first. [Session.Transport] keeps working.
func (s *Session) Stop(reason string) { s.loan.Stop(reason) }

// RestoreStorage puts back the storage and cookies that the tabs of a stopped session changed.
func (s *Session) RestoreStorage(ctx context.Context) error { return s.loan.RestoreStorage(ctx) }

// Close stops the session, and makes room for another.
func (s *Session) Close() { s.loan.Close() }

// Transport returns the transport for the gate's own reads and undos. It outlives [Session.Stop].
func (s *Session) Transport() *Transport { return &Transport{s.loan.Transport()} }

// Transport sends requests from inside the browser, with its login and past the gate. It does not follow redirects.
//
// Deprecated: only Loaner itself has a use for this.
type Transport struct{ inner lending.Transport }

// RoundTrip implements [http.RoundTripper]. Only a GET is ever sent twice: after a 401, with a fresh token.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) { return t.inner.RoundTrip(r) }

// ScriptCookies returns the cookies that a script at url can read, for apps that echo one as their CSRF token.
func (t *Transport) ScriptCookies(ctx context.Context, url string) (map[string]string, error) {
	return t.inner.ScriptCookies(ctx, url)
}

// Relearn opens the app's home page in a tab that can only read, to learn the token that its scripts send.
// It reports whether they sent one.
func (t *Transport) Relearn(ctx context.Context) bool { return t.inner.Relearn(ctx) }
