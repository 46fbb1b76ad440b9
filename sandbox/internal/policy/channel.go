package policy

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// classifySocket classifies one message. A pattern for the GET that opens its socket counts too.
func (a *Rules) classifySocket(r *gate.Request) Finding {
	req := payload.ParseMessage(r.URL, r.Header, r.Body, r.Partial)
	req.Page, req.Control, req.Prompted = r.Page, r.Control, r.Prompted
	var drop, risky, pass, mayBeRisky *pattern.Pattern
	for _, verb := range []string{payload.VerbSocket, http.MethodGet} {
		target := pattern.NewTarget(verb, r.URL, a.Contains(r.URL), a.BasePath)
		target.Field = req.Exact
		drop, risky = cmp.Or(drop, covering(a.Drop, &target)), cmp.Or(risky, covering(a.Risky, &target))
		pass = cmp.Or(pass, a.passes(&target, req, false))
		mayBeRisky = cmp.Or(mayBeRisky, a.disguised(target, req, false))
	}
	f := Finding{Class: Write, Raw: r, Request: req}
	switch risky = cmp.Or(risky, mayBeRisky); {
	case drop != nil && req.Prompted && !names(drop, req):
		f.Malformed = tooWide(drop)
	case drop != nil:
		f.Class, f.Rule = Drop, drop.String()
	case risky != nil:
		f.Risky, f.Rule = true, risky.String()
	case pass != nil:
		f.Class, f.Rule = Pass, pass.String()
	case !a.Contains(r.URL):
		f.Class = Outside
	case req.Loads():
		f.Class = Pass
	}
	return dropForDevServer(f)
}

// names reports whether a pass or drop pattern is about req in particular. Where reads and saves share a URL, one
// that was written for the first would take in the second.
func names(p *pattern.Pattern, req *payload.Request) bool {
	switch {
	case req.Loads():
	case req.Speaks(payload.ServerAction): // only the user's hand in it tells a save from a load
		return !req.Prompted || p.Narrows(pattern.ControlField) || p.FixesHeader("Next-Action")
	case req.Speaks(payload.Livewire):
		return p.Narrows(pattern.CallField) || p.Narrows(req.Operation.NamedAt)
	case req.Speaks(payload.LiveView):
		return p.Narrows(pattern.EventField)
	}
	return true
}

func tooWide(drop *pattern.Pattern) error {
	return fmt.Errorf("it follows from what the test did, and `drop: %s` would swallow it with every other save at "+
		"this URL; delete that line, or have it name one call, event or control", drop)
}
