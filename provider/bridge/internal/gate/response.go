package gate

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/guess"
	"github.com/loaner/loaner/provider/lending"
)

// answered handles the response to a write or a navigation, which Chrome holds until the gate has seen it.
func (k *Keeper) answered(response *Held) {
	h := k.flights[response.RequestID]
	if answered := k.awaited[response.NetworkID]; answered != nil {
		delete(k.awaited, response.NetworkID)
		answered()
	}
	if h == nil {
		response.deliver()
		return
	}
	k.land(h, response)
}

// deliver lets the page have a response. A redirect to another program's URL would take the debugger off the tab.
func (h *Held) deliver() {
	next, err := url.Parse(h.ResponseHeader("Location"))
	if h.ResponseStatusCode/100 == 3 && err == nil && !slices.Contains([]string{"", "http", "https"}, next.Scheme) {
		h.keeper.Notice(lending.Note, "a redirect to a "+next.Scheme+": link was not followed")
		h.Drop()
		return
	}
	// The browser itself acts on these headers, past the debugger.
	headers := slices.DeleteFunc(slices.Clone(h.ResponseHeaders), func(entry cdp.Header) bool {
		name := http.CanonicalHeaderKey(entry.Name)
		return name == "Speculation-Rules" || name == "Reporting-Endpoints"
	})
	if len(headers) == len(h.ResponseHeaders) {
		h.Post(h.Continue())
		return
	}
	h.Send("Fetch.continueResponse", cdp.Object{
		"requestId": h.RequestID, "responseCode": h.ResponseStatusCode, "responseHeaders": headers,
	}, nil)
}

// response reads a held response for the gate.
func (h *Held) response() *lending.Response {
	if h.ResponseStatusCode == 0 {
		return nil
	}
	r := &lending.Response{Status: h.ResponseStatusCode, Header: cdp.ToHTTP(h.ResponseHeaders)}
	r.Header.Del("Set-Cookie")
	if r.Header.Get("Location") == "" || r.Status/100 != 3 {
		r.Body = h.responseBody(r.Header)
	}
	return r
}

// responseBody reads a body that may name what a write created. A stream or a download is left to the page.
func (h *Held) responseBody(header http.Header) []byte {
	if guess.Stream(header.Get("Content-Type")) ||
		strings.HasPrefix(header.Get("Content-Disposition"), "attachment") {
		return nil
	}
	ctx, cancel := cdp.Background()
	defer cancel()
	var answer struct{ Body []byte } // always in base64
	_ = h.Call(ctx, "Fetch.getResponseBody", cdp.Object{"requestId": h.RequestID}, &answer)
	return answer.Body
}
