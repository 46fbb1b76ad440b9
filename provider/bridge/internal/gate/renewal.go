package gate

import (
	"maps"
	"slices"

	"github.com/loaner/loaner/provider/bridge/internal/credentials"
	"github.com/loaner/loaner/provider/internal/timeout"
	"github.com/loaner/loaner/provider/lending"
)

// renewal is a request that may spend a single-use token. If its page does not get to store the next, the login is
// lost.
type renewal struct {
	Source
	named bool // its URL or fields speak of a login
	sent  string
}

// freshen keeps a renewal from sending a token that another tab has spent, for which a server may end the login.
func (k *Keeper) freshen(h *Held, r *lending.Request) {
	if k.Unspent == nil || h.verdict.Action != lending.Send || h.verdict.Done != nil {
		return
	}
	may, named := credentials.MaySpendToken(r)
	if !may {
		return
	}
	if body := k.Unspent(string(r.Body), named); body != string(r.Body) {
		r.Body = []byte(body)
		h.rewrite.PostData = &r.Body
	}
}

func (k *Keeper) beginExchange(h *Held, r *lending.Request) {
	x := k.Exchanges.Begin(h.NetworkID, h.Session, r, h.verdict.Done != nil, h.Request.URLFragment)
	if x != nil && r.Kind == lending.Script && (x.Passed || x.Named) {
		k.renewals[h.NetworkID] = renewal{h.Source, x.Named, x.Sent}
	}
}

func (k *Keeper) endExchange(networkID string) {
	if k.Exchanges.End(networkID) && k.ReadAgain != nil {
		k.ReadAgain()
	}
	if _, awaited := k.renewals[networkID]; awaited {
		delete(k.renewals, networkID)
		k.monitor.Signal()
	}
}

// Renewing reports whether a request of tab is under way that speaks of a login.
func (k *Keeper) Renewing(tab *Tab) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(k.renewals)), func(r renewal) bool {
		return r.Tab == tab && r.named
	})
}

func (k *Keeper) forgetRenewals(tab *Tab) {
	for id, r := range k.renewals {
		if r.Tab == tab {
			k.endExchange(id)
		}
	}
}

// awaitRenewals waits for the requests of tab that speak of a login or carry a stored secret. It waits for each once.
func (k *Keeper) awaitRenewals(tab *Tab) {
	var open map[string]renewal
	k.monitor.Do(func() { open = maps.Clone(k.renewals) })
	maps.DeleteFunc(open, func(_ string, r renewal) bool {
		return r.Tab != tab || !r.named && (k.HoldsAny == nil || !k.HoldsAny(r.sent))
	})
	k.monitor.Await(timeout.Write, func() bool {
		for id := range open {
			if _, waiting := k.renewals[id]; waiting && !tab.Retired {
				return false
			}
		}
		return true
	})
	k.monitor.Do(func() {
		for id := range open {
			delete(k.renewals, id)
		}
	})
}
