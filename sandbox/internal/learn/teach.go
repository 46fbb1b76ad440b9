package learn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// Demonstration follows the writes of one demonstration. Its caller lets one write in at a time.
type Demonstration struct {
	// Record names the record that is to be written.
	Record string
	App    *pattern.App
	Trail  *Trail
	Read   Reader
	Clock  clock.Clock
	// Note is told of each leftover.
	Note func(string)

	steps   []*Step
	sources []Source
	// aside has the lines for writes that are no part of the edit.
	aside []evidence.Suggestion
	mu    sync.Mutex // guards aside
	// sent counts the steps that have left. One more may have been held back.
	sent    int
	putBack bool
}

// Step is a write that was sent.
type Step struct {
	Request *payload.Request
	// Preview is set if it can be undone without a rule.
	Preview *Preview
	// Answer is nil until it has been answered.
	Answer atomic.Pointer[gate.Response]

	before state
}

// Aside deals with a write whose name says that it is no part of the edit. It is to be sent only if it reads.
func (d *Demonstration) Aside(req *payload.Request) (aside, reads bool) {
	s, aside := ByName(req, d.App)
	d.mu.Lock()
	defer d.mu.Unlock()
	if aside && !slices.Contains(d.aside, s) {
		d.aside = append(d.aside, s)
	}
	return aside, s.Key == "pass"
}

// Enter reads all that the pages have read, just before a write is sent.
func (d *Demonstration) Enter(ctx context.Context, s *Step) {
	sources := d.Trail.Sources(s.Request.Page)
	// The page above a form for a new object is the list that will show it.
	if page, ok := d.Trail.Page(s.Request.Page); ok && strings.HasPrefix(page.Path, "/") {
		own, _, _ := strings.Cut(page.Path, "?")
		above := path.Dir(strings.TrimSuffix(own, "/"))
		if strings.HasSuffix(own, "/") {
			above += "/"
		}
		if len(above) > len("//") {
			sources = append(sources, Source{Path: above, Page: true})
		}
	}
	for _, source := range sources {
		if !slices.Contains(d.sources, source) {
			d.sources = append(d.sources, source)
		}
	}
	d.steps = append(d.steps[:d.sent], s)
	s.before = d.observe(ctx)
}

// Sending says that the write of the last Enter leaves, and returns its step.
func (d *Demonstration) Sending() *Step {
	d.sent = len(d.steps)
	return d.steps[d.sent-1]
}

// Sent counts the writes.
func (d *Demonstration) Sent() int { return d.sent }

// PutBack reports whether Suggestions has seen an edit and its undo, or no edit at all.
func (d *Demonstration) PutBack() bool { return d.putBack }

// Removes reports whether a request is about an object that the demonstration's first write has made: all the ids that
// it may pick its object by have appeared in a list since.
func (d *Demonstration) Removes(req *payload.Request) bool {
	if d.sent == 0 {
		return false
	}
	before, now := d.steps[0].before, d.steps[len(d.steps)-1].before
	differences := compare(now, before, "", nil)
	isNew := func(id string) bool {
		return slices.ContainsFunc(differences, func(diff difference) bool {
			p, ok := diff.newly(id)
			if !ok || diff.edited.Kind == Text && guess.LooksLikeID(id) && len(diff.edited.Values) == 1 { // a count
				return false
			}
			// One that takes the last place, as another goes, may have come from the next page.
			old, listed := diff.restored.Read(p, nil), diff.edited.Read(p, nil)
			return len(minus(old, listed)) == 0 || len(old) > 1 && listed[len(listed)-1] != id
		})
	}
	ids := d.picks(req)
	return len(ids) > 0 && !slices.ContainsFunc(ids, func(id string) bool { return !isNew(id) })
}

