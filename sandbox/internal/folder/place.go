// Package folder is the place for data in files. It keeps one copy of each of the policy's folders, brings that up to
// date before a test's first write, and puts back from it what has changed by the test's end.
package folder

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// Place is one loan's hold on one folder.
type Place struct {
	*place.Loan
	copy *Copy
	// anyWrite says that the test may send any write, and that no database undoes it.
	anyWrite bool

	// lock is nil for a test that only reads, and for a further session of the test that has the folder.
	lock store.Lock
	// updated waits for the copy to be up to date, which it becomes while the test's first page loads.
	updated func() error
	covered []*place.Sent
	// rolledBack says that no write has left since the folder was rolled back to the start.
	rolledBack bool
	// staying says that a person approved a write that has no undo. Its data may name the new files, so they stay.
	staying bool

	mu sync.Mutex
	// quietAt is when the writes so far are taken to have done all that they do.
	quietAt time.Time
	flights []flight
}

// New returns the place for one of the policy's folders.
func New(l *place.Loan, root string, anyWrite bool) *Place {
	return &Place{Loan: l, copy: copyOf(l.State.Home, resolve(root), l.Rules.SQLiteFile()), anyWrite: anyWrite}
}

// resolve follows the links on the way to a folder, which need not exist yet.
func resolve(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(real, path)
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// writers holds the *Place of this process that writes to each Copy.
var writers sync.Map

func (p *Place) Prepare(ctx context.Context) (err error) {
	if held, ok := writers.Load(p.copy); ok && p.Writes {
		holder := held.(*Place)
		if holder.Package == p.Package && strings.HasPrefix(p.Test+"/", holder.Test+"/") && holder.lock.Check(ctx) == nil {
			p.updated = holder.updated
			return nil
		}
	}
	lock, err := p.Taker().Folder(ctx, p.copy.root, p.Writes)
	if lock == nil {
		return err // a reader need not wait for a writer, who has seen to what killed tests left
	}
	if err = p.copy.load(); err == nil && p.copy.open != nil {
		err = p.finishKilled(ctx)
	}
	if err != nil || !p.Writes {
		lock.Release()
		return err
	}
	p.lock, p.updated = lock, sync.OnceValue(func() error {
		if _, err := p.copy.update(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		return p.copy.record(line{Begin: &loan{
			ID: newID(), App: p.Rules.Name, Account: p.Account, Test: p.Test,
			Started: time.Now(),
		}})
	})
	go p.updated() //nolint:errcheck // each write asks again
	writers.Store(p.copy, p)
	return nil
}

func (p *Place) finishKilled(ctx context.Context) error {
	killed := *p.copy.open
	e, err := recoverLoan(ctx, p.Loan, p.copy, killed.ID)
	if e == nil {
		return fmt.Errorf("an earlier test, %s, left files to put back: %w", killed.Test, err)
	}
	for _, notice := range e.Notices {
		p.Log.Notice("for " + killed.Test + ", " + notice)
	}
	if err != nil {
		p.Log.Notice(fmt.Sprintf("files that %s changed are not back; see `loaner recover --preview %s`", killed.Test, killed.ID))
	} else {
		p.Log.Note(fmt.Sprintf("finished the rollback of %s first (%s)", killed.Test, killed.ID))
	}
	return nil
}

func (p *Place) Cover(context.Context, *place.Write) (place.Cover, bool) {
	return place.Cover{}, p.anyWrite
}

// Snapshot reads nothing: the copy has every file.
func (p *Place) Snapshot(context.Context, *place.Write) (place.Snapshot, error) {
	return place.Snapshot{Plan: "its files, and nothing else"}, nil
}

// Note holds a write back until the copy is whole.
func (p *Place) Note(_ context.Context, w *place.Write) (place.Listener, error) {
	if err := p.updated(); err != nil {
		return place.Listener{}, err
	}
	p.staying = p.staying || w.Snapshot.Irreversible != "" && !w.Cover.Owns
	if p.rolledBack = false; w.By == place.Place(p) {
		p.covered = append(p.covered, w.Sent)
	}
	holder, sent := p, time.Now()
	if held, ok := writers.Load(p.copy); ok {
		holder = held.(*Place)
	}
	return place.Listener{Answered: func(_ context.Context, resp *gate.Response) {
		wait := clock.Quiet
		if resp == nil || resp.Status == http.StatusAccepted || resp.Status >= http.StatusInternalServerError {
			wait = clock.QuietInDoubt
		}
		holder.mu.Lock()
		defer holder.mu.Unlock()
		holder.flights = append(holder.flights, flight{sent, time.Now()})
		if quietAt := time.Now().Add(cmp.Or(p.Rules.Settle(), wait)); quietAt.After(holder.quietAt) {
			holder.quietAt = quietAt
		}
	}}, nil
}

func (p *Place) flown() []flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flights
}

// settle brings the copy up to date, once the folder has been quiet for a moment.
func (p *Place) settle(ctx context.Context) error {
	if err := p.updated(); err != nil {
		return err
	}
	p.mu.Lock()
	quietAt := p.quietAt
	p.mu.Unlock()
	for limit := time.Now().Add(clock.Grace); ; {
		if err := (clock.System{}).Sleep(ctx, time.Until(quietAt)); err != nil {
			return err
		}
		looked := time.Now()
		newest, err := p.copy.update(ctx)
		if quietAt = newest.Add(cmp.Or(p.Rules.Settle(), clock.Quiet)); err != nil || quietAt.Before(looked) ||
			quietAt.After(limit) {
			return err
		}
	}
}

func (p *Place) Mark(ctx context.Context) (place.Mark, error) {
	if p.lock == nil {
		return 0, nil
	}
	err := p.settle(ctx)
	return place.Mark(len(p.copy.replaced)), err
}

func (p *Place) RollBack(ctx context.Context, to place.Mark, r *place.Result) {
	if p.lock == nil {
		r.Later = r.Later || p.Writes
		return
	} else if p.updated() != nil {
		return // so no write has left
	}
	var outcomes []outcome
	err := cmp.Or(p.settle(ctx), p.lock.Check(ctx))
	mark := min(int(to), len(p.copy.replaced))
	if p.staying {
		p.Log.Notice("the files in " + p.Rules.Relative(p.copy.root) + " stay, with the write that was approved")
	} else if err == nil {
		outcomes, err = p.copy.undo(p.Loan, p.Test, p.copy.changedSince(mark), p.flown())
	}
	left := tell(p.Loan, p.copy, p.copy.open.ID, outcomes, err, r)
	if err == nil && len(left) == 0 {
		_ = p.copy.record(line{Back: &mark}) // without it, the changes and their undoing cancel out
	}
	p.judged(r)
	p.rolledBack = err == nil && mark == 0
}

func (p *Place) judged(r *place.Result) {
	for _, sent := range p.covered {
		sent.Recovery = cmp.Or(r.Recovery.State, evidence.RecoveryNone)
	}
	p.covered = nil
}

// Close leaves the loan open, for the next to finish, if the folder cannot be looked at.
func (p *Place) Close(ctx context.Context, keep bool, r *place.Result) error {
	if p.lock == nil {
		p.judged(r)
		return nil
	}
	defer p.lock.Release()
	defer writers.CompareAndDelete(p.copy, p)
	if err := p.updated(); err != nil {
		return err
	}
	if keep {
		if err := p.settle(ctx); err != nil {
			return err
		}
	} else if !p.rolledBack {
		if p.RollBack(ctx, 0, r); !p.rolledBack {
			return nil
		}
	}
	ended := *p.copy.open
	ended.Old, ended.Kept = slices.DeleteFunc(p.copy.changedSince(0), func(e *entry) bool {
		return e.Kind == database || p.copy.at(e.Path).Kind == database
	}), keep
	if keep && len(ended.Old) > 0 {
		r.Recovery.Add(evidence.Recovery{
			State: evidence.RecoveryKept, Journal: ended.ID, Leftovers: leftovers(p.copy, ended.Old, "kept for inspection"),
		})
	}
	p.judged(r)
	return cmp.Or(p.copy.record(line{End: &ended}), p.copy.tidy())
}
