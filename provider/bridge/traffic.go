package bridge

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

const (
	// answerTimeout is how long the end of a page or of a test waits for the answer to a write.
	answerTimeout = 30 * time.Second
	// passTimeout is how long it waits for other requests that are not GETs. One may carry a single-use refresh
	// token, whose successor the page must get to store; another may be a long poll.
	passTimeout = 2 * time.Second
	// maxPassed bounds what is kept of those requests to recognise spent tokens.
	maxPassed = 64 << 10
)

// traffic is what a session knows about requests that have not ended.
type traffic struct {
	offered map[string]*held  // to a client's routes, by interception id
	parked  map[string]*held  // by the id in the URL that they wait at
	resumed map[string]*held  // back from parking, by network id
	flights map[string]*held  // writes that were sent, by interception id
	writes  map[string]*write // requests that are not GETs, by network id
	hops    map[string]string // the last URL of each request, by network id
	sockets map[string]string // URLs of WebSockets that have sent nothing yet, by network id
	judging map[*target]int   // writes before the gate, by tab; nil stands for API requests
	turn    chan struct{}     // closed when the last write in line has been judged
	passed  []string          // bodies of recent requests that were neither GETs nor writes
}

func newTraffic() traffic {
	turn := make(chan struct{})
	close(turn)
	return traffic{
		offered: map[string]*held{}, parked: map[string]*held{}, resumed: map[string]*held{}, flights: map[string]*held{},
		writes: map[string]*write{}, hops: map[string]string{}, sockets: map[string]string{}, judging: map[*target]int{},
		turn: turn,
	}
}

// write is a request that is not a GET, as the Network domain reports it.
type write struct {
	tab   *target
	what  string
	since time.Time
	gated bool // it has been held
	sent  bool
}

func readOnly(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
}

// expect returns the entry of a write, which the Network and Fetch domains report in either order.
func (s *Session) expect(networkID string, tab *target) *write {
	if s.writes[networkID] == nil {
		s.writes[networkID] = &write{tab: tab, since: time.Now()}
	}
	return s.writes[networkID]
}

// finished forgets a request that has ended for its page.
func (s *Session) finished(networkID string) {
	delete(s.hops, networkID)
	for _, h := range s.flights {
		if h.NetworkID == networkID {
			s.land(h, nil)
		}
	}
	if s.writes[networkID] != nil {
		delete(s.writes, networkID)
		s.signal()
	}
}

// land tells the gate how a sent write ended, then lets the page have the response, if one came.
func (s *Session) land(h, answer *held) {
	delete(s.flights, h.RequestID)
	tab := h.target.tab
	s.judging[tab]++
	go func() {
		if answer == nil {
			h.verdict.Done(nil)
		} else {
			h.verdict.Done(answer.response())
			answer.deliver()
		}
		s.locked(func() { s.judged(tab) })
	}()
}

func (s *Session) judged(tab *target) {
	if s.judging[tab]--; s.judging[tab] == 0 {
		delete(s.judging, tab)
	}
	s.signal()
}

// abandonFlights gives up on the answers to t's writes, or with nil to all.
func (s *Session) abandonFlights(t *target) {
	for _, h := range s.flights {
		if t == nil || h.target == t {
			s.land(h, nil)
		}
	}
}

// failHeld fails the requests of tab that wait for a client's route.
func (s *Session) failHeld(tab *target) {
	for id, h := range s.offered {
		if h.target.tab == tab {
			delete(s.offered, id)
			h.fail()
		}
	}
}

// busy reports whether a write of tab, or with nil of any, is before the gate or awaits its answer.
func (s *Session) busy(tab *target) bool {
	if tab == nil {
		return len(s.judging)+len(s.flights) > 0
	}
	return s.judging[tab] > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.flights)), func(h *held) bool { return h.target.tab == tab })
}

// awaitWrites waits until tab, or with nil every tab, can be left without losing the answer to a request.
func (s *Session) awaitWrites(tab *target) {
	pending := func() bool {
		for _, w := range s.writes {
			if (tab == nil || w.tab == tab) && !w.tab.retired && (w.sent || !w.gated) && time.Since(w.since) < passTimeout {
				return true
			}
		}
		return false
	}
	s.await(passTimeout, func() bool { return !pending() })
	s.await(answerTimeout, func() bool { return !s.busy(tab) })
}

// Settle waits for the answers to the writes that the session's pages have begun.
func (s *Session) Settle() {
	var tabs []*target
	s.locked(func() { tabs = slices.Collect(maps.Values(s.tabs)) })
	s.settleTabs(tabs)
	s.await(answerTimeout, func() bool { return s.ended || !s.busy(nil) })
}

func (s *Session) settleTabs(tabs []*target) {
	var group sync.WaitGroup
	for _, tab := range tabs {
		group.Go(func() {
			tab.flush()
			var waited bool
			s.locked(func() { waited = len(s.writes) > 0 || s.busy(tab) })
			if waited {
				s.awaitWrites(tab)
				tab.flush() // the page's turn to store what it was sent
			}
		})
	}
	group.Wait()
}

// flush returns once the page has reported the requests that it began so far. A hung page is not waited for.
func (t *target) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), passTimeout/4)
	defer cancel()
	_ = t.session.browser.conn.Call(ctx, t.SessionID, "Runtime.evaluate", cdp.Object{"expression": "0"}, nil)
}
