package sandbox

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/rollback"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	// A page that is asked for this soon after a write's answer follows from it.
	sequelWindow = 500 * time.Millisecond
	// So many of the pages after a write are looked at for its trace.
	maxSequels = 3
)

// sequel is what comes after a write. It tells what the write changed from what a colleague changes later.
type sequel struct {
	write    *undo.Write
	answered time.Time
	// next is where the write's redirects lead.
	next  atomic.Value
	looks int
}

// sightAtOnce reads what can be read before the page sees a write's answer, without using up a message meant for it.
func (l *ledger) sightAtOnce(ctx context.Context, w *write, answer *undo.Answer) {
	if answer != nil && w.undo.Result.Location == "" {
		// An answer that has the form is the next page too, even if a script puts it in place.
		isThePage := (w.request.Navigates || w.undo.Result.Echoed) && answer.OK() && answer.IsPage()
		rollback.Sight(ctx, l.reads.client(), w.undo, rollback.Unsighted(w.undo, !isThePage), undo.InNextPage)
	}
}

func (l *ledger) awaitSequel(w *write) {
	if len(rollback.Unsighted(w.undo, false)) > 0 {
		s := &sequel{write: w.undo, answered: time.Now()}
		s.next.Store(w.undo.Result.Location)
		l.unsighted.Store(s)
	}
}

// follow returns what to do with the answer to a read that may show the latest write, or nil.
func (g *Guard) follow(ctx context.Context, f classify.Finding) func(*Response) {
	s, r := g.ledger.unsighted.Load(), f.Raw
	if s == nil || r.Method != http.MethodGet || r.Kind == Subresource || !g.sandbox.app.Contains(r.URL) ||
		strings.Contains(r.Header.Get("Accept"), "event-stream") {
		return nil
	}
	address := undo.WithoutFragment(r.URL)
	redirected := address == undo.WithoutFragment(undo.ParseURL(s.next.Load().(string)))
	if !redirected && r.Kind != Navigation && address != s.write.Page && address != s.write.URL {
		return nil
	}
	witness := undo.InLaterRead
	if redirected || time.Since(s.answered) < sequelWindow {
		witness = undo.InNextPage
	}
	return func(resp *Response) {
		select {
		case g.turn <- struct{}{}:
			defer func() { <-g.turn }()
		default:
			return // the next write, or the rollback, has begun
		}
		s.next.Store("") // even if this read failed, a later one is not the redirect
		if resp == nil || g.ledger.unsighted.Load() != s || g.log.State().Ended {
			return
		}
		answer := &undo.Answer{Status: resp.Status, Header: resp.Header, Body: resp.Body, URL: undo.ParseURL(address)}
		page := answer.Decode()
		if next := page.Redirect(); next != nil {
			s.next.Store(next.String())
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWait)
		defer cancel()
		g.ledger.sight(ctx, s, page, witness, r.Kind == Navigation)
	}
}

// sight reads the write's states, now that its page has had any message. That page stands in for a read of its URL.
func (l *ledger) sight(ctx context.Context, s *sequel, page *undo.Answer, witness undo.Witness, whole bool) {
	w, client := s.write, l.reads.client()
	if whole && page.OK() && len(page.Body) > 0 {
		client.Served = page
	}
	if s.looks > 0 && page.URL.RawQuery != "" {
		witness = undo.InLaterRead // a search, after the page that followed from the write
	}
	seen := rollback.Sight(ctx, client, w, rollback.Unsighted(w, false), witness)
	backAtForm := witness == undo.InNextPage && client.Served != nil && w.Outline != nil && page.URL.String() == w.Page
	if !seen && backAtForm {
		w.Weigh(page)
	}
	if s.looks++; seen || s.looks == maxSequels || !w.Accepted() {
		l.unsighted.Store(nil)
	}
	if seen || backAtForm {
		if err := l.append(ctx, journal.Seen(w)); err != nil {
			l.log.Note(err.Error())
		}
	}
}
