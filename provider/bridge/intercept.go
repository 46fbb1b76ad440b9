package bridge

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// parkPath is where a write waits for a lock. Chrome sends a paused request if the debugger goes away, so a write
// never waits at its real URL.
const parkPath = "/.loaner/wait/"

var strayPercent = regexp.MustCompile(`%([^[:xdigit:]]|[[:xdigit:]][^[:xdigit:]]|[[:xdigit:]]?$)`)

// paused takes a request through the clients' routes and then the gate.
func (t *target) paused(m *cdp.Message) {
	s, h := t.session, &held{target: t, event: m.Params}
	if err := json.Unmarshal(m.Params, &h.pause); err != nil {
		h.RequestID = param(m, "requestId")
		h.fail()
		return
	}
	if h.ownPage() {
		t.nextPlain = false
		return
	}
	if h.kind() == Navigation {
		t.nextPlain = h.answered() && isPlain(toHeader(h.ResponseHeaders))
	}
	if h.answered() {
		s.answered(h)
		return
	}
	if !readOnly(h.Request.Method) && h.NetworkID != "" {
		s.expect(h.NetworkID, t.tab).gated = true
		s.signal()
	}
	_, ticket, parked := strings.Cut(h.Request.URL, parkPath)
	switch {
	case t.retired:
		if !readOnly(h.Request.Method) {
			path, _, _ := strings.Cut(h.Request.URL, "?")
			s.gate.Notice(Note, "blocked "+h.Request.Method+" "+path+", which a page sent as it closed")
		}
		h.fail()
	case parked:
		s.waitAt(h, ticket)
	default:
		if earlier := s.resumed[h.NetworkID]; earlier != nil {
			delete(s.resumed, h.NetworkID)
			h.from, h.rewrite = earlier.from, earlier.rewrite
		} else {
			h.from = s.hops[h.NetworkID]
		}
		if h.NetworkID != "" {
			s.hops[h.NetworkID] = h.Request.URL
		}
		h.routes = slices.Clone(t.views)
		s.advance(h)
	}
}

// judge asks the gate about h. Writes are judged in the order that they were made.
func (s *Session) judge(h *held) {
	r, err := h.request()
	if err != nil || h.target.retired {
		h.fail()
		return
	}
	s.learnTokens(r)
	maskHeader(r.Header)
	tab, write := h.target.tab, !readOnly(r.Method)
	var before, mine chan struct{}
	if write {
		before, mine = s.turn, make(chan struct{})
		s.turn = mine
		s.judging[tab]++
	}
	leaving := !write && r.Kind == Navigation && s.busy(tab)
	go func() {
		if write {
			<-before
			defer close(mine)
		}
		if leaving {
			s.await(answerTimeout, func() bool { return !s.busy(tab) })
		}
		h.verdict = s.gate.Judge(s.ctx, r)
		if h.verdict.Action == Send && r.Kind == Navigation && s.cookies.tracked() {
			_, _ = s.browser.helper(s.ctx, mainHelper(originOf(r.URL.String()))) // it keeps the ledger of that origin's storage
		}
		s.locked(func() {
			s.carryOut(h, r)
			if write {
				s.judged(tab)
			}
		})
	}()
}

// judgeSocket tells the gate of a WebSocket message that the guard script held back.
func (s *Session) judgeSocket(r *Request, tab *target) {
	s.judging[tab]++
	go func() {
		s.gate.Judge(s.ctx, r)
		s.locked(func() { s.judged(tab) })
	}()
}

func (s *Session) carryOut(h *held, r *Request) {
	switch action := h.verdict.Action; {
	case action == Send:
		s.send(h, r)
	case h.target.retired:
		h.fail()
	case action == Swallow && (r.Kind == Script && r.Method != http.MethodOptions):
		h.fulfill(http.StatusOK, "{}", headerEntry{"Content-Type", "application/json"})
	case action == Swallow && h.ResourceType == "Document":
		h.fulfill(http.StatusResetContent, "") // the page stays as with a 204, after which Playwright's click would never return
	case action == Swallow:
		h.fulfill(http.StatusNoContent, "")
	case action == Redirect:
		h.fulfill(http.StatusSeeOther, "", headerEntry{"Location", h.verdict.Location})
	case action == Park:
		ticket := rand.Text()
		s.parked[ticket] = h
		s.expect(h.NetworkID, h.target.tab).gated = false // it is about to be held again
		h.fulfill(http.StatusTemporaryRedirect, "", headerEntry{"Location", originOf(h.Request.URL) + parkPath + ticket})
	default:
		h.fail()
	}
}

