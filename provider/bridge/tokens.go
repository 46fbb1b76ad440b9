package bridge

import (
	"context"
	"maps"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// scoutTimeout bounds the visit that learns an app's token, and scoutQuiet is the lull that ends it early.
	scoutTimeout = 10 * time.Second
	scoutQuiet   = 750 * time.Millisecond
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
	gate.last.Store(time.Now().UnixNano())
	s := b.newSession(Terms{App: t.app}, gate)
	defer s.Close()
	tab, err := s.openOwnTab(t.app.BaseURL)
	if err != nil {
		return false
	}
	for deadline := time.Now().Add(scoutTimeout); time.Now().Before(deadline) && ctx.Err() == nil; {
		var loading bool
		s.await(scoutQuiet/5, func() bool { loading = len(s.hops) > 0 && len(s.tokens) == 0; return tab.retired })
		if !loading && time.Since(time.Unix(0, gate.last.Load())) > scoutQuiet {
			break
		}
	}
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

// scoutGate lets harmless requests through, and records nothing.
type scoutGate struct {
	app  App
	last atomic.Int64 // when the last request came
}

func (g *scoutGate) Judge(_ context.Context, r *Request) Verdict {
	g.last.Store(time.Now().UnixNano())
	if g.app.Harmless(r) {
		return Verdict{Action: Send}
	}
	return Verdict{}
}

func (*scoutGate) Notice(NoticeKind, string) {}

func (*scoutGate) AllowsDownload(string) bool { return false }
