package bridge

import (
	"context"
	"fmt"
	"sync"
)

// maxIdleTabs bounds the blank tabs that wait for the next test.
const maxIdleTabs = 4

// pool keeps blank tabs for reuse, since a new tab costs a new renderer process.
type pool struct {
	mu   sync.Mutex
	tabs []chan tabRef // each yields its tab once it is clean, or closes if cleaning failed
}

// reserve makes room for a tab that is still being cleaned. It returns nil when the pool is full.
func (p *pool) reserve() chan<- tabRef {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.tabs) >= maxIdleTabs {
		return nil
	}
	slot := make(chan tabRef, 1)
	p.tabs = append(p.tabs, slot)
	return slot
}

// take returns the tab that has waited longest.
func (p *pool) take() (tabRef, bool) {
	for {
		p.mu.Lock()
		if len(p.tabs) == 0 {
			p.mu.Unlock()
			return tabRef{}, false
		}
		slot := p.tabs[0]
		p.tabs = p.tabs[1:]
		p.mu.Unlock()
		if tab, ok := <-slot; ok {
			return tab, true
		}
	}
}

func (p *pool) drain() []tabRef {
	var tabs []tabRef
	for tab, ok := p.take(); ok; tab, ok = p.take() {
		tabs = append(tabs, tab)
	}
	return tabs
}

// blankTab returns a tab from the pool, or else a new one.
func (b *Browser) blankTab(ctx context.Context) (tabRef, error) {
	for tab, ok := b.pool.take(); ok; tab, ok = b.pool.take() {
		// The person may have closed it, or gone somewhere in it, while it waited.
		var answer struct{ TargetInfo struct{ URL string } }
		err := b.conn.Call(ctx, tab.SessionID, "Target.getTargetInfo", nil, &answer)
		if err == nil && answer.TargetInfo.URL == blankURL {
			return tab, nil
		}
		_ = b.host.closeTab(ctx, tab)
	}
	tab, err := b.host.openTab(ctx, false)
	if err != nil {
		return tab, fmt.Errorf("open a tab in browser %q: %w", b.name, err)
	}
	return tab, nil
}
