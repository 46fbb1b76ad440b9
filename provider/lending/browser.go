package lending

import (
	"context"
	"net/http"
	"time"
)

// Browser is what the harness does with a bridge.Browser.
type Browser interface {
	Throwaway
	// Open starts a session. It waits while the browser is at its limit of concurrent sessions.
	Open(ctx context.Context, terms Terms, gate Gate) (Session, error)
	// Transport returns a transport to app that belongs to no session.
	Transport(app App) Transport
	// Attended reports whether this is a person's browser, where Ask can reach them.
	Attended() bool
	// Ask reports whether the person agreed in time.
	Ask(ctx context.Context, q Question) (bool, error)
	// AskToPair asks the person to lend this profile from now on.
	AskToPair(ctx context.Context, q Question) (bool, error)
	// Status asks the extension what is going on.
	Status(ctx context.Context) (Status, error)
	// Installation describes the extension. It is zero for a browser without one.
	Installation() Installation
	// ReloadExtension makes Chrome read the extension's files again, which ends this connection.
	// It is refused while tests are running.
	ReloadExtension(ctx context.Context) error
}

// Session is one loan of a browser: the tabs of one test, behind one gate.
type Session interface {
	Profile
	// URL is the DevTools endpoint. Whoever has it can drive the session's tabs, so keep it out of logs.
	URL() string
	// Show opens url in a tab and brings it to the front, for a person to use. The channel is closed with the tab.
	Show(ctx context.Context, url string) (<-chan struct{}, error)
	// Reload loads each tab's page anew, by GET.
	Reload()
	// Idle is the time since a client's last command.
	Idle() time.Duration
	// Loading reports whether a request of its pages awaits its answer.
	Loading() bool
	// Screenshot returns a PNG of the tab that was used last, or nil if there is none.
	Screenshot(ctx context.Context) ([]byte, error)
	// RoundTrip sends a test's own request through the gate and then the browser.
	RoundTrip(r *http.Request) (*http.Response, error)
	// TakeControl returns the label of the control that was used last, and forgets it.
	TakeControl() string
	// Settle waits for the answers to the writes that the session's pages have begun.
	Settle()
	// Stop ends the clients' use of the session, tells them reason, and takes every page down so that nothing more
	// can leave. Call Settle first.
	Stop(reason string)
	// RestoreStorage puts back the storage and cookies that the tabs of a stopped session changed.
	RestoreStorage(ctx context.Context) error
	// Close stops the session, and makes room for another.
	Close()
	// Transport returns the transport for the gate's own reads and undos. It outlives Stop.
	Transport() Transport
}

// Transport sends requests from inside the browser, with its login and past the gate. It does not follow redirects.
type Transport interface {
	// RoundTrip sends only a GET twice: after a 401, with a fresh token.
	RoundTrip(r *http.Request) (*http.Response, error)
	// ScriptCookies returns the cookies that a script at url can read, for apps that echo one as their CSRF token.
	ScriptCookies(ctx context.Context, url string) (map[string]string, error)
	// Relearn opens the app's home page in a tab that can only read, to learn the token that its scripts send.
	// It reports whether they sent one.
	Relearn(ctx context.Context) bool
	// Visit reports whether v is done. If it is not at first, the pages are opened in turn, in a tab of no test's.
	// That lets the app log in again by way of its identity provider, and shows the token that its scripts send.
	Visit(ctx context.Context, v Visit) bool
}

// Visit says where to go for a login.
type Visit struct {
	Pages []string
	// Allows decides on each request of the pages.
	Allows func(*Request) bool
	// Done is asked whenever a page has come to rest. Requests under its context set off no visit of their own.
	Done func(context.Context) bool
}
