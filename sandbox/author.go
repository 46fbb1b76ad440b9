package sandbox

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/loaner/loaner/sandbox/backstage"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/locate"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/suggest"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

func init() {
	backstage.DropPatterns = func(box, request any) (lines []string) {
		rules := box.(*Sandbox).app
		for _, p := range rules.Classify(request.(*Request), nil).Parts {
			if s, named := suggest.ByName(p.Request, rules.App); named {
				lines = append(lines, s.Name)
			} else {
				lines = append(lines, suggest.Narrowest(p.Request, rules.App)[0])
			}
		}
		return lines
	}
}

// author writes lines of policy from the requests of one test.
type author interface {
	Add(suggest.Missed)
	Suggestions(context.Context) []Suggestion
}

// newBox returns the author of a test that teaches nothing.
func (g *Guard) newBox() *suggest.Box {
	return &suggest.Box{
		Rules: g.sandbox.app, Taken: slices.Collect(maps.Keys(g.sandbox.policy.Records)), Asked: g.scope.Records,
		Learning: g.scope.Learn, Trail: g.trail, Read: g.readSource, TryWith: g.tryWith,
	}
}

// missUnmatched keeps the parts of a write that the policy may lack lines for.
func (g *Guard) missUnmatched(f classify.Finding) {
	if f.Raw.Kind == Socket {
		g.miss(f, classify.Part{Request: f.Request})
	}
	for _, p := range f.Parts {
		if len(p.Matches) == 0 && !p.Risky {
			g.miss(f, p)
		}
	}
}

// missMatched keeps the parts of a write whose records may be too narrow for it.
func (g *Guard) missMatched(f classify.Finding) {
	asked := func(m record.Match) bool { return g.scope.Learn || slices.Contains(g.scope.Records, m.Name) }
	for _, p := range f.Parts {
		if !p.Risky && slices.ContainsFunc(p.Matches, asked) {
			g.miss(f, p)
		}
	}
}

func (g *Guard) miss(f classify.Finding, p classify.Part) {
	m := suggest.Missed{
		Request: p.Request, Kind: f.Raw.Kind, Outside: f.Class == classify.Outside, Matches: p.Matches,
		Try: g.reads.trial(p.Request, g.scope),
	}
	if !m.Outside {
		m.Sources = g.trail.Sources(p.Request.Page)
	}
	g.missed.Add(m)
}

// tryWith takes the snapshot of a write that is not going to be sent.
func (g *Guard) tryWith(ctx context.Context, req *payload.Request, claims []record.Match) (*suggest.Trial, error) {
	w, err := g.ledger.snapshot(ctx, req, claims, nil)
	if err != nil {
		return nil, err
	}
	effect := w.effect()
	return &suggest.Trial{Plan: w.plan(), Creates: w.creates(), Changes: effect.Changes, Compared: effect.Compared}, nil
}

// readSource reads a source as a watch of a write with these headers would.
func (g *Guard) readSource(ctx context.Context, s locate.Source, like http.Header) ([]byte, error) {
	p := probe.Probe{From: s.Path, Query: s.Query, JSON: "@this"}
	if s.Page {
		p.JSON, p.Regex = "", "^"
	}
	header := undo.OwnHeaders(like)
	maps.DeleteFunc(header, func(name string, _ []string) bool { return field.HasWord(name, "next nextjs method") })
	_, answer, err := g.reads.client().Probe(ctx, p, func(*url.URL) http.Header { return header })
	switch {
	case answer == nil:
		return nil, err
	case answer.Status != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d", s.Path, answer.Status)
	}
	return answer.Body, nil // a script may read a piece of a page, which is no JSON
}
