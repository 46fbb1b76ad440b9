package gate

import (
	"net/http"
	"net/url"

	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// Upgraded reports whether h is Chrome's own try of HTTPS for a page that the app has only over HTTP.
func (h *Held) Upgraded() bool {
	if h.Kind() != lending.Navigation || h.Answered() || h.Request.Method != http.MethodGet {
		return false
	}
	secure, err := weburl.Parse(h.Request.URL)
	if err != nil || secure.Scheme != "https" || secure.Port() != "" {
		return false
	}
	plain, k := *secure, h.keeper
	plain.Scheme = "http"
	allowed := func(u *url.URL) bool {
		return k.app.Harmless(&lending.Request{Method: http.MethodGet, URL: u, Kind: lending.Navigation})
	}
	redirected := k.hops[h.NetworkID] == plain.String()
	return !redirected && !allowed(secure) && allowed(&plain)
}
