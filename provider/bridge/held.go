package bridge

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// headerEntry is a header as the Fetch domain lists it.
type headerEntry struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func toHeader(entries []headerEntry) http.Header {
	header := http.Header{}
	for _, entry := range entries {
		header.Add(entry.Name, entry.Value)
	}
	return header
}

// pause is a Fetch.requestPaused event.
type pause struct {
	RequestID, NetworkID, FrameID, ResourceType string
	Request                                     struct {
		URL, URLFragment, Method string
		Headers                  map[string]string
		HasPostData              bool
		PostDataEntries          []struct{ Bytes []byte }
	}
	ResponseStatusCode  int
	ResponseErrorReason string
	ResponseHeaders     []headerEntry
}

func (p *pause) answered() bool { return p.ResponseStatusCode != 0 || p.ResponseErrorReason != "" }

// rewrite is what a client's route changed in a request.
type rewrite struct {
	URL      string        `json:"url,omitempty"`
	Method   string        `json:"method,omitempty"`
	PostData *[]byte       `json:"postData,omitempty"`
	Headers  []headerEntry `json:"headers,omitempty"`
}

// held is a request that Chrome has paused.
type held struct {
	pause
	target  *target
	event   json.RawMessage
	from    string  // the hop before
	routes  []*view // the views that have yet to see it
	with    *view   // the view that has it now
	rewrite rewrite
	verdict Verdict
}

// header returns the headers as they will be sent, credentials included.
func (h *held) header() http.Header {
	if h.rewrite.Headers != nil {
		return toHeader(h.rewrite.Headers)
	}
	header := make(http.Header, len(h.Request.Headers))
	for name, value := range h.Request.Headers {
		header.Add(name, value)
	}
	return header
}

// request describes h for the gate.
func (h *held) request() (*Request, error) {
	u, err := url.Parse(cmp.Or(h.rewrite.URL, h.Request.URL))
	if err != nil {
		// Chrome sends a stray percent sign as it is.
		if u, err = url.Parse(strayPercent.ReplaceAllString(cmp.Or(h.rewrite.URL, h.Request.URL), "%25$1")); err != nil {
			return nil, err
		}
	}
	r := &Request{
		Method: strings.ToUpper(cmp.Or(h.rewrite.Method, h.Request.Method)), URL: u, Header: h.header(),
		Kind: h.kind(), RedirectedFrom: h.from,
	}
	r.Page = h.page(r.Header.Get("Referer"))
	if h.rewrite.PostData != nil {
		r.Body = *h.rewrite.PostData
		return r, nil
	}
	r.Partial = h.Request.HasPostData && len(h.Request.PostDataEntries) == 0
	for _, entry := range h.Request.PostDataEntries {
		r.Body = append(r.Body, entry.Bytes...)
		r.Partial = r.Partial || entry.Bytes == nil
	}
	return r, nil
}

func (h *held) kind() Kind {
	switch h.ResourceType {
	case "Document":
		if h.FrameID == h.target.tab.TargetID {
			return Navigation
		}
		return Frame
	case "Image", "Script", "Stylesheet", "Font", "Media", "TextTrack", "Manifest":
		return Subresource
	}
	return Script
}

// page is the document that sent the request. A form may target a new tab or an empty frame, and then only the
// Referer, which some apps do not send, or the surrounding page tells.
func (h *held) page(referer string) string {
	tab := h.target.tab
	if originOf(referer)+"/" == referer {
		referer = "" // cut down to its origin
	}
	candidates := []string{tab.frames[h.FrameID], referer, tab.url}
	if h.ResourceType == "Document" && h.from == "" {
		candidates[0], candidates[1] = referer, candidates[0]
	}
	if tab.opener != nil {
		candidates = append(candidates, tab.opener.url)
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, "http") {
			return candidate
		}
	}
	return ""
}

// fail ends the request. An aborted navigation leaves the page as it was, for the screenshot.
func (h *held) fail() {
	reason := "BlockedByClient"
	if h.kind() == Navigation {
		reason = "Aborted"
	}
	h.target.send("Fetch.failRequest", cdp.Object{"requestId": h.RequestID, "errorReason": reason}, nil)
}

// fulfill answers the request locally, in a way that any origin may read.
func (h *held) fulfill(status int, body string, headers ...headerEntry) {
	sent := h.header()
	headers = append(headers,
		headerEntry{"Cache-Control", "no-store"},
		headerEntry{"Access-Control-Allow-Origin", cmp.Or(sent.Get("Origin"), "*")},
		headerEntry{"Access-Control-Allow-Credentials", "true"})
	for _, asked := range []string{"Method", "Headers"} {
		if value := sent.Get("Access-Control-Request-" + asked); value != "" {
			headers = append(headers, headerEntry{"Access-Control-Allow-" + strings.TrimSuffix(asked, "s") + "s", value})
		}
	}
	h.target.send("Fetch.fulfillRequest", cdp.Object{
		"requestId": h.RequestID, "responseCode": status, "responseHeaders": headers, "body": []byte(body),
	}, nil)
}
