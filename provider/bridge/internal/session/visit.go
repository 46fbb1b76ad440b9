package session

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/loaner/loaner/internal/lending"
	"github.com/loaner/loaner/provider/bridge/internal/tabs"
)

const (
	// visitTimeout bounds the visit that learns an app's token. It ends early after some looks in a row find the page
	// loaded and quiet: a few once it has sent a token, and more until then.
	visitTimeout             = 30 * time.Second
	visitLook                = 100 * time.Millisecond
	looksAfter, looksWithout = 4, 20
)

// Relearn opens the app's home page in a tab that can only read, to learn the token that its scripts send.
// It reports whether they sent one.
func (t *Transport) Relearn(ctx context.Context) bool {
	b := t.browser
	b.visiting.Lock()
	defer b.visiting.Unlock()
	g := &visitGate{app: t.app}
	s := b.newSession(lending.Terms{App: t.app}, g)
	defer s.Close()
	tab, err := s.hub.OpenOwn(t.app.BaseURL)
	if err != nil {
		return false
	}
	s.awaitQuiet(ctx, tab, g)
	s.Settle()
	s.Stop(lending.ErrEnded.Error())
	b.tokens.Adopt(&s.gate.Tokens)
	t.own.Adopt(&s.gate.Tokens)
	_ = s.restoreLedgers(ctx) // a best effort: the visit was no test's doing
	return len(s.gate.Tokens.Values()) > 0
}

// awaitQuiet counts looks and not time, as a page that is busy or starved answers none.
func (s *Session) awaitQuiet(ctx context.Context, tab *tabs.Target, g *visitGate) {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	const loaded = `location.href != "about:blank" && document.readyState == "complete"`
	for looks, needed := 0, looksWithout; looks < needed && ctx.Err() == nil; looks++ {
		complete, _ := tab.Holds(ctx, loaded)
		var loading bool
		if s.monitor.Await(visitLook, func() bool { loading = s.gate.Loading(); return tab.Retired }) {
			return
		}
		learned := len(s.gate.Tokens.Values()) > 0
		if asked := g.asked.Swap(false); !learned && (asked || loading || !complete) {
			looks = 0
		}
		if learned && needed == looksWithout {
			looks, needed = 0, looksAfter
		}
	}
}

// visitGate lets harmless requests through, and records nothing.
type visitGate struct {
	app   lending.App
	asked atomic.Bool // since the last look
}

func (g *visitGate) Judge(_ context.Context, r *lending.Request) lending.Verdict {
	g.asked.Store(true)
	if g.app.Harmless(r) {
		return lending.Verdict{Action: lending.Send}
	}
	return lending.Verdict{}
}

func (*visitGate) Notice(lending.NoticeKind, string) {}

func (*visitGate) AllowsDownload(string) bool { return false }
