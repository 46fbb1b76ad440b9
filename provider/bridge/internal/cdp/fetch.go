package cdp

import "net/http"

// Header is a header as the Fetch domain lists it.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ToHTTP returns a list of headers as Go has them.
func ToHTTP(entries []Header) http.Header {
	header := http.Header{}
	for _, entry := range entries {
		header.Add(entry.Name, entry.Value)
	}
	return header
}

// RequestPaused is Fetch.requestPaused.
type RequestPaused struct {
	RequestID, NetworkID, FrameID, ResourceType string
	Request                                     struct {
		URL, URLFragment, Method string
		Headers                  map[string]string
		HasPostData              bool
		PostDataEntries          []struct{ Bytes []byte }
	}
	ResponseStatusCode  int
	ResponseErrorReason string
	ResponseHeaders     []Header
}

// Answered reports whether it is the response that is held, and not the request.
func (p *RequestPaused) Answered() bool {
	return p.ResponseStatusCode != 0 || p.ResponseErrorReason != ""
}

// ResponseHeader returns the first header of a name in the response.
func (p *RequestPaused) ResponseHeader(name string) string {
	return ToHTTP(p.ResponseHeaders).Get(name)
}

// Continue lets the request or its response go on as it is.
func (p *RequestPaused) Continue() Command {
	return Do("Fetch.continueRequest", Object{"requestId": p.RequestID})
}

// Fail ends the request with one of the protocol's error reasons.
func (p *RequestPaused) Fail(reason string) Command {
	return Do("Fetch.failRequest", Object{"requestId": p.RequestID, "errorReason": reason})
}

// DeclineUpgrade fails Chrome's try of HTTPS for a public-style host, after which it loads the page over HTTP.
func (p *RequestPaused) DeclineUpgrade() Command { return p.Fail("ConnectionRefused") }

// Fulfill answers the request without sending it.
func (p *RequestPaused) Fulfill(status int, body string, headers ...Header) Command {
	return Do("Fetch.fulfillRequest", Object{
		"requestId": p.RequestID, "responseCode": status, "responseHeaders": headers, "body": []byte(body),
	})
}

// AuthRequired is Fetch.authRequired.
type AuthRequired struct {
	RequestID     string
	AuthChallenge struct{ Source, Origin string }
}

// CancelAuth gives the page its 401, and spares the person a dialog.
func CancelAuth(requestID string) Command {
	answer := Object{"response": "CancelAuth"}
	return Do("Fetch.continueWithAuth", Object{"requestId": requestID, "authChallengeResponse": answer})
}
