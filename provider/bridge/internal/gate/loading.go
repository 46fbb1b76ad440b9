package gate

import "maps"

// load is a request as its own document reported it. Those reports come in order with the news that the document has
// been replaced. Held requests do not, and the last ones of a document, such as its icon's, are not reported at all.
type load struct {
	Source
	frameID, origin string
	navigation      bool
}

// Loading reports whether a document that is still shown awaits the answer to a request.
func (k *Keeper) Loading() bool {
	for id, l := range k.loads {
		if _, unanswered := k.hops[id]; unanswered && !l.Tab.Retired {
			return true
		}
	}
	return false
}

// Replaced gives up on the requests of a frame's last document, whose end Chrome does not report. The frame may
// already be on its way to the document after this one.
func (k *Keeper) Replaced(tab *Tab, frameID string) {
	whole := frameID == tab.ID
	maps.DeleteFunc(k.loads, func(_ string, l load) bool {
		if l.frameID == frameID {
			return !l.navigation
		}
		return whole && l.Tab == tab
	})
	if whole {
		k.forgetRenewals(tab)
	}
}
