package tabs

import (
	"context"
	"fmt"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
	"github.com/loaner/loaner/provider/bridge/internal/link"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
)

// maxIdleTabs bounds the blank tabs that wait for the next test.
const maxIdleTabs = 4

// Pool keeps blank tabs for reuse, since a new tab costs a window and a renderer process.
type Pool struct {
	link  *link.Link
	mu    sync.Mutex
	slots []entry
}

// NewPool returns an empty pool.
func NewPool(l *link.Link) *Pool { return &Pool{link: l} }

// Slot takes a tab once it is clean, and must then be closed.
type Slot chan<- link.Ref

type entry struct {
	origin string        // that its about:blank has
	tab    chan link.Ref // yields the tab once it is clean, or closes if cleaning failed
}

// Reserve makes room for a tab that is still being cleaned. It returns nil when the pool is full.
func (p *Pool) Reserve(origin string) Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.slots) >= maxIdleTabs {
		return nil
	}
	tab := make(chan link.Ref, 1)
	p.slots = append(p.slots, entry{origin, tab})
	return tab
}

// take returns the tab that has waited longest, and its origin; "" when there is none.
func (p *Pool) take() (link.Ref, string) {
	for {
		p.mu.Lock()
		if len(p.slots) == 0 {
			p.mu.Unlock()
			return link.Ref{}, ""
		}
		first := p.slots[0]
		p.slots = p.slots[1:]
		p.mu.Unlock()
		if tab, ok := <-first.tab; ok {
			return tab, first.origin
		}
	}
}

// Drain empties the pool.
func (p *Pool) Drain() []link.Ref {
	var tabs []link.Ref
	for tab, origin := p.take(); origin != ""; tab, origin = p.take() {
		tabs = append(tabs, tab)
	}
	return tabs
}

// blankTab returns a used tab of origin, or else a new one.
func (p *Pool) blankTab(ctx context.Context, origin string) (tab link.Ref, used bool, err error) {
	for tab, has := p.take(); has != ""; tab, has = p.take() {
		// The person may have closed it, or gone somewhere in it, while it waited.
		var answer struct{ TargetInfo struct{ URL string } }
		err := p.link.To(tab).Call(ctx, "Target.getTargetInfo", nil, &answer)
		if err == nil && answer.TargetInfo.URL == weburl.Blank && has == origin {
			return tab, true, nil
		}
		p.link.Discard(tab)
	}
	if tab, err = p.link.OpenTab(ctx, false); err != nil {
		err = fmt.Errorf("open a tab in browser %q: %w", p.link.Name, err)
	}
	return tab, false, err
}

// Prepare fills a slot with a new tab, which owner has for a moment. It waits.
func (s *Set) Prepare(owner Owner, slot Slot) {
	if slot == nil {
		return
	}
	defer close(slot)
	ctx, cancel := cdp.Background()
	defer cancel()
	ref, err := s.Link.OpenTab(ctx, false)
	if err != nil {
		return
	}
	var tab *Target
	s.Monitor.Do(func() {
		tab = s.add(ref, owner, "")
		delete(s.open, ref.TargetID)
	})
	defer s.Monitor.Do(tab.forget)
	if tab.CallAll(ctx, tab.guardCommands(false)...) != nil || tab.leave(ctx, s.Loan) != nil {
		s.Link.Discard(ref)
		return
	}
	tab.recycle(ctx, slot)
}
