package undo

import (
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
)

// OwnHeaders returns the headers that the application chose, without those
// that the browser sets and those that belong to one request only.
func OwnHeaders(header http.Header) http.Header {
	own := http.Header{}
	for name, values := range header {
		lower := strings.ToLower(name)
		prefixed := slices.ContainsFunc(foreignPrefixes, func(prefix string) bool {
			return strings.HasPrefix(lower, prefix)
		})
		perRequest := guess.PerRequest.In(lower)
		if !prefixed && !strings.Contains(browserHeaders, " "+lower+" ") && !perRequest {
			own[http.CanonicalHeaderKey(name)] = values
		}
	}
	return own
}

// A page under `next dev` crashes when a second request has the same x-nextjs-request-id.
var foreignPrefixes = []string{"sec-", "if-", ":", "proxy-", "x-nextjs-"}

const browserHeaders = " cookie origin referer host user-agent connection accept-encoding accept-language " +
	"content-length content-type content-encoding cache-control pragma priority range upgrade-insecure-requests " +
	"dnt traceparent tracestate baggage x-request-id request-id "

// credentials returns the headers that a page may need in order to know who asks.
func credentials(header http.Header) http.Header {
	out := http.Header{}
	for name, values := range header {
		if guess.IsSecret(name) && !guess.IsCSRF(name) {
			out[name] = values
		}
	}
	return out
}
