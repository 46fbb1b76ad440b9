package helper

import (
	"net/http"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// An empty document on the app's origin comes in two kinds. Chrome takes one that the bridge makes up for a public
// page, and its Local Network Access rules keep that from reaching a private address, unless it is its own secure
// origin. One that the server sent has the server's address: it is the answer to a HEAD request, so it has no content.

// BlankPage has an icon, so that Chrome asks the server for none.
const BlankPage = `<!doctype html><title>Loaner</title><link rel="icon" href="data:,">`

var htmlType = cdp.Header{Name: "Content-Type", Value: "text/html"}

// MadeUp answers a paused navigation with html.
func MadeUp(p *cdp.RequestPaused, html string, headers ...cdp.Header) cdp.Command {
	return p.Fulfill(http.StatusOK, html, append(headers, htmlType)...)
}

// AskServer turns a paused navigation into a HEAD request for address.
func AskServer(p *cdp.RequestPaused, address string) cdp.Command {
	return cdp.Do("Fetch.continueRequest", cdp.Object{
		"requestId": p.RequestID, "method": http.MethodHead, "url": address, "interceptResponse": true,
	})
}

// QuietPath is asked for, as servers expect requests for it whether or not it exists.
const QuietPath = "/robots.txt"

// UseAnswer makes a document of the answer to AskServer, whatever its status, or else makes one up.
func UseAnswer(p *cdp.RequestPaused) cdp.Command {
	header := cdp.ToHTTP(p.ResponseHeaders)
	kind := header.Get("Content-Type")
	shown := kind == "" || strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "text/plain") ||
		strings.Contains(kind, "/json") || strings.Contains(kind, "/xml")
	if p.ResponseStatusCode == 0 || header.Get("Location") != "" || !shown {
		return MadeUp(p, BlankPage)
	}
	return cdp.Do("Fetch.continueResponse", cdp.Object{
		"requestId": p.RequestID, "responseCode": http.StatusOK, "responsePhrase": "OK",
		"responseHeaders": []cdp.Header{htmlType},
	})
}
