package webapp

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// So many of the pages after a write are looked at for its trace.
const maxNextPages = 3

// aftermath is what comes after a write. It tells what the write changed from what a colleague changes later.
type aftermath struct {
	write    *undo.Write
	answered time.Time
	// next is where the write's redirects lead.
	next  atomic.Value
	looks int
}

// sightAtOnce reads what can be read before the page sees a write's answer, without using up a message meant for it.
func (p *Place) sightAtOnce(ctx context.Context, w *undo.Write, navigates bool, answer *undo.Answer) {
	if answer != nil && w.Result.Location == "" {
		// An answer that has the form is the next page too, even if a script puts it in place.
		isThePage := (navigates || w.Result.Echoed) && answer.OK() && answer.IsPage()
		Sight(ctx, p.reader.Client(), w, Unsighted(w, !isThePage), undo.InNextPage)
	}
}

func (p *Place) awaitNextPage(w *undo.Write) {
	if len(Unsighted(w, false)) > 0 {
		s := &aftermath{write: w, answered: p.Clock.Now()}
		s.next.Store(w.Result.Location)
		p.unsighted.Store(s)
	}
}

// Follow returns what to do with the answer to a read that may show the latest write, or nil.
func (p *Place) Follow(ctx context.Context, f policy.Finding) func(*gate.Response) {
	s, r := p.unsighted.Load(), f.Raw
	if s == nil || r.Method != http.MethodGet || r.Kind == gate.Subresource || !p.Rules.Contains(r.URL) ||
		strings.Contains(r.Header.Get("Accept"), "event-stream") {
		return nil
	}
	address := undo.WithoutFragment(r.URL)
	redirected := address == undo.WithoutFragment(undo.ParseURL(s.next.Load().(string)))
	if !redirected && r.Kind != gate.Navigation && address != s.write.Page && address != s.write.URL {
		return nil
	}
	in := undo.InLaterRead
	if redirected || p.Clock.Now().Sub(s.answered) < clock.NextPage {
		in = undo.InNextPage
	}
	return func(resp *gate.Response) {
		if !p.Traffic.TryTurn() {
			return // the next write, or the rollback, has begun
		}
		defer p.Traffic.EndTurn()
		s.next.Store("") // even if this read failed, a later one is not the redirect
		if resp == nil || p.unsighted.Load() != s || p.Log.State().Ended {
			return
		}
		answer := &undo.Answer{Status: resp.Status, Header: resp.Header, Body: resp.Body, URL: undo.ParseURL(address)}
		page := answer.Decode()
		if next := page.Redirect(); next != nil {
			s.next.Store(next.String())
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clock.Answer)
		defer cancel()
		p.sight(ctx, s, page, in, r.Kind == gate.Navigation)
	}
}

// sight reads the write's states, now that its page has had any message. That page stands in for a read of its URL.
func (p *Place) sight(ctx context.Context, s *aftermath, page *undo.Answer, in undo.SeenIn, whole bool) {
	w, client := s.write, p.reader.Client()
	if whole && page.OK() && len(page.Body) > 0 {
		client.Served = page
	}
	if s.looks > 0 && page.URL.RawQuery != "" {
		in = undo.InLaterRead // a search, after the page that followed from the write
	}
	seen := Sight(ctx, client, w, Unsighted(w, false), in)
	backAtForm := in == undo.InNextPage && client.Served != nil && w.Outline != nil && page.URL.String() == w.Page
	if !seen && backAtForm {
		w.Weigh(page)
	}
	if s.looks++; seen || s.looks == maxNextPages || !w.Accepted() {
		p.unsighted.Store(nil)
	}
	if seen || backAtForm {
		p.noteRenames(w)
		if err := p.append(ctx, journal.Seen(w)); err != nil {
			p.Log.Note(err.Error())
		}
	}
}
