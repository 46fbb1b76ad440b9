package webapp

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Evidence lists so many excuses.
const maxExcuses = 500

// openJournal is a journal that this process owns.
type openJournal struct {
	store.Journal
	writer journal.Writer
}

func newJournal(j store.Journal, key store.Key, rules *policy.Rules) *openJournal {
	return &openJournal{j, journal.Writer{Key: key, Masker: secret.NewMasker(rules.Policy.Secrets)}}
}

func (j *openJournal) append(ctx context.Context, e journal.Entry) error {
	return j.writer.Append(e, func(line []byte) error { return j.Append(ctx, line) })
}

// reversal undoes writes of one journal, for the test that made them or in a recovery, and journals how far it got.
type reversal struct {
	*place.Loan
	client  *undo.Client
	objects *store.Objects
	journal *openJournal // nil when nothing was journaled
	writes  []*undo.Write
	mode    Mode

	cause   error // what kept it from starting
	pending map[*undo.Write]error
	// journaled has each write's verdict as the journal has it.
	journaled map[*undo.Write]*undo.Finished
	closeErr  error
}

// finish ends with the journal removed if all is restored, and closed if not.
func (r *reversal) finish(ctx context.Context, keep bool) evidence.Recovery {
	if r.journal == nil {
		return evidence.Recovery{}
	}
	if keep = keep && len(r.writes) > 0 && r.journal.append(ctx, journal.Entry{Kept: true}) == nil; keep {
		r.cause = errors.New("kept for inspection")
	}
	recovery := r.run(ctx)
	if keep {
		recovery.State = evidence.RecoveryKept
	}
	if ctx = context.WithoutCancel(ctx); recovery.State == evidence.RecoveryRestored {
		r.closeErr = r.journal.Remove(ctx)
	} else {
		r.save(ctx)
		r.closeErr = r.journal.Close()
	}
	return recovery
}

func (r *reversal) run(ctx context.Context) evidence.Recovery {
	if r.journal == nil {
		return evidence.Recovery{}
	}
	if r.cause == nil && r.mode == ByTest && len(r.writes) > 0 {
		r.cause = r.Identify(ctx)
	}
	r.journaled = map[*undo.Write]*undo.Finished{}
	for _, w := range r.writes {
		r.journaled[w] = w.Finished
	}
	if r.cause == nil {
		r.pending = (&Rollback{
			Client: r.client, Writes: r.writes, Mode: r.mode, Identify: r.Identify,
			Allowed: func(ctx context.Context, w *undo.Write) error {
				return cmp.Or(r.Lease.Check(ctx), r.objects.Check(ctx, w.Lock))
			},
			Undoing: func(ctx context.Context, w *undo.Write) { r.record(ctx, journal.Entry{N: w.N, Undoing: true}) },
			Restored: func(ctx context.Context, w *undo.Write) {
				r.journaled[w] = w.Finished
				r.record(ctx, journal.Entry{N: w.N, Finished: w.Finished})
			},
		}).Run(ctx)
	}
	recovery := r.summary(r.pending)
	if recovery.State != evidence.RecoveryRestored || r.mode != ByTest {
		recovery.Journal = r.journal.Meta().ID
	}
	return recovery
}

// save journals the verdicts that the journal lacks.
func (r *reversal) save(ctx context.Context) {
	for _, w := range r.writes {
		if w.Finished == nil && r.journaled[w] != nil { // its last check failed
			finished := &undo.Finished{Leftovers: w.Leftovers(r.pending[w].Error()), Awaits: undo.ARead}
			r.record(ctx, journal.Entry{N: w.N, Finished: finished})
		} else if w.Finished != nil && !reflect.DeepEqual(r.journaled[w], w.Finished) {
			r.record(ctx, journal.Entry{N: w.N, Finished: w.Finished})
		}
	}
}

// record adds to the journal. The writes are in memory, so the rollback can do without.
func (r *reversal) record(ctx context.Context, e journal.Entry) {
	if err := r.journal.append(ctx, e); err != nil {
		r.Log.Note(err.Error())
	}
}

func (r *reversal) summary(pending map[*undo.Write]error) evidence.Recovery {
	recovery := evidence.Recovery{State: evidence.RecoveryRestored}
	seen := map[string]bool{}
	unseen := func(items []string) []string {
		return slices.DeleteFunc(slices.Clone(items), func(item string) (again bool) {
			again, seen[item] = seen[item], true
			return again
		})
	}
	for _, w := range r.writes {
		f, object := w.Finished, w.Verb+" "+w.URL
		if err := errors.Join(r.cause, pending[w]); err != nil && !w.Restored() {
			f = &undo.Finished{Leftovers: w.Leftovers(strings.ReplaceAll(err.Error(), "\n", "; "))}
		}
		if pending[w] != nil || stateOf(w) == evidence.RecoveryPending {
			recovery.State = evidence.RecoveryPending
		} else if !w.Restored() && recovery.State != evidence.RecoveryPending {
			recovery.State = evidence.RecoveryUnrestored
		}
		recovery.Leftovers = append(recovery.Leftovers, leftovers(w, f)...)
		for _, e := range f.Excuses[:min(len(f.Excuses), maxExcuses-len(recovery.Excuses))] {
			recovery.Excuses = append(recovery.Excuses, evidence.Excuse{
				Object: object, Field: e.Field, Old: e.Old, Now: e.Now, Grounds: e.Grounds,
			})
		}
		recovery.ReadBack = append(recovery.ReadBack, unseen(f.ReadBack)...)
	}
	return recovery
}

func leftovers(w *undo.Write, f *undo.Finished) (left []evidence.Leftover) {
	for _, l := range f.Leftovers {
		left = append(left, evidence.Leftover{
			Record: strings.Join(w.Records, ", "), Object: w.Verb + " " + w.URL, Field: l.Field,
			Old: l.Old, Now: l.Now, Reason: l.Reason, Conflict: l.Conflict,
		})
	}
	return slices.Compact(left) // two differences of one list may read alike
}

// stateOf returns the state of a write's data.
func stateOf(w *undo.Write) string {
	switch {
	case w.Restored():
		return evidence.RecoveryRestored
	case w.Finished == nil, w.Finished.Awaits == undo.ATrace && w.Unsettled():
		return evidence.RecoveryPending
	}
	return evidence.RecoveryUnrestored
}
