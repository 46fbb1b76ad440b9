package storage

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// maxHistory bounds the earlier entries that are kept, whose tokens a running test may still have.
const maxHistory = 32

// Renewal is a sessionStorage entry that has a renewed token.
type Renewal struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Swaps are the old and the new texts. Other tabs have their own state around them.
	Swaps [][2]string `json:"swaps"`
}

// Lent holds, for each origin, the sessionStorage that a test's tabs begin with. It is safe for concurrent use.
type Lent struct {
	// Spread gives renewed tokens to every tab that has the old ones, the person's included.
	Spread func(ctx context.Context, origin string, renewed []Renewal)

	// spreading keeps tabs from being read while they still have a token that is known to be spent.
	spreading sync.RWMutex

	mu      sync.Mutex
	history map[string][]map[string]string // oldest first
}

// Entries returns a copy of an origin's entries.
func (l *Lent) Entries(origin string) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := map[string]string{}
	if all := l.history[origin]; len(all) > 0 {
		maps.Copy(entries, all[len(all)-1])
	}
	return entries
}

// History returns what an origin's entries have been, the current ones last.
func (l *Lent) History(origin string) []map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.history[origin])
}

// Forget drops the entries of all origins.
func (l *Lent) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = nil
}

// Borrow replaces an origin's entries with those that read finds in a tab, if it finds any.
func (l *Lent) Borrow(origin string, read func() map[string]string) {
	l.spreading.RLock()
	defer l.spreading.RUnlock()
	if entries := read(); entries != nil {
		l.set(origin, entries)
	}
}

func (l *Lent) set(origin string, entries map[string]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.history == nil {
		l.history = map[string][]map[string]string{}
	}
	if all := l.history[origin]; len(all) == 0 || !maps.Equal(all[len(all)-1], entries) {
		l.history[origin] = append(all[max(0, len(all)-maxHistory):], entries)
	}
}

// Renew takes in tokens that a test's tab has renewed.
func (l *Lent) Renew(ctx context.Context, origin string, renewed []Renewal) {
	if len(renewed) == 0 {
		return
	}
	l.spreading.Lock()
	defer l.spreading.Unlock()
	entries := l.Entries(origin)
	for _, r := range renewed {
		entries[r.Key] = r.Value
	}
	l.set(origin, entries)
	l.Spread(ctx, origin, renewed)
}
