package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// The guard remembers this many reads, in which to look for a write's form.
const maxRecent = 32

// Judge decides what happens to a request. A read is decided without I/O.
// Writes take turns, and one is sent only once its snapshot is in the journal.
func (g *Guard) Judge(ctx context.Context, r *Request) Verdict {
	f := g.sandbox.app.classify(r, g.custom)
	g.mu.Lock()
	kind, stopped := g.stopped()
	ended := g.ended
	if f.class == reading && !stopped && !ended {
		g.noteRead(r, f.req)
	}
	g.mu.Unlock()

	switch {
	case ended:
		return Verdict{Action: Block, Reason: "the test has ended"}
	case stopped && f.class == writing:
		g.Note("not sent after the stop: " + describe(f.req))
		fallthrough
	case stopped:
		return Verdict{Action: Block, Reason: fmt.Sprintf("the test was stopped (%s)", kind)}
	}
	switch f.class {
	case reading:
		return Verdict{Action: Send}
	case passing:
		g.Note("passed: " + f.req.Verb + " " + pattern.Path(r.URL))
		return Verdict{Action: Send, Reason: "pass: " + f.rule}
	case dropping:
		g.Note("dropped: " + f.req.Verb + " " + pattern.Path(r.URL))
		return Verdict{Action: Swallow, Reason: "drop: " + f.rule}
	case loginPage:
		return g.stop(StopLogin, fmt.Sprintf("the login page appeared (%s): the login of %s has expired; log in again", pattern.Path(r.URL), g.lease.Account))
	case outside:
		return g.judgeOutside(r, f)
	}
	g.secrets.learn(f.req.Fields())
	for _, p := range f.parts {
		if p.req != f.req {
			g.secrets.learn(p.req.Fields())
		}
	}
	if g.scope.Level == Draft {
		return g.draft(r, f)
	}
	return g.judgeWrite(ctx, r, f)
}

// noteRead is called with mu held.
func (g *Guard) noteRead(r *Request, req *payload.Request) {
	if r.Kind == Subresource || req.Method == http.MethodOptions || r.URL.Host == "" {
		return
	}
	address, _, _ := strings.Cut(r.URL.String(), "#")
	g.list(&g.evidence.Reads, "read", req.Verb+" "+address)
	if req.Method != http.MethodGet || !g.sandbox.app.Contains(r.URL) {
		return
	}
	source := undo.Source{URL: address}
	if r.Kind == Script {
		source.Header = undo.OwnHeaders(r.Header)
	}
	g.recent = slices.DeleteFunc(g.recent, func(s undo.Source) bool { return s.URL == address })
	g.recent = slices.Insert(g.recent[:min(len(g.recent), maxRecent-1)], 0, source)
}

func (g *Guard) recentReads() []undo.Source {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.recent)
}

func describe(req *payload.Request) string {
	if req.Operation != nil {
		return fmt.Sprintf("%s %s (%s)", req.Verb, req.URL, req.Operation.Condition())
	}
	return req.Verb + " " + req.URL.String()
}

func (g *Guard) judgeOutside(r *Request, f finding) Verdict {
	origin := pattern.OriginOf(r.URL)
	g.miss(r, f, f.req)
	from, err := url.Parse(r.RedirectedFrom)
	redirected := r.RedirectedFrom != "" && err == nil && g.sandbox.app.Contains(from)
	switch {
	case redirected && (r.Kind == Navigation || r.Kind == Script):
		return g.stop(StopRedirect, fmt.Sprintf("%s redirects outside the application, to %s; if that is part of it, add origins: [%s]", pattern.Path(from), pattern.Path(r.URL), origin))
	case r.Kind == Navigation && g.scope.Level == Draft && !payload.IsRead(f.req.Verb):
		g.secrets.learn(f.req.Fields())
		return g.draft(r, f)
	case r.Kind == Navigation:
		return g.refuse(f.req, refusal{origin + " is not one of the application's origins", "if it is part of the application, add to the policy:\n  origins: [" + origin + "]"})
	}
	g.Note("blocked, since its origin is not listed: " + f.req.Verb + " " + pattern.Path(r.URL))
	return Verdict{Action: Block, Reason: origin + " is not in origins or assets"}
}

func (g *Guard) draft(r *Request, f finding) Verdict {
	for _, p := range f.parts {
		if g.scope.Learn && f.class == writing && !f.risky && len(p.matches) == 0 {
			g.miss(r, f, p.req)
		}
	}
	if g.scope.Learn && r.Kind == Socket {
		g.miss(r, f, f.req)
	}
	changes := g.secrets.changes(undo.SentChanges(f.req))
	g.mu.Lock()
	defer g.mu.Unlock()
	g.drafts = append(g.drafts, Write{Verb: f.req.Verb, URL: r.URL.String(), Fields: payload.Group(f.req.Fields()), Body: r.Body})
	if len(g.evidence.Writes) < maxListed {
		g.evidence.Writes = append(g.evidence.Writes, WriteEvidence{Time: time.Now(), Verb: f.req.Verb, URL: r.URL.String(), Changes: changes, Recovery: RecoveryNone})
	}
	return Verdict{Action: Swallow, Reason: "kept as a draft"}
}

// refusal is the rule that a request breaks, and what would allow it.
type refusal struct{ rule, remedy string }

func (r refusal) Error() string { return r.rule }

func (g *Guard) refuse(req *payload.Request, why refusal) Verdict {
	refused := Refusal{Time: time.Now(), Request: describe(req), Page: req.Page, Rule: why.rule, Remedy: why.remedy}
	g.mu.Lock()
	defer g.mu.Unlock()
	again := slices.ContainsFunc(g.evidence.Refusals, func(r Refusal) bool { return r.Request == refused.Request && r.Rule == refused.Rule })
	if !again && len(g.evidence.Refusals) < maxListed {
		g.evidence.Refusals = append(g.evidence.Refusals, refused)
	}
	g.fail()
	return Verdict{Action: Refuse, Reason: g.secrets.text(refused.message())}
}

func (r Refusal) message() string {
	return strings.TrimSuffix(fmt.Sprintf("refused %s: %s\n  %s", r.Request, r.Rule, strings.ReplaceAll(r.Remedy, "\n", "\n  ")), "\n  ")
}

func (g *Guard) stop(kind StopKind, detail string) Verdict {
	g.Stop(kind, detail)
	return Verdict{Action: Refuse, Reason: g.secrets.text(detail)}
}
