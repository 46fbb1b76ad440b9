package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/printable"
	"github.com/loaner/loaner/sandbox/remedy"
)

// Judge decides what happens to a request. A read is decided without I/O.
// Writes take turns, and one is sent only once its snapshot is in the journal.
func (g *Guard) Judge(ctx context.Context, r *Request) Verdict {
	f := g.sandbox.app.Classify(r, g.custom)
	if g.scope.Learn {
		f = f.Suspecting()
	}
	switch state := g.log.State(); {
	case state.Ended:
		return Verdict{Action: Block, Reason: "the test has ended"}
	case state.Stopped && f.Class == classify.Write:
		g.Note("not sent after the stop: " + f.Request.String())
		fallthrough
	case state.Stopped:
		return Verdict{Action: Block, Reason: fmt.Sprintf("the test was stopped (%s)", state.Stop)}
	}
	switch f.Class {
	case classify.Read:
		g.noteRead(f)
		return Verdict{Action: Send, Done: g.follow(ctx, f)}
	case classify.Pass:
		if f.Request.Method == http.MethodPost && g.sandbox.app.Contains(r.URL) {
			g.trail.Add(f.Request) // it may be a GraphQL query
		}
		g.Note("passed: " + f.Request.Verb + " " + pattern.Path(r.URL))
		return Verdict{Action: Send, Reason: "pass: " + f.Rule}
	case classify.Drop:
		g.Note("dropped: " + f.Request.Verb + " " + pattern.Path(r.URL))
		return Verdict{Action: Swallow, Reason: "drop: " + f.Rule}
	case classify.LoginPage:
		return g.stop(StopLogin, "the login page appeared (%s): the login of %s has expired; log in again",
			pattern.Path(r.URL), g.lease.Account)
	case classify.Outside:
		return g.judgeOutside(f)
	}
	if g.sentMessage(f) {
		return Verdict{Action: Send}
	}
	g.learnSecrets(f)
	if g.scope.Level == Draft {
		return g.draft(f)
	}
	if l, teaching := g.missed.(*lesson); teaching {
		return g.judgeTaught(ctx, l, f)
	}
	verdict := g.judgeWrite(ctx, f)
	if verdict.Action == Refuse {
		g.missMatched(f)
	}
	return verdict
}

func (g *Guard) learnSecrets(f classify.Finding) {
	for _, parameter := range f.Request.Query {
		if secret.IsParameter(parameter.Name) {
			g.masker.Hide(parameter.Name)
		}
	}
	g.masker.Learn(f.Request.All)
	for _, p := range f.Parts {
		if p.Request != f.Request {
			g.masker.Learn(p.Request.All)
		}
	}
}

func (g *Guard) noteRead(f classify.Finding) {
	if r := f.Raw; r.Kind != Subresource && f.Request.Method != http.MethodOptions && r.URL.Host != "" {
		address, _, _ := strings.Cut(r.URL.String(), "#")
		g.log.Read(f.Request.Verb + " " + address)
		g.reads.add(f, address)
		if g.sandbox.app.Contains(r.URL) {
			g.trail.Add(f.Request)
		}
	}
}

func (g *Guard) judgeOutside(f classify.Finding) Verdict {
	r, origin := f.Raw, pattern.OriginOf(f.Raw.URL)
	g.miss(f, classify.Part{Request: f.Request})
	from, err := url.Parse(r.RedirectedFrom)
	redirected := r.RedirectedFrom != "" && err == nil && g.sandbox.app.Contains(from)
	switch {
	case redirected && (r.Kind == Navigation || r.Kind == Script):
		return g.stop(StopRedirect,
			"%s redirects outside the application, to %s; if that is part of it, add origins: [%s]",
			pattern.Path(from), pattern.Path(r.URL), origin)
	case r.Kind == Navigation && g.scope.Level == Draft && !payload.IsRead(f.Request.Verb):
		g.learnSecrets(f)
		return g.draft(f)
	case r.Kind == Navigation:
		return g.refuse(f.Request, gate.Refusal{
			Rule:   origin + " is not one of the application's origins",
			Remedy: remedy.Say("if it is part of the application, add to the policy:\n  origins: [%s]", origin),
		})
	}
	g.Note("blocked, since its origin is not listed: " + f.Request.Verb + " " + pattern.Path(r.URL))
	return Verdict{Action: Block, Reason: origin + " is not in origins or assets"}
}

func (g *Guard) draft(f classify.Finding) Verdict {
	if g.scope.Learn && f.Class == classify.Write && !f.Risky {
		g.missUnmatched(f)
		g.missMatched(f)
	}
	req, address := f.Request, f.Raw.URL.String()
	g.log.Draft(req.Verb, address, evidence.Changes(g.masker, change.Sent(req)))
	g.mu.Lock()
	defer g.mu.Unlock()
	g.drafts = append(g.drafts, Write{
		Verb: req.Verb, URL: address, Fields: payload.Group(req.Fields()), Body: f.Raw.Body,
	})
	return Verdict{Action: Swallow, Reason: "kept as a draft"}
}

func (g *Guard) refuse(req *payload.Request, why gate.Refusal) Verdict {
	refusal := Refusal{Request: req.String(), Page: req.Page, Rule: why.Rule, Remedy: g.dialect.Spell(why.Remedy)}
	if g.reportRefusal == nil {
		return Verdict{Action: Refuse, Reason: g.shown(g.log.Refuse(refusal))}
	}
	message := g.shown(g.log.RefuseAndContinue(refusal))
	g.reportRefusal(message)
	return Verdict{Action: Refuse, Reason: message}
}

func (g *Guard) stop(kind StopKind, format string, args ...any) Verdict {
	detail := g.dialect.Sprintf(format, args...)
	g.Stop(kind, detail)
	return Verdict{Action: Refuse, Reason: g.shown(detail)}
}

// shown makes a message fit for a terminal or a log.
func (g *Guard) shown(message string) string { return printable.Text(g.masker.Text(message)) }
