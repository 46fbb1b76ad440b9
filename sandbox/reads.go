package sandbox

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
	"github.com/loaner/loaner/sandbox/internal/snapshot"
	"github.com/loaner/loaner/sandbox/internal/suggest"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// ErrLoggedOut means that the browser is not logged in to the application.
//
// Deprecated: only Loaner itself has a use for this.
var ErrLoggedOut = undo.ErrLoggedOut

// The guard remembers this many reads, in which to look for a write's form.
const maxRecent = 32

// reads makes Loaner's own reads with a browser's login, and remembers the test's. It is safe for concurrent use.
type reads struct {
	app     *classify.Rules
	browser Browser

	mu      sync.Mutex
	sources []undo.Source // newest first
}

func (r *reads) client() *undo.Client { return &undo.Client{App: r.app, Transport: r.browser} }

// add remembers a read of the test's.
func (r *reads) add(f classify.Finding, address string) {
	if f.Request.Method != http.MethodGet || !r.app.Contains(f.Raw.URL) {
		return
	}
	source := undo.Source{URL: address}
	if f.Raw.Kind == Script {
		source.Header = undo.OwnHeaders(f.Raw.Header)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = slices.DeleteFunc(r.sources, func(s undo.Source) bool { return s.URL == address })
	r.sources = slices.Insert(r.sources[:min(len(r.sources), maxRecent-1)], 0, source)
}

func (r *reads) recent() []undo.Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sources)
}

// probe reads a probe that holds no templates. The status is 0 when there was no answer.
func (r *reads) probe(ctx context.Context, p probe.Probe) (_ probe.Result, status int, _ error) {
	found, answer, err := r.client().Probe(ctx, p, func(*url.URL) http.Header { return http.Header{} })
	if answer != nil {
		status = answer.Status
	}
	return found, status, err
}

// objectState returns the fields of a request's object, or nil if it cannot be read.
func (r *reads) objectState(ctx context.Context, req *payload.Request) ([]change.Change, error) {
	return snapshot.ObjectState(ctx, r.client(), req)
}

// trial returns a function that takes the snapshot of a write that has no record, from what has been read by now.
// Unless the test is learning, it reads only what the test has, so that looking into a write cannot set it off.
func (r *reads) trial(req *payload.Request, scope Scope) func(context.Context) (*suggest.Trial, error) {
	client, recent := r.client(), r.recent()
	return func(ctx context.Context) (*suggest.Trial, error) {
		if !scope.Learn {
			client.App = newCautious(r.app, req, recent, scope.Level == HighRisk)
		}
		w, err := snapshot.Take(ctx, client, req, []undo.Record{{Request: req}}, snapshot.History{Reads: recent})
		if err != nil {
			return nil, err
		}
		creates, compared := w.Step(undo.Create) != nil, w.Step(undo.Form, undo.Document) != nil
		return &suggest.Trial{Plan: w.Plan(), Creates: creates, Changes: w.Changes(), Compared: compared}, nil
	}
}

// cautious allows the reads of known paths only.
type cautious struct {
	*classify.Rules
	known []string
}

// newCautious also allows, for a person's approval, the request's own URL if that is a resource's.
func newCautious(app *classify.Rules, req *payload.Request, recent []undo.Source, approving bool) cautious {
	c := cautious{Rules: app}
	for _, source := range recent {
		if u, err := url.Parse(source.URL); err == nil {
			c.known = append(c.known, pattern.Path(u))
		}
	}
	if approving && (req.Verb == http.MethodPut || req.Verb == http.MethodPatch) {
		c.known = append(c.known, pattern.Path(req.URL))
	}
	return c
}

func (c cautious) MayRead(u *url.URL) bool {
	return slices.Contains(c.known, pattern.Path(u)) && c.Rules.MayRead(u)
}
