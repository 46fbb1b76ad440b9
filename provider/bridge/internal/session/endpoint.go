package session

import (
	"crypto/subtle"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/gorilla/websocket"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/lending"
)

// These headers name the real URL of a request that Playwright's API client hands to the bridge, and the hop before.
const (
	targetHeader = "Loaner-Url"
	fromHeader   = "Loaner-From"
)

const endpointPath = "/devtools/browser/"

// serveEndpoint serves the sessions' clients: the DevTools protocol on a WebSocket, and Playwright's API requests.
func (b *Browser) serveEndpoint(w http.ResponseWriter, r *http.Request) {
	id, secret, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, endpointPath), ".")
	s := b.session(id)
	switch {
	case r.Host != b.address:
		http.Error(w, "Loaner answers on 127.0.0.1 only", http.StatusForbidden)
	case s == nil || subtle.ConstantTimeCompare([]byte(secret), []byte(s.secret)) != 1:
		http.Error(w, lending.ErrEnded.Error(), http.StatusNotFound)
	case r.Header.Get(targetHeader) != "":
		s.serveRequest(w, r)
	default:
		// Browsers always send an Origin, and DevTools clients never do.
		upgrader := websocket.Upgrader{CheckOrigin: func(r *http.Request) bool { return r.Header.Get("Origin") == "" }}
		if ws, err := upgrader.Upgrade(w, r, nil); err == nil {
			s.hub.Serve(cdp.FromClient(ws))
		}
	}
}

// serveRequest sends one of Playwright's API requests through the gate and the browser.
func (s *Session) serveRequest(w http.ResponseWriter, r *http.Request) {
	target, err := url.Parse(r.Header.Get(targetHeader))
	var response *http.Response
	if err == nil {
		send := s.sender(r.URL.RawQuery)
		r = r.Clone(r.Context())
		r.URL = target
		if from, err := url.Parse(r.Header.Get(fromHeader)); err == nil && from.Host != "" {
			r.Response = &http.Response{Request: &http.Request{URL: from}}
		}
		r.Header.Del(targetHeader)
		r.Header.Del(fromHeader)
		response, err = send(r)
	}
	if err != nil {
		// The driver's hook turns this into an error, so that a refusal never passes for the app's answer.
		w.Header().Set("Loaner-Error", url.PathEscape(err.Error()))
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body)
}
