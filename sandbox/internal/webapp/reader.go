package webapp

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// A Reader remembers this many of a test's reads, in which to look for a write's form.
const maxRecent = 32

// Reader makes Loaner's own reads with a browser's login, and remembers the test's. It is safe for concurrent use.
type Reader struct {
	Rules   *policy.Rules
	Browser http.RoundTripper
	Clock   clock.Clock

	mu      sync.Mutex
	sources []undo.Source // newest first
}

// Client returns a client for one piece of work.
func (r *Reader) Client() *undo.Client {
	return &undo.Client{App: r.Rules, Transport: r.Browser, Clock: r.Clock}
}

// Add remembers a read of the test's.
func (r *Reader) Add(f policy.Finding, address string) {
	if f.Request.Method != http.MethodGet || !r.Rules.Contains(f.Raw.URL) {
		return
	}
	source := undo.Source{URL: address}
	if f.Raw.Kind == gate.Script {
		source.Header = undo.OwnHeaders(f.Raw.Header)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sources = slices.DeleteFunc(r.sources, func(s undo.Source) bool { return s.URL == address })
	r.sources = slices.Insert(r.sources[:min(len(r.sources), maxRecent-1)], 0, source)
}

func (r *Reader) recent() []undo.Source {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sources)
}

// Probe reads a probe that holds no templates. The status is 0 when there was no answer.
func (r *Reader) Probe(ctx context.Context, p record.Probe) (_ record.Reading, status int, _ error) {
	found, answer, err := r.Client().Probe(ctx, p, func(*url.URL) http.Header { return http.Header{} })
	if answer != nil {
		status = answer.Status
	}
	return found, status, err
}

// Snapshot reads what a write would change by these records, after the earlier ones.
// The error is a *gate.Unreadable when it could not be undone.
func (r *Reader) Snapshot(
	ctx context.Context, req *payload.Request, matches []record.Match, earlier *undo.Earlier,
) (*undo.Write, error) {
	records := make([]undo.Record, len(matches))
	for i, m := range matches {
		records[i] = undo.Record{
			Name: m.Name, Request: m.Request, Vars: m.Vars, Ignore: m.Ignore, Watch: m.Watch, CSRF: m.CSRF,
			Undo: m.Undo, Custom: m.Custom,
			Fields: slices.AppendSeq(slices.Clone(m.Fields), maps.Keys(m.Values)),
		}
	}
	return Snapshot(ctx, r.Client(), req, records, History{Reads: r.recent(), Writes: earlier})
}

// Describe returns what the pipeline needs to know of a write's snapshot.
func Describe(w *undo.Write) place.Snapshot {
	return place.Snapshot{
		Plan: w.Plan(), Read: true, Changes: w.Changes(), Creates: w.Creates(), Appends: w.Step(undo.Create) != nil,
		Effect: &permit.Effect{
			Changes:  slices.Concat(w.Changes(), w.Unread),
			Compared: w.Step(undo.Form, undo.Document) != nil,
			Lacks:    w.Lacks,
		},
	}
}

// Reach says what a preview may read.
type Reach int

// The reaches. Within the first two, looking into a write cannot set it off.
const (
	KnownPaths  Reach = iota // only what the test has read
	OwnResource              // also the request's own URL, if that is a resource's
	Anything
)

// Preview returns a function that takes the snapshot of a write that has no record, from what has been read by now.
func (r *Reader) Preview(req *payload.Request, reach Reach) func(context.Context) (place.Snapshot, error) {
	client, recent := r.Client(), r.recent()
	return func(ctx context.Context) (place.Snapshot, error) {
		if reach != Anything {
			client.App = newCautious(r.Rules, req, recent, reach == OwnResource)
		}
		w, err := Snapshot(ctx, client, req, []undo.Record{{Request: req}}, History{Reads: recent})
		if err != nil {
			return place.Snapshot{}, err
		}
		return Describe(w), nil
	}
}

// cautious allows the reads of known paths only.
type cautious struct {
	*policy.Rules
	known []string
}

func newCautious(app *policy.Rules, req *payload.Request, recent []undo.Source, own bool) cautious {
	c := cautious{Rules: app}
	for _, source := range recent {
		if u, err := url.Parse(source.URL); err == nil {
			c.known = append(c.known, pattern.Path(u))
		}
	}
	if own && (req.Verb == http.MethodPut || req.Verb == http.MethodPatch) {
		c.known = append(c.known, pattern.Path(req.URL))
	}
	return c
}

func (c cautious) MayRead(u *url.URL) bool {
	return slices.Contains(c.known, pattern.Path(u)) && c.Rules.MayRead(u)
}
