// Package served asks the application whether it serves what it served before a test's writes. Rows and files go back
// behind its back, so it may have cached the test's values, or kept them in a place that nothing watches.
package served

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// A check remembers so many of a test's URLs and writes, and reads so many URLs for one write.
const (
	maxRemembered = 50
	maxPerWrite   = 6
)

// Check follows one loan's reads and writes. Only Loaded may be called without the loan's turn.
type Check struct {
	*place.Loan
	client *undo.Client

	mu sync.Mutex
	// loaded has the pages and documents that the test has loaded, oldest first, and assets the other URLs.
	loaded []*source
	assets []*url.URL
	// pageDue says that a write has been sent, and no page loaded since. That one may have a message to show.
	pageDue bool
	// inherited has the writes of the test's other sessions.
	inherited []*write

	stretch
	// earlier has the stretch before each mark.
	earlier []stretch
}

// stretch is the writes since a mark, and the sources that are read after their undo.
type stretch struct {
	asked  []*source
	writes []*write
}

// source is a URL that the test loaded, or that of an object that it wrote to.
type source struct {
	url    *url.URL
	header http.Header
	page   bool
	// own says that a write went to it.
	own bool
	// before is what it served before a write, and untouched says that this was the first one.
	// A source that was loaded only after the writes has during instead, from just before the undo.
	before, during *undo.Answer
	untouched      bool
	tried          bool
}

// write is a write that no snapshot was taken of.
type write struct {
	*place.Sent
	request *payload.Request
	// repairable says that it may be sent again with the old values.
	repairable bool
	uploads    []upload
}

// firstSessions holds the *Check of each running test's first writing session, whose end undoes the others' writes too.
var firstSessions sync.Map

func (c *Check) test() [3]string { return [3]string{c.Rules.Name, c.Package, c.Test} }

// New returns the check of a loan. Close must follow.
func New(l *place.Loan) *Check {
	c := &Check{Loan: l, client: &undo.Client{App: l.Rules, Transport: l.Browser, Clock: l.Clock}}
	if l.Writes {
		firstSessions.LoadOrStore(c.test(), c)
	}
	return c
}

// Close ends the check.
func (c *Check) Close() { firstSessions.CompareAndDelete(c.test(), c) }

// handOver leaves the writes to the test's first session. That has another login, so it cannot repair them.
func (c *Check) handOver() {
	if held, _ := firstSessions.Load(c.test()); held != nil && held != c {
		first := held.(*Check)
		first.mu.Lock()
		defer first.mu.Unlock()
		for _, w := range c.writes {
			sent := &place.Sent{WriteEvidence: w.WriteEvidence}
			first.inherited = append(first.inherited, &write{Sent: sent, request: w.request, uploads: w.uploads})
		}
	}
}

// Loaded remembers a read of the test's.
func (c *Check) Loaded(f policy.Finding) {
	r := f.Raw
	if r.Method != http.MethodGet || !c.Rules.Contains(r.URL) || strings.Contains(r.Header.Get("Accept"), "event-stream") {
		return
	}
	u := undo.ParseURL(undo.WithoutFragment(r.URL))
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Kind == gate.Subresource || path.Ext(u.Path) != "" {
		c.assets = append(c.assets[max(0, len(c.assets)-10*maxRemembered):], u)
	}
	c.pageDue = c.pageDue && r.Kind != gate.Navigation
	// A prefetch is not shown, and reading a token again may void the one that the page has.
	prefetch := r.Header.Get("Next-Router-Prefetch")+r.Header.Get("Sec-Purpose") != ""
	if r.Kind == gate.Subresource || prefetch || guess.IsSecret(u.Path) || guess.Streams.In(u.Path) ||
		guess.Code.Has(strings.TrimPrefix(path.Ext(u.Path), ".")) {
		return
	}
	s := c.source(u)
	if s.page = r.Kind != gate.Script; s.page {
		s.header = http.Header{"Accept": {"text/html,*/*;q=0.8"}}
	} else {
		s.header = undo.OwnHeaders(r.Header)
	}
}

// source returns that of a URL, which becomes the newest.
func (c *Check) source(u *url.URL) *source {
	s := &source{url: u}
	if i := slices.IndexFunc(c.loaded, func(other *source) bool { return *other.url == *u }); i >= 0 {
		s = c.loaded[i]
		c.loaded = slices.Delete(c.loaded, i, i+1)
	}
	c.loaded = append(c.loaded[max(0, len(c.loaded)-maxRemembered):], s)
	return s
}

