package sandbox

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

const (
	verbSocket = "WS"
	logoutRule = "logout is high risk by default"
)

// class is what the policy makes of a request, whichever test sends it.
type class int

const (
	writing class = iota
	reading
	passing
	dropping
	outside
	loginPage
)

// finding is a classified request.
type finding struct {
	class class
	req   *payload.Request
	// malformed says why the request could not be understood.
	malformed error
	// rule is the pattern that passed or dropped it, or made it risky.
	rule  string
	risky bool
	// parts has the request or, for GraphQL, each mutation that is not passed.
	parts []part
}

type part struct {
	req     *payload.Request
	matches []match
	risky   bool
}

type match struct {
	*record
	pattern *pattern.Pattern
	vars    map[string]string
}

// classify does no I/O. custom holds the test's records defined in Go.
func (a *app) classify(r *Request, custom []*record) finding {
	var f finding
	if r.Kind == Socket {
		return a.classifySocket(r)
	}
	f.req, f.malformed = payload.Parse(r.Method, r.URL, r.Header, r.Body, r.Partial)
	f.req.Page, f.req.Navigates = r.Page, r.Kind == Navigation || r.Kind == Frame
	if scheme := r.URL.Scheme; scheme == "data" || scheme == "blob" || scheme == "about" {
		f.class = reading
		return f
	}
	inApp := a.Contains(r.URL)
	target := pattern.NewTarget(f.req.Method, r.URL, inApp, a.basePath)
	target.Verb, target.Field = f.req.Verb, f.req.Exact
	isRead := payload.IsRead(f.req.Verb) && f.malformed == nil

	requests := []*payload.Request{f.req}
	mayPass := true
	if inApp && (f.req.Method == http.MethodPost || strings.Contains(r.URL.RawQuery, "query=")) && a.isGraphQL(r, &target, custom) {
		if mutations, ok := f.req.Mutations(); !ok {
			// What cannot be parsed is not passed on the strength of its name.
			mayPass = !strings.Contains(string(r.Body)+r.URL.RawQuery, "mutation")
			isRead = isRead && (mayPass || !hasGraphQLPath(r.URL.Path))
		} else if isRead = len(mutations) == 0; !isRead {
			requests = mutations
		}
	}

	dropped := 0
	for _, req := range requests {
		target.Field = req.Exact
		if p := covering(a.drop, &target); p != nil {
			if f.rule, dropped = p.String(), dropped+1; dropped == len(requests) {
				return finding{class: dropping, req: f.req, rule: f.rule}
			}
			f.parts = append(f.parts, part{req: req}) // it cannot be cut out of its batch
			continue
		}
		matches, rank := a.matches(&target, req, custom)
		pass := a.passes(&target, req)
		risky := covering(a.risky, &target)
		switch {
		case risky != nil:
			f.risky, f.rule = true, risky.String()
		case pass != nil && mayPass && pass.Specificity() > rank:
			if !f.risky {
				f.rule = pass.String()
			}
			continue
		case len(matches) > 0:
		case inApp && isLogout(req):
			f.risky, f.rule = true, logoutRule
		case isRead && (r.Kind == Subresource || !a.mayWrite(&target, custom)):
			continue
		}
		f.parts = append(f.parts, part{req, matches, risky != nil || len(matches) == 0 && f.rule == logoutRule})
	}

	switch {
	case a.login != nil && payload.IsRead(f.req.Verb) && (r.Kind == Navigation || r.RedirectedFrom != "" && r.Kind != Subresource) && a.IsLogin(r.URL):
		f.class = loginPage
	case len(f.parts) == 0 && f.rule != "":
		f.class = passing
	case !inApp && !f.risky && (!isRead || r.Kind == Navigation || !anyOrigin(a.assets, r.URL)):
		f.class = outside
	case len(f.parts) == 0:
		f.class = reading
	}
	return f
}

func (a *app) classifySocket(r *Request) finding {
	f := finding{class: writing}
	f.req, _ = payload.Parse(http.MethodGet, r.URL, r.Header, nil, false) // it has no body to be malformed
	f.req.Method, f.req.Verb, f.req.Page = verbSocket, verbSocket, r.Page
	for _, verb := range []string{verbSocket, http.MethodGet} {
		target := pattern.NewTarget(verb, r.URL, a.Contains(r.URL), a.basePath)
		target.Field = f.req.Exact
		if p := covering(a.drop, &target); p != nil {
			return finding{class: dropping, req: f.req, rule: p.String()}
		} else if p := a.passes(&target, f.req); p != nil {
			f.class, f.rule = passing, p.String()
		}
	}
	if f.class == writing && !a.Contains(r.URL) {
		f.class = outside
	}
	return f
}

