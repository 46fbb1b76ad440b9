package gate

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// Rewrite is what a client's route changed in a request.
type Rewrite struct {
	URL      string       `json:"url,omitempty"`
	Method   string       `json:"method,omitempty"`
	PostData *[]byte      `json:"postData,omitempty"`
	Headers  []cdp.Header `json:"headers,omitempty"`
}

// Held is a request, or its response, that Chrome has paused.
type Held struct {
	cdp.RequestPaused
	Source
	// Event is Chrome's own account of it, credentials included.
	Event json.RawMessage

	keeper  *Keeper
	from    string // the hop before
	rewrite Rewrite
	judged  *lending.Request
	verdict lending.Verdict
	// diverted is set if Chrome holds it at [weburl.HeldPath], and revoke while it is exempt from that.
	diverted bool
	revoke   func()
	unsent   bool // it was dropped after its verdict
	offline  bool // it was continued with no network
}

// Hold reads a Fetch.requestPaused event. After an error, drop the request.
func (k *Keeper) Hold(source Source, m *cdp.Message) (*Held, error) {
	paused, err := cdp.Decode[cdp.RequestPaused](m)
	h := &Held{RequestPaused: paused, Source: source, keeper: k}
	if h.Request.URL, h.diverted = weburl.Undiverted(h.Request.URL); h.diverted {
		Undivert(m)
	}
	h.Event = m.Params
	return h, err
}

// Apply records what a route changed, and puts the real credentials back where the client echoed the mask.
func (h *Held) Apply(change Rewrite) error {
	if change.URL != "" && weburl.Origin(change.URL) == "" {
		return errors.New("a route can only continue to an http or https URL")
	}
	h.rewrite.URL, h.rewrite.Method = cmp.Or(change.URL, h.rewrite.URL), cmp.Or(change.Method, h.rewrite.Method)
	h.rewrite.PostData = cmp.Or(change.PostData, h.rewrite.PostData)
	if change.Headers != nil {
		original := h.header()
		for i, entry := range change.Headers {
			if strings.Contains(entry.Value, lending.Masked) {
				change.Headers[i].Value = original.Get(entry.Name)
			}
		}
		h.rewrite.Headers = change.Headers
	}
	return nil
}

// header returns the headers as they will be sent, credentials included.
func (h *Held) header() http.Header {
	if h.rewrite.Headers != nil {
		return cdp.ToHTTP(h.rewrite.Headers)
	}
	header := make(http.Header, len(h.Request.Headers))
	for name, value := range h.Request.Headers {
		header.Add(name, value)
	}
	return header
}

// request describes h for the gate.
func (h *Held) request() (*lending.Request, error) {
	u, err := weburl.Parse(cmp.Or(h.rewrite.URL, h.Request.URL))
	if err != nil {
		return nil, err
	}
	r := &lending.Request{
		Method: strings.ToUpper(cmp.Or(h.rewrite.Method, h.Request.Method)), URL: u, Header: h.header(),
		Kind: h.Kind(), RedirectedFrom: h.from,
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

// Kind says what the request is for.
func (h *Held) Kind() lending.Kind {
	switch h.ResourceType {
	case "Document":
		if h.FrameID == h.Tab.ID {
			return lending.Navigation
		}
		return lending.Frame
	case "Image", "Script", "Stylesheet", "Font", "Media", "TextTrack", "Manifest":
		return lending.Subresource
	}
	return lending.Script
}

// page is the document that sent the request. A form may target a new tab or an empty frame, and then only the
// Referer, which some apps do not send, or the surrounding page tells.
func (h *Held) page(referer string) string {
	tab := h.Tab
	if weburl.Origin(referer)+"/" == referer {
		referer = "" // cut down to its origin
	}
	candidates := []string{tab.Frames[h.FrameID], referer, tab.URL}
	if h.ResourceType == "Document" && h.from == "" {
		candidates[0], candidates[1] = referer, candidates[0]
	}
	if tab.Opener != nil {
		candidates = append(candidates, tab.Opener.URL)
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, "http") {
			return candidate
		}
	}
	return ""
}

// Drop ends the request. An aborted navigation leaves the page as it was, for the screenshot.
func (h *Held) Drop() {
	reason := "BlockedByClient"
	if h.Kind() == lending.Navigation {
		reason = "Aborted"
	}
	h.Post(h.Fail(reason))
}

// Answer answers the request locally, in a way that any origin may read.
func (h *Held) Answer(status int, body string, headers ...cdp.Header) {
	h.Post(h.Fulfill(status, body, h.readable(headers...)...))
}

// explain answers with the verdict's reason. That is the status text too, which Chrome prints in the console whatever
// the page makes of the answer.
func (h *Held) explain() {
	text := "Not sent by Loaner: " + h.verdict.Reason
	h.Send("Fetch.fulfillRequest", cdp.Object{
		"requestId": h.RequestID, "responseCode": http.StatusForbidden, "body": []byte(text),
		"responsePhrase": strings.Join(strings.Fields(strings.Replace(text, "\n", "; ", 1)), " "),
		"responseHeaders": h.readable(
			cdp.Header{Name: "Content-Type", Value: "text/plain; charset=utf-8"},
			cdp.Header{Name: "X-Content-Type-Options", Value: "nosniff"},
			// The address may be another site's, whose storage the page must not reach.
			cdp.Header{Name: "Content-Security-Policy", Value: "sandbox allow-scripts"}),
	}, func(_ json.RawMessage, err error) {
		if err != nil {
			h.Drop()
		}
	})
}

// readable adds the headers that let any origin read a local answer.
func (h *Held) readable(headers ...cdp.Header) []cdp.Header {
	sent := h.header()
	headers = append(headers,
		cdp.Header{Name: "Cache-Control", Value: "no-store"},
		cdp.Header{Name: "Access-Control-Allow-Origin", Value: cmp.Or(sent.Get("Origin"), "*")},
		cdp.Header{Name: "Access-Control-Allow-Credentials", Value: "true"})
	for _, asked := range []string{"Method", "Headers"} {
		if value := sent.Get("Access-Control-Request-" + asked); value != "" {
			name := "Access-Control-Allow-" + strings.TrimSuffix(asked, "s") + "s"
			headers = append(headers, cdp.Header{Name: name, Value: value})
		}
	}
	return headers
}
