// Package teach derives a rule from an edit that is really made, and then put back by hand.
package teach

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/loaner/loaner/sandbox/backstage"
	"github.com/loaner/loaner/sandbox/internal/app"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/locate"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policytext"
	"github.com/loaner/loaner/sandbox/internal/suggest"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Lesson follows the writes of one demonstration. Its caller lets one write in at a time.
type Lesson struct {
	// Record names the record that is to be written.
	Record string
	App    *app.App
	Trail  *locate.Trail
	Read   locate.Reader
	// Note is told of each leftover.
	Note func(string)

	steps   []*Step
	sources []locate.Source
	// aside has the lines for writes that are no part of the edit.
	aside []evidence.Suggestion
}

// Step is a write that was sent.
type Step struct {
	Request *payload.Request
	// Trial is set if it can be undone without a rule.
	Trial *suggest.Trial
	// Answer is nil until it has been answered.
	Answer atomic.Pointer[gate.Response]

	before state
}

// Aside deals with a write whose name says that it is no part of the edit. It is to be sent only if it reads.
func (l *Lesson) Aside(req *payload.Request) (aside, reads bool) {
	s, aside := suggest.ByName(req, l.App)
	if aside && !slices.Contains(l.aside, s) {
		l.aside = append(l.aside, s)
	}
	return aside, s.Key == "pass"
}

// Enter reads all that the pages have read, just before a write is sent.
func (l *Lesson) Enter(ctx context.Context, s *Step) {
	sources := l.Trail.Sources(s.Request.Page)
	// The page above a form for a new object is the list that will show it.
	if page, ok := l.Trail.Page(s.Request.Page); ok && strings.HasPrefix(page.Path, "/") {
		own, _, _ := strings.Cut(page.Path, "?")
		above := path.Dir(strings.TrimSuffix(own, "/"))
		if strings.HasSuffix(own, "/") {
			above += "/"
		}
		if len(above) > len("//") {
			sources = append(sources, locate.Source{Path: above, Page: true})
		}
	}
	for _, source := range sources {
		if !slices.Contains(l.sources, source) {
			l.sources = append(l.sources, source)
		}
	}
	l.steps = append(l.steps, s)
	s.before = l.observe(ctx)
}

// Sent counts the writes.
func (l *Lesson) Sent() int { return len(l.steps) }

// Removes reports whether a request is about an object that an earlier write of the lesson was answered with.
func (l *Lesson) Removes(req *payload.Request) bool {
	_, vars := policytext.Pattern(req, l.App)
	ids := locate.IDsOf(req, vars)
	if len(ids) == 0 || len(l.steps) == 0 {
		return false
	}
	before, now := l.steps[0].before, l.steps[len(l.steps)-1].before
	return slices.ContainsFunc(compare(now, before, "", nil), func(d difference) bool {
		_, ok := d.newly(ids[0].Value)
		return ok
	})
}

// Forget takes back the last Enter, whose write is not sent after all.
func (l *Lesson) Forget() { l.steps = l.steps[:len(l.steps)-1] }

func (l *Lesson) observe(ctx context.Context) state {
	return state{first: l.readAll(ctx), second: l.readAll(ctx)}
}

func (l *Lesson) readAll(ctx context.Context) []*locate.Document {
	var like http.Header
	if len(l.steps) > 0 {
		like = l.steps[0].Request.Header
	}
	return locate.ReadAll(ctx, l.Read, l.sources, like)
}

// observeEnd reads the last state. If that is not as the first was, its two reads are a tick apart,
// so that a clock, or a token that is made from one, shows as shifting.
func (l *Lesson) observeEnd(ctx context.Context) state {
	end := l.observe(ctx)
	if len(l.steps) > 0 && len(compare(end, l.steps[0].before, "", nil)) > 0 && undo.Sleep(ctx, undo.Tick) == nil {
		end = state{first: end.second, second: l.readAll(ctx)}
	}
	return end
}

// Suggestions returns the record, or why there is none, and then the lines for the other writes.
func (l *Lesson) Suggestions(ctx context.Context) []evidence.Suggestion {
	s := evidence.Suggestion{Key: "records", Name: l.Record}
	end := l.observeEnd(ctx)
	edit, undo, err := l.pair(end)
	if err == nil {
		err = ctx.Err()
	}
	var record policytext.Record
	if err == nil {
		record, s.Why, err = derive(l, edit, undo, end)
	}
	if s.Undoable = err == nil; s.Undoable {
		s.YAML = record.YAML(l.Record)
	} else {
		s.Why = err.Error()
	}
	if len(l.steps) > 0 {
		for _, line := range leftovers(l.steps[0].before, end) {
			l.Note(backstage.LeftOver + line)
		}
	}
	return append([]evidence.Suggestion{s}, l.aside...)
}

// pair picks the edit and its undo. Of more than two writes, those are the ones that changed what the pages read.
func (l *Lesson) pair(end state) (edit, undo *Step, err error) {
	var effective []*Step
	var named []string
	var idle []*Step
	for i, s := range l.steps {
		after := end
		if i+1 < len(l.steps) {
			after = l.steps[i+1].before
		}
		if len(l.steps) <= 2 || slices.ContainsFunc(compare(after, s.before, "", nil), end.holdsStill) {
			match, _ := policytext.Pattern(s.Request, l.App)
			effective, named = append(effective, s), append(named, match)
		} else {
			idle = append(idle, s)
		}
	}
	for _, s := range idle {
		l.offerPass(s, effective)
	}
	switch len(effective) {
	case 0:
		return nil, nil, errors.New("no write was seen that changed anything")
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
func (l *Lesson) offerPass(s *Step, effective []*Step) {
	match := suggest.Narrowest(s.Request, l.App)[0]
	line := suggest.Line("pass", match, "it changed nothing that the pages read; make sure that it changes no test data")
	covered := func(e *Step) bool { return slices.Contains(suggest.Narrowest(e.Request, l.App), match) }
	if !slices.ContainsFunc(effective, covered) && !slices.Contains(l.aside, line) {
		l.aside = append(l.aside, line)
	}
}
