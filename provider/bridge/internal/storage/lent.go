package storage

import (
	"context"
	"maps"
	"sync"
)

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

	mu      sync.Mutex
	entries map[string]map[string]string
}

// Entries returns a copy of an origin's entries.
func (l *Lent) Entries(origin string) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := map[string]string{}
	maps.Copy(entries, l.entries[origin])
	return entries
}

// Set replaces an origin's entries.
func (l *Lent) Set(origin string, entries map[string]string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries = map[string]map[string]string{}
	}
	l.entries[origin] = entries
}

// Renew takes in tokens that a test's tab has renewed.
func (l *Lent) Renew(ctx context.Context, origin string, renewed []Renewal) {
	if len(renewed) == 0 {
		return
	}
	entries := l.Entries(origin)
	for _, r := range renewed {
		entries[r.Key] = r.Value
	}
	l.Set(origin, entries)
	l.Spread(ctx, origin, renewed)
}
