// Package gate holds the words that all stages share: the request, the verdict on it, and the reasons to hold it back.
package gate

import (
	"context"
	"net/http"
	"net/url"
)

// Kind says what in the browser made a request.
type Kind int

// The kinds of request.
const (
	Navigation  Kind = iota // the top frame's document
	Frame                   // an iframe's document
	Subresource             // an image, script, style sheet, font or media file
	Script                  // fetch, XHR, a beacon, and all else
	Socket                  // a WebSocket message
)

// Request is a request that the browser holds back until it has been judged.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
	// Partial says that the browser withheld some or all of the body's bytes.
	Partial bool
	Kind    Kind
	// Page is the URL of the document that sent the request.
	Page string
	// RedirectedFrom is the URL of the previous hop, if there was one.
	RedirectedFrom string
	// Control is the label of the control that was clicked or changed just before, if that is known.
	Control string
	// Prompted says that a control of this very page has been used, or a key pressed, so that it may follow from that.
	Prompted bool
	// Passwords has what the pages' password inputs hold, by their names.
	Passwords url.Values
	// Filled has what script had put into blank controls of this page, by the time that the test came to each.
	Filled url.Values
}

// Response is the application's answer to a write.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// Unsent is set, and nothing else, for a request that certainly never left.
	Unsent bool
}

// Action is what must happen to a request. The zero Action sends nothing.
type Action int

// The actions.
const (
	Refuse  Action = iota // fail the request; the test has failed
	Send                  // let it go
	Block                 // fail it quietly
	Swallow               // answer it locally, and never send it
	Park                  // take it off its URL, call Wait, and present it again
)

func (a Action) String() string {
	return [...]string{"refuse", "send", "block", "swallow", "park"}[a]
}

// Verdict is the decision on one request.
type Verdict struct {
	Action Action
	Reason string
	// Done is set when a write is sent. Call it once, before the page sees the
	// response, with nil when the outcome is unknown.
	Done func(*Response)
	// Answered may be set when a read is sent. Call it as soon as the response begins.
	Answered func()
	// Wait is set with Park. It returns when the request is worth presenting again.
	Wait func(context.Context) error
}