// BeforeWrite reads what the test has loaded, and the write's own object, as far as that has not been done.
func (c *Check) BeforeWrite(ctx context.Context, w *place.Write) {
	req := w.Request
	c.mu.Lock()
	own := undo.ParseURL(undo.WithoutFragment(req.URL))
	isResource := req.Verb == req.Method && req.Verb != http.MethodPost && !payload.IsRead(req.Verb) &&
		w.Raw.Kind != gate.Socket && !undo.IsAction(own)
	if isResource || slices.ContainsFunc(c.loaded, func(s *source) bool { return *s.url == *own }) {
		s := c.source(own)
		if s.own = true; s.header == nil {
			s.header = (&undo.Write{URL: own.String(), Header: undo.OwnHeaders(req.Header)}).ReadHeader(own)
		}
	}
	due := c.untried(func(s *source) bool { return !s.page || !c.pageDue })
	c.mu.Unlock()
	if len(due) > 0 {
		c.Traffic.AwaitAnswers(ctx)
	}
	for _, s := range due {
		if s.before, _ = c.read(ctx, s); s.before != nil {
			s.untouched, c.asked = len(c.writes) == 0, append(c.asked, s)
		}
	}
}

// untried picks the newest sources that have not been read.
func (c *Check) untried(wanted func(*source) bool) (due []*source) {
	for _, s := range slices.Backward(c.loaded) {
		if len(due) < maxPerWrite && len(c.asked) < maxRemembered && !s.tried && wanted(s) {
			s.tried, due = true, append(due, s)
		}
	}
	return due
}

// Sending is told that a write leaves.
func (c *Check) Sending(w *place.Write) {
	c.mu.Lock()
	c.pageDue = c.pageDue || w.Raw.Kind != gate.Socket
	c.mu.Unlock()
	sent := &write{Sent: w.Sent, request: w.Request, repairable: !w.Grant.Risky}
	if c.Rules.Policy.Files == nil {
		sent.uploads = uploadsOf(w.Raw, w.Request)
	}
	if len(c.writes) < maxRemembered || len(sent.uploads) > 0 {
		c.writes = append(c.writes, sent)
	}
}

// Due reports whether there are writes to ask about.
func (c *Check) Due() bool { return len(c.writes) > 0 }

// BeforeUndo reads what was loaded only after the writes.
func (c *Check) BeforeUndo(ctx context.Context) {
	if !c.Due() || c.Log.State().Stopped {
		return
	}
	c.mu.Lock()
	// In a database that others write to, what any but a write's own URL shows may be theirs, and equal the test's.
	due := c.untried(func(s *source) bool { return s.own || c.Rules.Exclusive() })
	c.mu.Unlock()
	for _, s := range due {
		if s.during, _ = c.read(ctx, s); s.during != nil {
			c.asked = append(c.asked, s)
		}
	}
}

// Mark begins a stretch that is compared with what is served from now on, and returns its number.
func (c *Check) Mark() int {
	c.earlier = append(c.earlier, c.stretch)
	c.reset()
	return len(c.earlier)
}

// Back makes the writes since a mark, or with 0 all, the ones to ask about.
func (c *Check) Back(to int) {
	for ; len(c.earlier) > to; c.earlier = c.earlier[:len(c.earlier)-1] {
		if before := c.earlier[len(c.earlier)-1]; len(before.writes) > 0 {
			c.stretch = stretch{before.asked, append(before.writes, c.writes...)}
		}
	}
	if c.mu.Lock(); to == 0 {
		c.writes, c.inherited = append(c.writes, c.inherited...), nil
	}
	c.mu.Unlock()
}

func (c *Check) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, s := range c.loaded {
		c.loaded[i] = &source{url: s.url, header: s.header, page: s.page}
	}
	c.stretch = stretch{}
}

func (c *Check) read(ctx context.Context, s *source) (*undo.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, clock.Ask)
	defer cancel()
	c.mu.Lock()
	header := s.header.Clone()
	c.mu.Unlock()
	answer, err := c.client.Get(ctx, s.url, header)
	if err != nil {
		return nil, err
	}
	return answer, nil
}
