package sandbox

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/rollback"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// grace is how long a write or an undo may take to show up.
var grace = 5 * time.Second

// Evidence lists so many excuses.
const maxExcuses = 500

// book is an open journal.
type book struct {
	store.Journal
	writer journal.Writer
}

func newBook(j store.Journal, key journal.Key, secrets []string) *book {
	return &book{j, journal.Writer{Key: key, Masker: secret.NewMasker(secrets)}}
}

func (b *book) append(ctx context.Context, e journal.Entry) error {
	return b.writer.Append(e, func(line []byte) error { return b.Append(ctx, line) })
}

// reversal undoes the writes of one journal, for the test that made them or in a recovery.
type reversal struct {
	reads *reads
	// identify checks the login, and held that the account and the objects are still this run's.
	identify, held func(context.Context) error
	note           func(string)

	book   *book // nil when nothing was journaled
	writes []*undo.Write
	mode   rollback.Mode

	cause    error // what kept it from starting
	closeErr error
}

// run ends with the journal removed if all is restored, and closed if not.
func (r *reversal) run(ctx context.Context, keep bool) Recovery {
	if r.book == nil {
		return Recovery{State: RecoveryNone}
	}
	keep = keep && len(r.writes) > 0 && r.book.append(ctx, journal.Entry{Kept: true}) == nil
	if keep {
		r.cause = errors.New("kept for inspection")
	} else if r.mode == rollback.ByTest && len(r.writes) > 0 {
		r.cause = r.identify(ctx)
	}
	var pending map[*undo.Write]error
	earlier := map[*undo.Write]*undo.Finished{}
	for _, w := range r.writes {
		earlier[w] = w.Finished
	}
	if r.cause == nil {
		pending = (&rollback.Rollback{
			Client: r.reads.client(), Writes: r.writes, Mode: r.mode, Grace: grace,
			Identify: r.identify, Allowed: r.held,
			Undoing: func(ctx context.Context, w *undo.Write) { r.record(ctx, journal.Entry{N: w.N, Undoing: true}) },
			Restored: func(ctx context.Context, w *undo.Write) {
				earlier[w] = w.Finished
				r.record(ctx, journal.Entry{N: w.N, Finished: w.Finished})
			},
		}).Run(ctx)
	}

	recovery := r.summary(pending)
	if keep {
		recovery.State = RecoveryKept
	}
	if recovery.State != RecoveryRestored || r.mode != rollback.ByTest {
		recovery.Journal = r.book.Meta().ID
	}
	ctx = context.WithoutCancel(ctx)
	if recovery.State == RecoveryRestored {
		r.closeErr = r.book.Remove(ctx)
		return recovery
	}
	for _, w := range r.writes {
		if w.Finished == nil && earlier[w] != nil { // its last check failed
			finished := &undo.Finished{Leftovers: w.Leftovers(pending[w].Error()), Awaits: undo.ARead}
			r.record(ctx, journal.Entry{N: w.N, Finished: finished})
		} else if w.Finished != nil && !reflect.DeepEqual(earlier[w], w.Finished) {
			r.record(ctx, journal.Entry{N: w.N, Finished: w.Finished})
		}
	}
	r.closeErr = r.book.Close()
	return recovery
}

// record adds to the journal. The writes are in memory, so the rollback can do without.
func (r *reversal) record(ctx context.Context, e journal.Entry) {
	if err := r.book.append(ctx, e); err != nil {
		r.note(err.Error())
	}
}

func (r *reversal) summary(pending map[*undo.Write]error) Recovery {
	recovery := Recovery{State: RecoveryRestored}
	for _, w := range r.writes {
		f, object := w.Finished, w.Verb+" "+w.URL
		if err := errors.Join(r.cause, pending[w]); err != nil && !w.Restored() {
			f = &undo.Finished{Leftovers: w.Leftovers(strings.ReplaceAll(err.Error(), "\n", "; "))}
		}
		if pending[w] != nil || stateOf(w) == RecoveryPending {
			recovery.State = RecoveryPending
		} else if !w.Restored() && recovery.State != RecoveryPending {
			recovery.State = RecoveryUnrestored
		}
		recovery.Leftovers = append(recovery.Leftovers, leftovers(w, f)...)
		for _, e := range f.Excuses[:min(len(f.Excuses), maxExcuses-len(recovery.Excuses))] {
			recovery.Excuses = append(recovery.Excuses, Excuse{
				Object: object, Field: e.Field, Old: e.Old, Now: e.Now, Grounds: e.Grounds,
			})
		}
		recovery.ReadBack = union(recovery.ReadBack, f.ReadBack)
		recovery.Unverified = union(recovery.Unverified, f.Unverified)
	}
	return recovery
}

func leftovers(w *undo.Write, f *undo.Finished) (left []Leftover) {
	for _, l := range f.Leftovers {
		left = append(left, Leftover{
			Record: strings.Join(w.Records, ", "), Object: w.Verb + " " + w.URL, Field: l.Field,
			Old: l.Old, Now: l.Now, Reason: l.Reason, Conflict: l.Conflict,
		})
	}
	return left
}

func union(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// stateOf returns the state of a write's data.
func stateOf(w *undo.Write) string {
	switch {
	case w.Restored():
		return RecoveryRestored
	case w.Finished == nil, w.Finished.Awaits == undo.ATrace && w.Unsettled():
		return RecoveryPending
	}
	return RecoveryUnrestored
}
