package bridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

var errNoInterception = &cdp.Error{Code: -32602, Message: "Invalid InterceptionId."}

// routing is a client's own use of the Fetch domain. The bridge owns the real one, and shows the client each request
// before the gate judges it.
type routing struct {
	patterns []routePattern
	auth     bool
}

type routePattern struct {
	url          *regexp.Regexp
	resourceType string
}

var globToRegexp = strings.NewReplacer(`\\\*`, `\*`, `\\\?`, `\?`, `\*`, `.*`, `\?`, `.`)

func parseRouting(m *cdp.Message) (*routing, error) {
	var params struct {
		Patterns           []struct{ URLPattern, ResourceType, RequestStage string }
		HandleAuthRequests bool
	}
	if err := decode(m, &params); err != nil {
		return nil, err
	}
	r := &routing{auth: params.HandleAuthRequests}
	for _, p := range params.Patterns {
		if p.RequestStage == "Response" {
			return nil, errors.New("responses cannot be intercepted in a browser lent by Loaner; use Route.Fetch and Route.Fulfill")
		}
		url, err := regexp.Compile("^" + globToRegexp.Replace(regexp.QuoteMeta(cmp.Or(p.URLPattern, "*"))) + "$")
		if err != nil {
			return nil, err
		}
		r.patterns = append(r.patterns, routePattern{url, p.ResourceType})
	}
	return r, nil
}

func (r *routing) wants(h *held) bool {
	return r != nil && (r.patterns == nil || slices.ContainsFunc(r.patterns, func(p routePattern) bool {
		return (p.resourceType == "" || p.resourceType == h.ResourceType) && p.url.MatchString(h.Request.URL)
	}))
}

// advance offers h to the next view that wants it, and to the gate when none is left.
func (s *Session) advance(h *held) {
	delete(s.offered, h.RequestID)
	for len(h.routes) > 0 {
		h.with, h.routes = h.routes[0], h.routes[1:]
		if h.with.routing.wants(h) {
			s.offered[h.RequestID] = h
			h.with.client.emit(h.with.id, "Fetch.requestPaused", s.mask(h.event))
			return
		}
	}
	s.judge(h)
}

// stopRouting passes on the requests that v was holding.
func (v *view) stopRouting() {
	v.routing = nil
	s := v.client.session
	for _, h := range s.offered {
		if h.with == v {
			s.advance(h)
		}
	}
}

func (v *view) routeCommand(m *cdp.Message) {
	c, s := v.client, v.client.session
	relay := func(params any) {
		v.target.send(m.Method, params, func(result json.RawMessage, err error) { c.reply(m, result, err) })
	}
	h := s.offered[param(m, "requestId")]
	switch {
	case m.Method == "Fetch.enable":
		r, err := parseRouting(m)
		if err == nil {
			v.routing = r
		}
		c.reply(m, nil, err)
	case m.Method == "Fetch.disable":
		v.stopRouting()
		c.reply(m, nil, nil)
	case m.Method == "Fetch.continueWithAuth" && param(m, "authChallengeResponse.response") == "ProvideCredentials":
		relay(m.Params)
	case m.Method == "Fetch.continueWithAuth":
		relay(cancelAuth(m))
	case h == nil || h.with != v:
		c.reply(m, nil, errNoInterception)
	case m.Method == "Fetch.continueRequest":
		err := h.apply(m)
		if err == nil {
			s.advance(h)
		}
		c.reply(m, nil, err)
	case m.Method == "Fetch.failRequest":
		delete(s.offered, h.RequestID)
		relay(m.Params)
	case m.Method == "Fetch.fulfillRequest":
		v.fulfill(h, m)
	default:
		c.reply(m, nil, unavailable(m.Method))
	}
}

// apply records what a route changed, and puts the real credentials back where the client echoed the mask.
func (h *held) apply(m *cdp.Message) error {
	original := h.header()
	var change rewrite
	if err := decode(m, &change); err != nil {
		return err
	}
	if change.URL != "" && originOf(change.URL) == "" {
		return errors.New("a route can only continue to an http or https URL")
	}
	h.rewrite.URL, h.rewrite.Method = cmp.Or(change.URL, h.rewrite.URL), cmp.Or(change.Method, h.rewrite.Method)
	h.rewrite.PostData = cmp.Or(change.PostData, h.rewrite.PostData)
	if change.Headers != nil {
		for i, entry := range change.Headers {
			if strings.Contains(entry.Value, Masked) {
				change.Headers[i].Value = original.Get(entry.Name)
			}
		}
		h.rewrite.Headers = change.Headers
	}
	return nil
}

// fulfill answers h as the client says. Its cookies go through the jar, which keeps them off the login.
func (v *view) fulfill(h *held, m *cdp.Message) {
	s := v.client.session
	var params struct {
		RequestID       string        `json:"requestId"`
		ResponseCode    int           `json:"responseCode"`
		ResponsePhrase  string        `json:"responsePhrase,omitempty"`
		ResponseHeaders []headerEntry `json:"responseHeaders,omitempty"`
		Body            *string       `json:"body,omitempty"`
	}
	if err := decode(m, &params); err != nil {
		v.client.reply(m, nil, err)
		return
	}
	delete(s.offered, h.RequestID)
	cookies := toHeader(params.ResponseHeaders).Values("Set-Cookie")
	params.ResponseHeaders = slices.DeleteFunc(params.ResponseHeaders, func(entry headerEntry) bool {
		name := http.CanonicalHeaderKey(entry.Name)
		return name == "Set-Cookie" || name == "Clear-Site-Data"
	})
	v.client.replyLater(m, func() (any, error) {
		if err := s.cookies.setFromHeaders(s.ctx, h.Request.URL, cookies); err != nil {
			s.gate.Notice(Note, err.Error())
		}
		return nil, s.browser.conn.Call(s.ctx, h.target.SessionID, m.Method, params, nil)
	})
}

// authRequired lets a client answer an HTTP challenge. Otherwise the page gets the 401, and the person no dialog.
func (t *target) authRequired(m *cdp.Message) {
	for _, v := range t.views {
		if v.routing != nil && v.routing.auth {
			v.client.emit(v.id, m.Method, t.session.mask(m.Params))
			return
		}
	}
	t.send("Fetch.continueWithAuth", cancelAuth(m), nil)
}

func cancelAuth(m *cdp.Message) cdp.Object {
	return cdp.Object{"requestId": param(m, "requestId"), "authChallengeResponse": cdp.Object{"response": "CancelAuth"}}
}
