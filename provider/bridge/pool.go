package bridge

import (
	"context"
	"fmt"
	"sync"
)

// maxIdleTabs bounds the blank tabs that wait for the next test.
const maxIdleTabs = 4

// pool keeps blank tabs for reuse, since a new tab costs a window and a renderer process.
type pool struct {
	filled sync.Once
	mu     sync.Mutex
	slots  []slot
}

type slot struct {
	origin string      // that its about:blank has
	tab    chan tabRef // yields the tab once it is clean, or closes if cleaning failed
}

// reserve makes room for a tab that is still being cleaned. It returns nil when the pool is full.
func (p *pool) reserve(origin string) chan<- tabRef {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.slots) >= maxIdleTabs {
		return nil
	}
	tab := make(chan tabRef, 1)
	p.slots = append(p.slots, slot{origin, tab})
	return tab
}

// take returns the tab that has waited longest, and its origin; "" when there is none.
func (p *pool) take() (tabRef, string) {
	for {
		p.mu.Lock()
		if len(p.slots) == 0 {
			p.mu.Unlock()
			return tabRef{}, ""
		}
		first := p.slots[0]
		p.slots = p.slots[1:]
		p.mu.Unlock()
		if tab, ok := <-first.tab; ok {
			return tab, first.origin
		}
	}
}

func (p *pool) drain() []tabRef {
	var tabs []tabRef
	for tab, origin := p.take(); origin != ""; tab, origin = p.take() {
		tabs = append(tabs, tab)
	}
	return tabs
}

// blankTab returns a used tab of origin, or else a new one.
func (b *Browser) blankTab(ctx context.Context, origin string) (tab tabRef, used bool, err error) {
	for tab, has := b.pool.take(); has != ""; tab, has = b.pool.take() {
		// The person may have closed it, or gone somewhere in it, while it waited.
		var answer struct{ TargetInfo struct{ URL string } }
		err := b.conn.Call(ctx, tab.SessionID, "Target.getTargetInfo", nil, &answer)
		if err == nil && answer.TargetInfo.URL == blankURL && has == origin {
			return tab, true, nil
		}
		b.discard(tab)
	}
	if tab, err = b.host.openTab(ctx, false); err != nil {
		err = fmt.Errorf("open a tab in browser %q: %w", b.name, err)
	}
	return tab, false, err
}

// fillPool prepares a process's first tab, which it can do while the client is still starting.
func (b *Browser) fillPool(app App, slot chan<- tabRef) {
	if slot == nil {
		return
	}
	defer close(slot)
	ctx, cancel := background()
	defer cancel()
	ref, err := b.host.openTab(ctx, false)
	if err != nil {
		return
	}
	s := b.newSession(Terms{App: app}, &scoutGate{app: app})
	defer s.Close()
	var tab *target
	s.locked(func() { tab = s.addTab(ref, s.newClient(nil), defaultContext) })
	defer s.locked(tab.forget)
	if b.callAll(ctx, ref.SessionID, tab.guardCommands()...) != nil || tab.leave(ctx, s.id) != nil {
		b.discard(ref)
		return
	}
	tab.recycle(ctx, slot)
}
