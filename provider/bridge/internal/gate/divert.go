package gate

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// Chrome sends what it holds when the debugger goes away, and all that follows. So where that can happen, whatever may
// write is diverted to [weburl.HeldPath] first: by a standing rule of the extension's, or else by the guard script.
// Only the gate's verdict gives it its own URL back.

// reasonHeader marks a redirect that no server sent.
const reasonHeader = "Non-Authoritative-Reason"

// Undivert rewrites an event as if no request had been diverted. It reports false for one that tells of nothing else.
func Undivert(m *cdp.Message) bool {
	if !bytes.Contains(m.Params, []byte(weburl.HeldPath)) {
		return true
	}
	m.Params = bytes.ReplaceAll(m.Params, []byte(weburl.HeldPath), nil)
	hop := gjson.GetManyBytes(m.Params, "redirectResponse.headers."+reasonHeader, "redirectResponse.url", "request.url")
	return !hop[0].Exists() || withoutFragment(hop[1].Str) != hop[2].Str
}

func withoutFragment(address string) string {
	address, _, _ = strings.Cut(address, "#")
	return address
}

// needsOwnURL reports whether the page would notice that h was answered at its diverted URL: that is a document's
// address, and the base of a script's or a style sheet's links. For a script's request, the guard script hides it.
func (h *Held) needsOwnURL() bool {
	return h.diverted && h.keeper.Exempt != nil && h.NetworkID != "" && h.Kind() != lending.Script
}

// sendBack redirects an allowed request to its own URL, which the rule then lets it keep. It is held again there.
func (k *Keeper) sendBack(h *Held) {
	k.returning[h.NetworkID] = h
	h.Answer(http.StatusTemporaryRedirect, "", cdp.Header{Name: reasonHeader, Value: "Loaner"},
		cdp.Header{Name: "Location", Value: h.Request.URL + h.Request.URLFragment})
}

// returned sends h if it is a request that has come back from [Keeper.sendBack], and reports whether it is.
func (k *Keeper) returned(h *Held) bool {
	first := k.returning[h.NetworkID]
	if first == nil {
		return false
	}
	delete(k.returning, h.NetworkID)
	delete(k.flights, first.RequestID)
	first.revoke()
	h.from, h.rewrite, h.verdict, h.judged = first.from, first.rewrite, first.verdict, first.judged
	k.send(h)
	return true
}
