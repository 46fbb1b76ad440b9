package policy

import (
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// split is a request, taken apart into what is judged by itself.
type split struct {
	requests []*payload.Request
	// reads says that it changes nothing, unless the policy knows better.
	reads bool
	// opaque says that it goes to a GraphQL endpoint, and does not show what it runs there.
	opaque bool
}

func (a *Rules) split(f Finding, target *pattern.Target, custom []*record.Record) split {
	req := f.Request
	s := split{requests: []*payload.Request{req}, reads: payload.IsRead(req.Verb) && f.Malformed == nil}
	if calls := req.Calls(); calls != nil && a.Contains(req.URL) && !a.namesBatch(calls, target, custom) {
		if certain, _ := a.isGraphQL(req.URL.Path, target, custom); !certain {
			return split{requests: calls}
		}
	}
	return a.splitGraphQL(s, f, target, custom)
}

// namesBatch reports whether a pattern allows this very batch: by its list of procedures, or by a call's place.
func (a *Rules) namesBatch(calls []*payload.Request, target *pattern.Target, custom []*record.Record) bool {
	patterns := slices.Concat(a.records.Near(target), a.Pass.Near(target))
	for _, r := range custom {
		patterns = append(patterns, r.Patterns...)
	}
	return slices.ContainsFunc(patterns, func(p *pattern.Pattern) bool {
		_, ok := p.Match(target)
		listed := calls[0].Speaks(payload.TRPC) && len(calls) > 1 && strings.Contains(p.String(), calls[0].Which()+",")
		return ok && (listed || p.Fixes("0.method"))
	})
}