func covering(patterns pattern.Set, target *pattern.Target) *pattern.Pattern {
	for _, p := range patterns.Near(target) {
		if p.Covers(target) {
			return p
		}
	}
	return nil
}

// passes returns the most specific pass pattern. A mutation passes only by its name.
func (a *app) passes(target *pattern.Target, req *payload.Request) (best *pattern.Pattern) {
	for _, p := range a.pass.Near(target) {
		if _, ok := p.Match(target); ok && (req.Operation == nil || p.NamesOperation()) && (best == nil || p.Specificity() > best.Specificity()) {
			best = p
		}
	}
	return best
}

// matches returns the records that match, and the highest specificity among them, or -1.
func (a *app) matches(target *pattern.Target, req *payload.Request, custom []*record) (matches []match, rank int) {
	rank = -1
	try := func(r *record, p *pattern.Pattern) {
		// A record for a whole endpoint or for any verb is not about its reads.
		if vars, ok := p.Match(target); ok && (p.Verb != "*" || !payload.IsRead(req.Verb)) && !isQuery(req, p) {
			if rank = max(rank, p.Specificity()); len(matches) == 0 || matches[len(matches)-1].record != r {
				matches = append(matches, match{r, p, vars})
			}
		}
	}
	for _, p := range a.records.Near(target) {
		try(a.recordOf[p], p)
	}
	for _, r := range custom {
		for _, p := range r.patterns {
			try(r, p)
		}
	}
	return matches, rank
}

// mayWrite reports whether a server could take a read for one that a record says writes.
func (a *app) mayWrite(target *pattern.Target, custom []*record) bool {
	covers := func(p *pattern.Pattern) bool { return p.Verb == http.MethodGet && p.Covers(target) }
	return slices.ContainsFunc(a.records.Near(target), covers) ||
		slices.ContainsFunc(custom, func(r *record) bool { return slices.ContainsFunc(r.patterns, covers) })
}

func isQuery(req *payload.Request, p *pattern.Pattern) bool {
	if req.Operation != nil || p.NamesOperation() || !hasGraphQLPath(req.URL.Path) {
		return false
	}
	mutations, ok := req.Mutations()
	return ok && len(mutations) == 0
}

func hasGraphQLPath(urlPath string) bool {
	return strings.Contains(strings.ToLower(urlPath), "graphql") || field.HasWord(urlPath, "gql")
}

// isGraphQL reports whether the URL may be a GraphQL endpoint. Elsewhere, a body with a query in it is a write.
func (a *app) isGraphQL(r *Request, target *pattern.Target, custom []*record) bool {
	if hasGraphQLPath(r.URL.Path) {
		return true
	}
	named, claimed := false, false
	look := func(patterns []*pattern.Pattern) {
		for _, p := range patterns {
			if p.MatchPath(target) {
				named, claimed = named || p.NamesOperation(), true
			}
		}
	}
	for _, r := range custom {
		look(r.patterns)
	}
	look(slices.Concat(a.records.Near(target), a.risky.Near(target), a.pass.Near(target)))
	last := path.Base(r.URL.Path)
	return named || !claimed && slices.Contains([]string{"/", ".", "query", "api", "graph", "v1", "v2"}, last)
}

var logoutWords = strings.NewReplacer("-", "", "_", "")

func isLogout(req *payload.Request) bool {
	is := func(word string) bool {
		word = logoutWords.Replace(strings.ToLower(word))
		return word == "logout" || word == "signout" || word == "logoff" || word == "endsession"
	}
	segments := append([]string{"", ""}, pattern.Segments(req.URL)...)
	parent, last := segments[len(segments)-2], segments[len(segments)-1]
	switch ext := path.Ext(last); ext {
	case "", ".php", ".aspx", ".jsp", ".do", ".html", ".json", ".action":
		last = strings.TrimSuffix(last, ext)
	default:
		return false
	}
	return is(last) || is(parent) || parent == "auth" && last == "revoke" ||
		req.Verb == http.MethodDelete && (last == "session" || last == "sessions") ||
		req.Operation != nil && is(cmp.Or(req.Operation.Field, req.Operation.Name)) ||
		slices.ContainsFunc(req.Query, func(f payload.Field) bool {
			return is(f.Name) || is(f.Value) && field.HasWord(f.Name, "action do op cmd page mode task")
		})
}
