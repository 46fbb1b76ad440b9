package bridge

import (
	"net/http"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// Empty documents on the app's origin come in two kinds. Chrome takes one that the bridge makes up for a public page,
// and its Local Network Access rules keep that from reaching a private address, unless it is its own secure origin.
// One that the server sent has the server's address: it is the answer to a HEAD request, so it has no content.

// emptyPage has an icon, so that Chrome asks the server for none.
const emptyPage = `<!doctype html><title>Loaner</title><link rel="icon" href="data:,">`

// madeUp answers a paused navigation with html.
func (p *pause) madeUp(html string, headers ...headerEntry) command {
	return command{"Fetch.fulfillRequest", cdp.Object{
		"requestId": p.RequestID, "responseCode": http.StatusOK, "body": []byte(html),
		"responseHeaders": append(headers, headerEntry{"Content-Type", "text/html"}),
	}}
}

// askServer turns a paused navigation into a HEAD request for address.
func (p *pause) askServer(address string) command {
	return command{"Fetch.continueRequest", cdp.Object{
		"requestId": p.RequestID, "method": http.MethodHead, "url": address, "interceptResponse": true,
	}}
}

// quietPath is asked for, as servers expect requests for it whether or not it exists.
const quietPath = "/robots.txt"

// useAnswer makes a document of the answer to askServer, whatever its status, or else makes one up.
func (p *pause) useAnswer() command {
	header := toHeader(p.ResponseHeaders)
	kind := header.Get("Content-Type")
	shown := kind == "" || strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "text/plain") ||
		strings.Contains(kind, "/json") || strings.Contains(kind, "/xml")
	if p.ResponseStatusCode == 0 || header.Get("Location") != "" || !shown {
		return p.madeUp(emptyPage)
	}
	return command{"Fetch.continueResponse", cdp.Object{
		"requestId": p.RequestID, "responseCode": http.StatusOK, "responsePhrase": "OK",
		"responseHeaders": []headerEntry{{"Content-Type", "text/html"}},
	}}
}

// trustworthy reports whether Chrome counts origin as secure.
func trustworthy(origin string) bool {
	host := strings.TrimPrefix(origin, "http://")
	name, _, _ := strings.Cut(host, ":")
	return strings.HasPrefix(origin, "https:") || strings.HasPrefix(host, "127.") || strings.HasPrefix(host, "[::1]") ||
		strings.HasSuffix("."+name, ".localhost")
}
