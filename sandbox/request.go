package sandbox

import (
	"net/http"
	"net/url"

	"github.com/loaner/loaner/sandbox/internal/gate"
)

// Browser reaches the application with a browser's login. RoundTrip makes one
// hop: a redirect comes back as it is. It adds the cookies and the
// application's current credential headers itself, and honours Referer and Origin.
//
// A Browser may also have the method
//
//	ScriptCookies(ctx context.Context, url string) (map[string]string, error)
//
// which returns the cookies that page script can read, for CSRF tokens kept in one.
//
// Deprecated: only Loaner itself has a use for this.
type Browser interface{ http.RoundTripper }

// Request is a request that the browser holds back until it has been judged.
//
// Deprecated: only Loaner itself has a use for this.
type Request = gate.Request

// Kind says what in the browser made a request.
//
// Deprecated: only Loaner itself has a use for this.
type Kind = gate.Kind

// The kinds of request.
//
// Deprecated: only Loaner itself has a use for these.
const (
	Navigation  = gate.Navigation  // the top frame's document
	Frame       = gate.Frame       // an iframe's document
	Subresource = gate.Subresource // an image, script, style sheet, font or media file
	Script      = gate.Script      // fetch, XHR, a beacon, and all else
	Socket      = gate.Socket      // a WebSocket message
)

// Response is the application's answer to a write.
//
// Deprecated: only Loaner itself has a use for this.
type Response = gate.Response

// Verdict is the decision on one request.
//
// Deprecated: only Loaner itself has a use for this.
type Verdict = gate.Verdict

// Action is what must happen to a request. The zero Action sends nothing.
//
// Deprecated: only Loaner itself has a use for this.
type Action = gate.Action

// The actions.
//
// Deprecated: only Loaner itself has a use for these.
const (
	Refuse  = gate.Refuse  // fail the request; the test has failed
	Send    = gate.Send    // let it go
	Block   = gate.Block   // fail it quietly
	Swallow = gate.Swallow // answer it locally, and never send it
	Park    = gate.Park    // take it off its URL, call Wait, and present it again
)

// Write is a write that was kept as a draft.
type Write struct {
	// Verb is the effective verb, after _method and override headers.
	Verb string
	URL  string
	// Fields come from the query and the body. Nested JSON has dotted names,
	// and a file's value is its name.
	Fields url.Values
	Body   []byte
}
