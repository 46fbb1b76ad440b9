package bridge

import (
	"context"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

const (
	// scoutTimeout bounds the visit that learns an app's token. It ends early after some looks in a row find the page
	// loaded and quiet: a few once it has sent a token, and more until then.
	scoutTimeout             = 30 * time.Second
	scoutLook                = 100 * time.Millisecond
	looksAfter, looksWithout = 4, 20
)

// tokens holds the values of tokenHeaders that the app's scripts sent last, by origin and header name.
type tokens map[string]map[string]string

func (t tokens) put(origin, name, value string) {
	if t[origin] == nil {
		t[origin] = map[string]string{}
	}
	t[origin][name] = value
}

func (t tokens) values() []string {
	all := []string{}
	for _, headers := range t {
		for _, value := range headers {
			all = append(all, value)
		}
	}
	return all
}

// learnTokens notes the tokens of a request, so that snapshots and undos run as whoever sent it.
func (s *Session) learnTokens(r *Request) {
	for _, name := range tokenHeaders {
		if value := r.Header.Get(name); value != "" && !strings.Contains(value, Masked) {
			s.tokens.put(originOf(r.URL.String()), name, value)
		}
	}
}

// shareTokens makes what a stopped session learned the browser's default, and returns it.
func (s *Session) shareTokens() (learned tokens) {
	s.locked(func() { learned = maps.Clone(s.tokens) })
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	maps.Copy(s.browser.tokens, learned)
	return learned
}

// currentTokens returns the token headers for origin. A token that the app keeps in localStorage is read from there
// anew, since any tab may have rotated it.
func (t *Transport) currentTokens(ctx context.Context, origin string) (map[string]string, error) {
	headers := map[string]string{}
	t.browser.mu.Lock()
	maps.Copy(headers, t.browser.tokens[origin])
	t.browser.mu.Unlock()
	if s := t.session; s != nil {
		s.locked(func() { maps.Copy(headers, s.tokens[origin]) })
	}
	if len(headers) == 0 {
		return headers, nil
	}
	home, err := t.browser.helper(ctx, mainHelper(originOf(t.app.BaseURL)))
	if err == nil {
		err = home.call(ctx, "refresh", headers, &headers)
	}
	return headers, err
}

// Relearn opens the app's home page in a tab that can only read, to learn the token that its scripts send.
// It reports whether they sent one.
func (t *Transport) Relearn(ctx context.Context) bool {
	b := t.browser
	b.scouting.Lock()
	defer b.scouting.Unlock()
	gate := &scoutGate{app: t.app}
	s := b.newSession(Terms{App: t.app}, gate)
	defer s.Close()
	tab, err := s.openOwnTab(t.app.BaseURL)
	if err != nil {
		return false
	}
	s.awaitQuiet(ctx, tab, gate)
	s.Settle()
	s.Stop(errEnded.Error())
	learned := s.shareTokens()
	if t.session != nil {
		t.session.locked(func() {
			for origin := range learned {
				delete(t.session.tokens, origin)
			}
		})
	}
	_ = s.restoreLedgers(ctx) // a best effort: the visit was no test's doing
	return len(learned) > 0
}

// awaitQuiet counts looks and not time, as a page that is busy or starved answers none.
func (s *Session) awaitQuiet(ctx context.Context, tab *target, gate *scoutGate) {
	ctx, cancel := context.WithTimeout(ctx, scoutTimeout)
	defer cancel()
	const loaded = `location.href != "about:blank" && document.readyState == "complete"`
	for looks, needed := 0, looksWithout; looks < needed && ctx.Err() == nil; looks++ {
		var answer struct{ Result struct{ Value bool } }
		_ = s.browser.conn.Call(ctx, tab.SessionID, "Runtime.evaluate", cdp.Object{"expression": loaded}, &answer)
		var learned, loading bool
		if s.await(scoutLook, func() bool { learned, loading = len(s.tokens) > 0, len(s.hops) > 0; return tab.retired }) {
			return
		}
		if asked := gate.asked.Swap(false); !learned && (asked || loading || !answer.Result.Value) {
			looks = 0
		}
		if learned && needed == looksWithout {
			looks, needed = 0, looksAfter
		}
	}
}

// scoutGate lets harmless requests through, and records nothing.
type scoutGate struct {
	app   App
	asked atomic.Bool // since the last look
}

func (g *scoutGate) Judge(_ context.Context, r *Request) Verdict {
	g.asked.Store(true)
	if g.app.Harmless(r) {
		return Verdict{Action: Send}
	}
	return Verdict{}
}

func (*scoutGate) Notice(NoticeKind, string) {}

func (*scoutGate) AllowsDownload(string) bool { return false }
