package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// grace is how long a write that got no answer may take to show up.
var grace = 5 * time.Second

// End finishes the test, whose pages must have been stopped. It waits for
// writes in flight, checks the identity, undoes the writes newest first, reads
// them back, writes the evidence and frees the objects, but not the Lease.
//
// The error tells of every refusal, stop, incident and value that is not back.
// A second call returns the same as the first.
func (g *Guard) End(ctx context.Context, outcome Outcome) (*Evidence, error) {
	g.end.Do(func() { g.endErr = g.finish(ctx, outcome) })
	return g.final, g.endErr
}

func (g *Guard) finish(ctx context.Context, outcome Outcome) error {
	g.mu.Lock()
	g.ended = true
	g.mu.Unlock()
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	g.awaitAnswers(ctx)
	g.closeApproval()

	g.mu.Lock()
	failed, locks := g.hasFailed(), slices.Collect(maps.Values(g.locks))
	g.mu.Unlock()
	suggestions := g.suggest(ctx)
	r := &rollback{sandbox: g.sandbox, browser: g.browser, account: g.lease.Account, journal: g.journal, secrets: g.secrets, locks: append(locks, g.lease.lock)}
	for _, w := range g.writes {
		if w.undoable {
			r.writes = append(r.writes, w.Write)
		}
	}
	recovery := r.run(ctx, g.scope.KeepOnFailure && (failed || outcome.Failed))
	for _, lock := range locks {
		lock.Release()
	}

	g.mu.Lock()
	e := g.evidence.clone()
	g.mu.Unlock()
	e.Recovery, e.Suggestions, e.Screenshot, e.Trace = recovery, suggestions, outcome.Screenshot, outcome.Trace
	if wrong := new(wrongAccount); errors.As(r.cause, &wrong) && !slices.ContainsFunc(e.Stops, func(s Stop) bool { return s.Kind == StopIdentity }) {
		e.Stops = append(e.Stops, Stop{Time: time.Now(), Kind: StopIdentity, Detail: "the identity changed before the rollback: " + wrong.Error()})
	}
	for _, w := range g.writes {
		state := r.stateOf(w.Write, recovery)
		switch {
		case !w.undoable && w.Owner != 0:
			state = r.stateOf(g.writes[w.Owner-1].Write, recovery)
		case !w.undoable:
			if state = RecoveryIrreversible; e.Recovery.State == RecoveryNone || e.Recovery.State == RecoveryRestored {
				e.Recovery.State = state
			}
		}
		e.Writes = append(e.Writes, WriteEvidence{Time: w.Time, Verb: w.Verb, URL: w.URL, Records: w.Records, Sent: true, Status: w.Result.Status, Changes: w.shown, Recovery: state})
	}
	g.secrets.scrub(e)
	err := e.problems()
	switch {
	case err != nil || outcome.Failed:
		e.Result = ResultFailed
	case outcome.Skipped:
		e.Result = ResultSkipped
	}
	g.final = e
	return errors.Join(err, r.closeErr, e.save(g.lease.state.home))
}

// rollback undoes the writes of one journal, for the test that made them or in a recovery.
type rollback struct {
	sandbox    *Sandbox
	browser    Browser
	account    string
	journal    store.Journal // nil when nothing was journaled
	writes     []*undo.Write
	locks      []store.Lock
	secrets    *secrets
	recovering bool
	custom     map[string]*undo.Custom

	cause    error // what kept it from starting
	closeErr error
}

