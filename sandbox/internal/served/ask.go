package served

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/rows"
)

// Repair is how a check undoes a write through the application.
type Repair struct {
	// Transport sends a write under the eyes of the places, and RollBack has them take back what it did to their data.
	Transport http.RoundTripper
	RollBack  func()
}

// AfterUndo asks the application, now that the places have rolled back, and adds what it still serves of the test's
// to r. If there is any, it first tries to undo the writes through the application, which then refreshes its caches.
func (c *Check) AfterUndo(ctx context.Context, r *place.Result, repair Repair) {
	defer func() {
		for _, w := range c.writes {
			w.Recovery = evidence.Worse(w.Recovery, r.Recovery.State)
		}
		c.reset()
	}()
	Then(ctx, c.Loan, r)
	back := evidence.Worse(r.Recovery.State, evidence.RecoveryRestored) == evidence.RecoveryRestored
	if r.Later {
		c.handOver()
	}
	if !c.Due() || r.Later || !back {
		return
	}
	left := c.unlistedFiles(ctx, r.Undone)
	if !slices.ContainsFunc(c.writes, func(w *write) bool { return w.Status < http.StatusBadRequest }) && len(r.Undone) == 0 {
		return
	}
	if c.Log.State().Stopped {
		c.asked = nil
	}
	t := c.traces(r)
	if t.shared && (len(t.replaced) == 0 || !slices.ContainsFunc(t.written, t.isTyped)) { // which no other source can show
		c.asked = slices.DeleteFunc(c.asked, func(s *source) bool { return !s.own })
	}
	stale, answered := c.ask(ctx, t)
	// Where nothing watched has changed, nothing could take a repair back, and a kept table is to stay as it is.
	if len(stale) > 0 && t.watched && c.repair(ctx, repair.Transport) {
		repair.RollBack()
		Then(ctx, c.Loan, r)
		if stale, answered = c.ask(ctx, t); len(stale) == 0 {
			c.Log.Note("the application still served the test's data, so its writes were also undone through it")
			r.Recovery.Add(evidence.Recovery{State: evidence.RecoveryRestored})
		}
	}
	if left = append(left, stale...); len(left) > 0 {
		r.Recovery.Add(evidence.Recovery{State: evidence.RecoveryUnrestored, Leftovers: left})
	}
	if r.Recovery.ReadBack = append(r.Recovery.ReadBack, answered...); len(stale)+len(answered) == 0 {
		r.Notices = append(r.Notices, evidence.NotAsked)
	}
}

// ask reads each source. It returns what is not as it was, and names the sources that are.
func (c *Check) ask(ctx context.Context, t traces) (stale []evidence.Leftover, answered []string) {
	reason := "the data is back, but the application still serves this; a cache is the likely cause: " +
		"give the policy a `then` that clears it"
	if !t.watched {
		reason = "the write changed no watched row or file, and the application now serves this; it keeps that " +
			"somewhere else, such as a cache, a table under database.keep, or a folder that is not under files"
	}
	for _, s := range c.asked {
		name := "GET " + s.url.String()
		left, err := c.compare(ctx, s, t)
		switch {
		case err != nil && ctx.Err() == nil && (errors.Is(err, undo.ErrLoggedOut) || errors.Is(err, context.DeadlineExceeded)):
			c.Log.Note("not asked: " + err.Error())
		case err != nil && s.before == nil && t.created[path.Base(s.url.Path)]:
			c.Log.Note("not asked, as the test made that file: " + err.Error())
		case err != nil:
			stale = append(stale, evidence.Leftover{
				Record: rows.AnyWrite, Object: name, Reason: "it answered before the undo, and does not now: " + err.Error(),
			})
		case len(left) == 0:
			answered = append(answered, name)
		}
		for _, l := range left[:min(len(left), maxShown)] {
			l.Record, l.Object, l.Reason = rows.AnyWrite, name, reason
			stale = append(stale, l)
		}
	}
	return stale, answered
}

// So many differences of one source are shown. So many reads tell a stale page from one that picks a text at random.
const maxShown, quickReads = 5, 6

// compare reads a source until the judge finds it as it was, or it has been the same for a tick of the clock.
func (c *Check) compare(ctx context.Context, s *source, t traces) (left []evidence.Leftover, _ error) {
	var reads []judge.Read
	for _, pause := range append(make([]time.Duration, quickReads), clock.Tick) {
		if err := c.Clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		answer, err := c.read(ctx, s)
		if err != nil {
			return nil, err
		}
		now := stateOf(answer)
		if reads = append(reads, judge.Read{State: now}); s.before != nil {
			left = differences(s, reads, t)
		} else {
			left = remnants(t.stays(stateOf(s.during), now, c.known()), s.url, now)
		}
		if len(left) == 0 {
			break
		}
	}
	return left, nil
}

func differences(s *source, reads []judge.Read, t traces) (left []evidence.Leftover) {
	before := stateOf(s.before)
	for _, d := range judge.Decide(judge.Case{Before: before, Reads: reads, Shown: t.in(s, before, reads)}).Left {
		l := evidence.Leftover{Field: d.Path[0].Key, Old: jsondoc.Text(d.Old), Now: jsondoc.Text(d.New)}
		if l.Old == l.Now { // as null and an empty text are
			l.Old, l.Now = string(jsondoc.Encode(d.Old)), string(jsondoc.Encode(d.New))
		}
		if len(d.Path) == 1 && (d.Kind == jsondoc.Added || d.Kind == jsondoc.Removed) {
			continue // the status says it
		}
		if l.Field != "text" && l.Field != "script" && len(d.Path) > 1 {
			l.Field = d.Path[1:].String()
		}
		left = append(left, l)
	}
	return left
}

// remnants leaves out a value that the URL has, since a search shows what it was asked for.
func remnants(values []string, u *url.URL, state jsondoc.Object) (left []evidence.Leftover) {
	address, _ := url.QueryUnescape(u.RequestURI())
	for _, value := range values {
		if !strings.Contains(strings.ToLower(address), value) {
			shown := regexp.MustCompile("(?i)" + regexp.QuoteMeta(value)).FindString(valuesIn(state))
			left = append(left, evidence.Leftover{Field: "text", Now: shown})
		}
	}
	return left
}

// known returns all that was served before the first write.
func (c *Check) known() (text string) {
	for _, s := range c.asked {
		if s.untouched {
			text += searchable(stateOf(s.before))
		}
	}
	return text
}
