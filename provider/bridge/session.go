package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/scripts"
)

var errEnded = errors.New("the loan of the browser has ended")

// Session is one loan of a browser: the tabs of one test, behind one gate.
type Session struct {
	browser *Browser
	terms   Terms
	gate    Gate
	home    string // the origin of the app's home page
	id      string
	secret  string // in the URL that clients connect to; unlike the id, pages never learn it
	guard   string // the script that runs first in every frame and worker
	ctx     context.Context
	cancel  context.CancelFunc
	work    sync.WaitGroup // tabs and downloads that are being put away
	cookies *cookieJar

	// mu guards the fields below, and every client, view and target of the session.
	mu       sync.Mutex
	changed  chan struct{} // closed and replaced when something that await waits for may have changed
	ended    bool
	lastUsed time.Time
	lastView int
	clients  map[*client]bool
	tabs     map[string]*target // by target id
	traffic
	tokens    tokens
	storage   map[string]bool // origins whose storage the tabs changed
	downloads map[string]context.CancelFunc
}

// Open starts a session. It waits while the browser is at its limit of concurrent sessions.
func (b *Browser) Open(ctx context.Context, terms Terms, gate Gate) (*Session, error) {
	s := b.newSession(terms, gate)
	err := b.host.begin(ctx, s.id, terms)
	if err == nil {
		s.cookies, err = newCookieJar(ctx, b, terms.App)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	b.pool.filled.Do(func() { go b.fillPool(s.terms.App, b.pool.reserve(s.home)) })
	return s, nil
}

func (b *Browser) newSession(terms Terms, gate Gate) *Session {
	s := &Session{
		browser: b, terms: terms, gate: gate, home: originOf(terms.App.BaseURL), id: rand.Text(), secret: rand.Text(),
		changed: make(chan struct{}), lastUsed: time.Now(),
		clients: map[*client]bool{}, tabs: map[string]*target{}, traffic: newTraffic(),
		tokens: tokens{}, storage: map[string]bool{}, downloads: map[string]context.CancelFunc{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.guard = scripts.Guard(cdp.Object{
		"loan": s.id, "sockets": terms.App.Sockets, "controls": terms.Controls, "reportClicks": terms.ReportClicks,
		"loginName": loginName.String(), "fenced": b.Installation().Profile != "",
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sessions[s.id] = s
	return s
}

// URL is the DevTools endpoint of the session. Whoever has it can drive the session's tabs, so keep it out of logs.
func (s *Session) URL() string {
	return "ws://" + s.browser.address + "/devtools/browser/" + s.id + "." + s.secret
}

// Show opens url in a tab of the session and brings it to the front, for a person to use.
// The channel is closed when they close the tab.
func (s *Session) Show(ctx context.Context, url string) (<-chan struct{}, error) {
	tab, err := s.openOwnTab(url)
	if err != nil {
		return nil, err
	}
	s.locked(func() { tab.spent = true })
	return tab.gone, s.browser.conn.Call(ctx, tab.SessionID, "Page.bringToFront", nil, nil)
}

// openOwnTab opens a tab that no client sees.
func (s *Session) openOwnTab(url string) (*target, error) {
	c := s.newClient(nil)
	s.locked(func() {
		if !s.ended {
			s.clients[c] = true
		}
	})
	return s.openTab(c, defaultContext, url)
}

// Reload loads each tab's page anew, by GET.
func (s *Session) Reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tab := range s.tabs {
		tab.send("Page.navigate", cdp.Object{"url": tab.url}, nil)
	}
}

// Idle is the time since a client's last command.
func (s *Session) Idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.lastUsed)
}

// Screenshot returns a PNG of the tab that was used last, or nil if there is none.
func (s *Session) Screenshot(ctx context.Context) ([]byte, error) {
	s.mu.Lock()
	tabs := slices.Collect(maps.Values(s.tabs))
	slices.SortFunc(tabs, func(a, b *target) int { return b.lastUsed.Compare(a.lastUsed) })
	s.mu.Unlock()
	if len(tabs) == 0 {
		return nil, nil
	}
	var shot struct{ Data []byte }
	err := s.browser.conn.Call(ctx, tabs[0].SessionID, "Page.captureScreenshot", nil, &shot)
	return shot.Data, err
}

// Stop ends the clients' use of the session, tells them reason, and takes every page down so that nothing more can
// leave. Call [Session.Settle] first. [Session.Transport] keeps working.
func (s *Session) Stop(reason string) {
	s.mu.Lock()
	if !s.ended {
		s.ended = true
		s.cancel()
		for c := range s.clients {
			s.disconnect(c, errors.New(reason))
		}
		s.abandonFlights(nil)
	}
	s.mu.Unlock()
	s.work.Wait()
}

// RestoreStorage puts back the storage and cookies that the tabs of a stopped session changed.
func (s *Session) RestoreStorage(ctx context.Context) error {
	if err := errors.Join(s.restoreLedgers(ctx), s.cookies.restore(ctx)); err != nil {
		return fmt.Errorf("the browser's storage was not put back: %w", err)
	}
	return nil
}

// Close stops the session, and makes room for another.
func (s *Session) Close() {
	s.Stop(errEnded.Error())
	if s.terms.Login {
		s.shareTokens()
	}
	s.browser.host.end(s.id)
	s.browser.mu.Lock()
	defer s.browser.mu.Unlock()
	delete(s.browser.sessions, s.id)
}

// lose reports that the browser is gone. Nothing is left to wait for.
func (s *Session) lose(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		s.gate.Notice(Lost, reason)
	}
	for c := range s.clients {
		s.disconnect(c, errors.New(reason))
	}
	s.abandonFlights(nil)
}

// signal wakes await. The caller holds mu.
func (s *Session) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await waits until done, which runs under mu, is true, or limit has passed.
func (s *Session) await(limit time.Duration, done func() bool) bool {
	timeout := time.NewTimer(limit)
	defer timeout.Stop()
	for {
		s.mu.Lock()
		finished, changed := done(), s.changed
		s.mu.Unlock()
		if finished {
			return true
		}
		select {
		case <-changed:
		case <-timeout.C:
			return false
		case <-s.browser.closed:
			return false
		}
	}
}

// locked runs f under mu.
func (s *Session) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}