// run ends with the journal removed, or closed and pending.
func (r *rollback) run(ctx context.Context, keep bool) Recovery {
	if r.journal == nil {
		return Recovery{State: RecoveryNone}
	}
	for _, w := range r.writes {
		r.sandbox.trackAliases(r.account, w)
		defer renaming.Delete(w)
	}
	identify := func(ctx context.Context) error { return r.sandbox.expect(ctx, r.browser, r.account) }
	var pending map[*undo.Write]error
	keep = keep && len(r.writes) > 0 && appendEntry(ctx, r.journal, undo.Entry{Kept: true}) == nil
	if keep {
		r.cause = errors.New("kept for inspection")
	} else if !r.recovering && len(r.writes) > 0 {
		r.cause = identify(ctx)
	}
	if r.cause == nil {
		pending = (&undo.Rollback{
			Client: r.sandbox.client(r.browser), Writes: r.writes, Recovering: r.recovering, Grace: grace, Custom: r.custom,
			Identify: identify,
			Allowed:  func(ctx context.Context) error { return checkLocks(ctx, r.locks) },
			Finish: func(ctx context.Context, w *undo.Write) error {
				return appendEntry(ctx, r.journal, undo.Entry{N: w.N, Finished: w.Finished})
			},
		}).Run(ctx)
	}

	recovery := Recovery{State: RecoveryRestored}
	unfinished := false
	for _, w := range r.writes {
		var left []undo.Leftover
		if w.Finished != nil {
			left = w.Finished.Leftovers
		} else {
			unfinished, left = true, w.Leftovers(strings.ReplaceAll(errors.Join(r.cause, pending[w]).Error(), "\n", "; "))
		}
		for _, l := range left {
			recovery.State = RecoveryUnrestored
			recovery.Leftovers = append(recovery.Leftovers, Leftover{
				Record: strings.Join(w.Records, ", "), Object: w.Verb + " " + w.URL, Field: l.Field,
				Old: r.secrets.value(l.Field, l.Old), Now: r.secrets.value(l.Field, l.Now), Reason: l.Reason, Conflict: l.Conflict,
			})
		}
	}
	if unfinished || r.recovering {
		recovery.Journal = r.journal.Meta().ID
	}
	switch {
	case keep:
		recovery.State, r.closeErr = RecoveryKept, r.journal.Close()
	case unfinished:
		recovery.State, r.closeErr = RecoveryPending, r.journal.Close()
	default:
		r.closeErr = r.journal.Remove(context.WithoutCancel(ctx))
	}
	return recovery
}

func (r *rollback) stateOf(w *undo.Write, all Recovery) string {
	switch {
	case w.Finished == nil:
		return all.State
	case len(w.Finished.Leftovers) > 0:
		return RecoveryUnrestored
	}
	return RecoveryRestored
}

// problems words all that fails the test, unrestored data first.
func (e *Evidence) problems() error {
	var errs []error
	if len(e.Recovery.Leftovers) > 0 {
		errs = append(errs, errors.New(e.Recovery.message()))
	}
	for _, incident := range e.Incidents {
		errs = append(errs, errors.New("boundary incident: "+incident))
	}
	for _, s := range e.Stops {
		if !s.Resumed {
			errs = append(errs, fmt.Errorf("stopped (%s): %s", s.Kind, s.Detail))
		}
	}
	for _, r := range e.Refusals {
		errs = append(errs, errors.New(r.message()))
	}
	return errors.Join(errs...)
}

func (r Recovery) message() string {
	var b strings.Builder
	switch r.State {
	case RecoveryKept:
		fmt.Fprintf(&b, "the test's data is kept for inspection; `loaner recover` puts it back (journal %s):", r.Journal)
	case RecoveryPending:
		fmt.Fprintf(&b, "the data is not restored yet; `loaner recover` or the next run finishes the rollback (journal %s):", r.Journal)
	default:
		b.WriteString("the data was not restored; put back by hand what should be:")
	}
	for _, l := range r.Leftovers {
		kind := ""
		if l.Conflict {
			kind = "conflict: "
		}
		fmt.Fprintf(&b, "\n  %s (record %s): ", l.Object, l.Record)
		switch {
		case l.Field != "":
			fmt.Fprintf(&b, "%s was %q, now %q: ", l.Field, l.Old, l.Now)
		case l.Old != "":
			fmt.Fprintf(&b, "was %q, now %q: ", l.Old, l.Now)
		case l.Now != "":
			b.WriteString(l.Now + ": ")
		}
		b.WriteString(kind + l.Reason)
	}
	return b.String()
}