// send continues the original request, never a copy: Chrome may have withheld bytes of its body.
func (s *Session) send(h *held, r *Request) {
	watched := h.verdict.Done != nil
	if watched {
		s.flights[h.RequestID] = h
	}
	if h.target.retired {
		h.fail()
		s.abandonFlights(h.target)
		return
	}
	if w := s.writes[h.NetworkID]; w != nil {
		w.sent = true
	}
	if !watched && !readOnly(r.Method) && len(r.Body) <= maxPassed {
		s.passed = append(s.passed[max(0, len(s.passed)-63):], r.URL.RawQuery+" "+string(r.Body))
	}
	params := struct {
		rewrite
		RequestID         string `json:"requestId"`
		InterceptResponse bool   `json:"interceptResponse,omitempty"`
	}{h.rewrite, h.RequestID, watched || h.ResourceType == "Document"}
	h.target.send("Fetch.continueRequest", params, func(_ json.RawMessage, err error) {
		if err == nil {
			return
		}
		h.fail()
		s.locked(func() {
			if s.flights[h.RequestID] == h {
				s.land(h, nil)
			}
		})
	})
}

// answered handles the response to a write or a navigation, which Chrome holds until the gate has seen it.
func (s *Session) answered(response *held) {
	h := s.flights[response.RequestID]
	if h == nil {
		response.deliver()
		return
	}
	s.land(h, response)
}

// deliver lets the page have a response. A redirect to another program's URL would take the debugger off the tab.
func (h *held) deliver() {
	next, err := url.Parse(toHeader(h.ResponseHeaders).Get("Location"))
	if h.ResponseStatusCode/100 == 3 && err == nil && !slices.Contains([]string{"", "http", "https"}, next.Scheme) {
		h.target.session.gate.Notice(Note, "a redirect to a "+next.Scheme+": link was not followed")
		h.fail()
		return
	}
	// The browser itself acts on these headers, past the debugger.
	headers := slices.DeleteFunc(slices.Clone(h.ResponseHeaders), func(entry headerEntry) bool {
		return strings.EqualFold(entry.Name, "Speculation-Rules") || strings.EqualFold(entry.Name, "Reporting-Endpoints")
	})
	if len(headers) == len(h.ResponseHeaders) {
		h.target.send("Fetch.continueRequest", cdp.Object{"requestId": h.RequestID}, nil)
		return
	}
	h.target.send("Fetch.continueResponse", cdp.Object{
		"requestId": h.RequestID, "responseCode": h.ResponseStatusCode, "responseHeaders": headers,
	}, nil)
}

// response reads a held response for the gate.
func (h *held) response() *Response {
	if h.ResponseStatusCode == 0 {
		return nil
	}
	r := &Response{Status: h.ResponseStatusCode, Header: toHeader(h.ResponseHeaders)}
	r.Header.Del("Set-Cookie")
	if r.Header.Get("Location") == "" || r.Status/100 != 3 {
		r.Body = h.responseBody(r.Header)
	}
	return r
}

// responseBody reads a body that may name what a write created. A stream or a download is left to the page.
func (h *held) responseBody(header http.Header) []byte {
	if strings.Contains(header.Get("Content-Type"), "stream") || strings.HasPrefix(header.Get("Content-Disposition"), "attachment") {
		return nil
	}
	ctx, cancel := background()
	defer cancel()
	var answer struct{ Body []byte } // always in base64
	_ = h.target.session.browser.conn.Call(ctx, h.target.SessionID, "Fetch.getResponseBody", cdp.Object{"requestId": h.RequestID}, &answer)
	return answer.Body
}

// waitAt holds a parked write until its lock is free, then sends it back to its real URL to be judged again.
func (s *Session) waitAt(h *held, ticket string) {
	original, tab := s.parked[ticket], h.target.tab
	switch {
	case original == nil:
		h.fail()
		return
	case h.Request.Method == http.MethodOptions:
		h.fulfill(http.StatusNoContent, "")
		return
	}
	s.judging[tab]++
	go func() {
		err := original.verdict.Wait(s.ctx)
		s.locked(func() {
			defer s.judged(tab)
			delete(s.parked, ticket)
			if err != nil || tab.retired {
				h.fail()
				return
			}
			s.resumed[h.NetworkID] = original
			s.writes[h.NetworkID] = nil
			s.expect(h.NetworkID, tab)
			h.fulfill(http.StatusTemporaryRedirect, "", headerEntry{"Location", original.Request.URL})
		})
	}()
}
