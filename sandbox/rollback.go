package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// grace is how long a write that got no answer may take to show up.
var grace = 5 * time.Second

// rollback undoes the writes of one journal, for the test that made them or in a recovery.
type rollback struct {
	reads *reads
	// identify checks the login, and held that the account and the objects are still this run's.
	identify, held func(context.Context) error
	note           func(string)

	journal    store.Journal // nil when nothing was journaled
	writes     []*undo.Write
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
	var pending map[*undo.Write]error
	keep = keep && len(r.writes) > 0 && appendEntry(ctx, r.journal, undo.Entry{Kept: true}) == nil
	if keep {
		r.cause = errors.New("kept for inspection")
	} else if !r.recovering && len(r.writes) > 0 {
		r.cause = r.identify(ctx)
	}
	if r.cause == nil {
		pending = (&undo.Rollback{
			Client: r.reads.client(), Writes: r.writes, Recovering: r.recovering, Grace: grace, Custom: r.custom,
			Identify: r.identify, Allowed: r.held,
			Finish: func(ctx context.Context, w *undo.Write) error {
				// The writes are in memory, so the rollback can do without its journal.
				if err := appendEntry(ctx, r.journal, undo.Entry{N: w.N, Finished: w.Finished}); err != nil {
					r.note(err.Error())
				}
				return nil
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
				Old: l.Old, Now: l.Now, Reason: l.Reason, Conflict: l.Conflict,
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
