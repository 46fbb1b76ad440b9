package credentials

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/guess"
	"github.com/loaner/loaner/provider/bridge/internal/weburl"
	"github.com/loaner/loaner/provider/lending"
)

// Tokens holds the values of the token headers that the app's scripts sent last. Its zero value is empty.
type Tokens struct {
	mu       sync.Mutex
	byOrigin map[string]map[string]string // then by header name
}

// Learn notes the tokens of a request, so that snapshots and undos run as whoever sent it.
func (t *Tokens) Learn(r *lending.Request) {
	for _, name := range guess.TokenHeaders {
		if value := r.Header.Get(name); value != "" && !strings.Contains(value, lending.Masked) {
			origin := weburl.Origin(r.URL.String())
			headers := t.For(origin)
			headers[name] = value
			t.set(origin, headers)
		}
	}
}

func (t *Tokens) set(origin string, headers map[string]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byOrigin == nil {
		t.byOrigin = map[string]map[string]string{}
	}
	t.byOrigin[origin] = headers
}

func (t *Tokens) all() map[string]map[string]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.byOrigin)
}

// For returns a copy of an origin's tokens, by header name.
func (t *Tokens) For(origin string) map[string]string {
	headers := map[string]string{}
	maps.Copy(headers, t.all()[origin])
	return headers
}

// Values returns every token.
func (t *Tokens) Values() []string {
	values := []string{}
	for _, headers := range t.all() {
		values = slices.AppendSeq(values, maps.Values(headers))
	}
	return values
}

// Forget drops all tokens.
func (t *Tokens) Forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byOrigin = nil
}

// Adopt takes over newer's tokens, for each origin that it has any for.
func (t *Tokens) Adopt(newer *Tokens) {
	for origin, headers := range newer.all() {
		t.set(origin, headers)
	}
}