// picks returns the ids of the objects that a request acts on. Those of the edit are of a parent, unless it has no other.
func (d *Demonstration) picks(req *payload.Request) []string {
	_, vars := policy.PatternFor(req, d.App)
	var chosen []string
	for name, values := range payload.Group(req.Arguments()) {
		if len(values) > 1 && !slices.ContainsFunc(values, func(v string) bool { return !guess.MayBeID(v) }) ||
			guess.MayBeID(values[0]) && (strings.HasSuffix(name, "[]") || strings.Contains(name, "selected")) {
			chosen = append(chosen, values...)
		} else if _, id := guess.Picked(name); id != "" {
			chosen = append(chosen, id)
		}
	}
	if len(chosen) > 0 {
		return chosen
	}
	edit := d.steps[0].Request
	_, editVars := policy.PatternFor(edit, d.App)
	ids, parents := IDsOf(req, vars), IDsOf(edit, editVars)
	for _, id := range ids {
		if _, isParent := parents.Find(id.Value); !isParent && (id.Own || len(chosen) == 0) {
			chosen = append(chosen, id.Value)
		}
	}
	if len(chosen) > 0 {
		return chosen
	} else if len(ids) > 0 && ids[0].Field != "" {
		return []string{ids[0].Value}
	}
	object, _, _ := strings.Cut(payload.ObjectAt(req.URL).Place(), "?")
	name, _ := url.PathUnescape(path.Base(object))
	return []string{name}
}

func (d *Demonstration) observe(ctx context.Context) state {
	return state{first: d.readAll(ctx), second: d.readAll(ctx)}
}

func (d *Demonstration) readAll(ctx context.Context) []*Document {
	var like http.Header
	if len(d.steps) > 0 {
		like = d.steps[0].Request.Header
	}
	return ReadAll(ctx, d.Read, d.sources, like)
}

// observeEnd reads the last state. If that is not as the first was, its two reads are a tick apart,
// so that a clock, or a token that is made from one, shows as shifting.
func (d *Demonstration) observeEnd(ctx context.Context) state {
	end := d.observe(ctx)
	if len(d.steps) > 0 && len(compare(end, d.steps[0].before, "", nil)) > 0 && d.Clock.Sleep(ctx, clock.Tick) == nil {
		end = state{first: end.second, second: d.readAll(ctx)}
	}
	return end
}

// Suggestions returns the record, or why there is none, and then the lines for the other writes.
func (d *Demonstration) Suggestions(ctx context.Context) []evidence.Suggestion {
	s := evidence.Suggestion{Key: "records", Name: d.Record}
	d.steps = d.steps[:d.sent]
	end := d.observeEnd(ctx)
	edit, undo, err := d.pair(end)
	d.putBack = ctx.Err() == nil && (err == nil || errors.Is(err, errNoEdit))
	if err == nil {
		err = ctx.Err()
	}
	var record policy.Draft
	if err == nil {
		record, s.Why, err = derive(d, edit, undo, end)
	}
	if s.Undoable = err == nil; s.Undoable {
		s.YAML = record.YAML(d.Record)
	} else {
		s.Why = err.Error()
	}
	if len(d.steps) > 0 {
		for _, line := range leftovers(d.steps[0].before, end) {
			d.Note(evidence.LeftOver + line)
		}
	}
	return append([]evidence.Suggestion{s}, d.aside...)
}

var errNoEdit = errors.New("no write was seen that changed anything")

// pair picks the edit and its undo. Of more than two writes, those are the ones that changed what the pages read.
func (d *Demonstration) pair(end state) (edit, undo *Step, err error) {
	var effective []*Step
	var named []string
	var idle []*Step
	for i, s := range d.steps {
		after := end
		if i+1 < len(d.steps) {
			after = d.steps[i+1].before
		}
		if len(d.steps) <= 2 || slices.ContainsFunc(compare(after, s.before, "", nil), end.holdsStill) {
			match, _ := policy.PatternFor(s.Request, d.App)
			effective, named = append(effective, s), append(named, match)
		} else {
			idle = append(idle, s)
		}
	}
	for _, s := range idle {
		d.offerPass(s, effective)
	}
	switch len(effective) {
	case 0:
		return nil, nil, errNoEdit
	case 1:
		return nil, nil, fmt.Errorf("only one write was seen, so nothing has put it back: %s", named[0])
	case 2:
		return effective[0], effective[1], nil
	}
	return nil, nil, fmt.Errorf("an edit and its undo are two writes, and %d changed something: %s; "+
		"teach one edit at a time", len(named), strings.Join(named, ", "))
}

// offerPass offers a line for a write that changed nothing, unless it would also let one through that did,
// as that of an "Are you sure?" page would its delete.
func (d *Demonstration) offerPass(s *Step, effective []*Step) {
	match := Narrowest(s.Request, d.App)[0]
	line := Line("pass", match, "it changed nothing that the pages read; make sure that it changes no test data")
	covered := func(e *Step) bool { return slices.Contains(Narrowest(e.Request, d.App), match) }
	if !slices.ContainsFunc(effective, covered) && !slices.Contains(d.aside, line) {
		d.aside = append(d.aside, line)
	}
}
