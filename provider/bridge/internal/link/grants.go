package link

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/provider/bridge/internal/cdp"
)

// Grant is permissions for an origin, or with none for all.
type Grant struct {
	Origin      string   `json:"origin,omitempty"`
	Permissions []string `json:"permissions"`
	owner       string
}

// Grants holds the permissions that running tests have granted. They share the profile, so each has those of all.
type Grants struct {
	browser cdp.Session
	mu      sync.Mutex
	all     []Grant
}

// Add grants permissions until their owner's are revoked.
func (g *Grants) Add(ctx context.Context, owner string, grant Grant) error {
	// Chrome turns an unknown permission down, and denies those that are not named.
	if err := g.browser.Call(ctx, "Browser.grantPermissions", grant, nil); err != nil {
		return err
	}
	g.mu.Lock()
	grant.owner = owner
	g.all = append(g.all, grant)
	g.apply()
	g.mu.Unlock()
	return g.browser.Call(ctx, "Browser.getVersion", nil, nil) // answered after those
}

// Revoke takes back the grants of the owners that begin with prefix. It does not wait.
func (g *Grants) Revoke(prefix string) {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	before := len(g.all)
	g.all = slices.DeleteFunc(g.all, func(grant Grant) bool { return strings.HasPrefix(grant.owner, prefix) })
	if len(g.all) < before {
		g.browser.Post(cdp.Do("Browser.resetPermissions", nil))
		g.apply()
	}
}

func (g *Grants) apply() {
	byOrigin := map[string][]string{}
	for _, grant := range g.all {
		byOrigin[grant.Origin] = append(byOrigin[grant.Origin], grant.Permissions...)
	}
	for origin, permissions := range byOrigin {
		g.browser.Post(cdp.Do("Browser.grantPermissions", Grant{Origin: origin, Permissions: permissions}))
	}
}
