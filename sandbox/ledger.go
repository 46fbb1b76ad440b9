package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/loaner/loaner/sandbox/internal/change"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/journal"
	"github.com/loaner/loaner/sandbox/internal/lease"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/snapshot"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// answerWait bounds the wait for a write in flight.
const answerWait = time.Minute

// ledger holds the writes of one test, from their snapshots to their answers, and journals them.
type ledger struct {
	reads *reads
	state *lease.State
	meta  store.Meta
	log   *evidence.Log

	// secrets has the policy's secret names.
	secrets []string

	book   *book    // nil until the first write
	writes []*write // those that were released
	// unsighted is the latest write, while the page after it may yet show what it did.
	unsighted atomic.Pointer[sequel]
}

// write is a request with its snapshot.
type write struct {
	undo    *undo.Write
	request *payload.Request
	// owner is the write that made the object, if the test did.
	owner *write
	// irreversible says why there is no undo, where the write may go without one.
	irreversible string
	shown        []Change

	once     sync.Once
	answered chan struct{}
}

// snapshot reads what a write would change. The error is a *gate.Unreadable when it could not be undone.
func (l *ledger) snapshot(
	ctx context.Context, req *payload.Request, claims []record.Match, owner *write,
) (*write, error) {
	records := make([]undo.Record, len(claims))
	for i, c := range claims {
		records[i] = undo.Record{
			Name: c.Name, Request: c.Request, Vars: c.Vars, Ignore: c.Ignore, Watch: c.Watch, CSRF: c.CSRF,
			Undo: c.Undo, Custom: c.Custom,
			Fields: slices.AppendSeq(slices.Clone(c.Fields), maps.Keys(c.Values)),
		}
	}
	past := snapshot.History{Reads: l.reads.recent(), Writes: l.undoable()}
	w, err := snapshot.Take(ctx, l.reads.client(), req, records, past)
	if err != nil {
		return nil, err
	}
	return &write{undo: w, request: req, owner: owner}, nil
}

func (l *ledger) undoable() (writes []*undo.Write) {
	for _, w := range l.writes {
		if w.irreversible == "" {
			writes = append(writes, w.undo)
		}
	}
	return writes
}

// irreversible returns a write that has no undo of its own.
func irreversible(req *payload.Request, owner *write, reason string) *write {
	w := &undo.Write{Time: time.Now(), Method: req.Method, Verb: req.Verb, URL: req.URL.String()}
	if owner != nil {
		w.Records = owner.undo.Records
	}
	return &write{undo: w, request: req, owner: owner, irreversible: reason}
}

func (w *write) changes() []change.Change { return w.undo.Changes() }

func (w *write) effect() permit.Effect {
	u := w.undo
	return permit.Effect{
		Changes:  slices.Concat(u.Changes(), u.Unread),
		Compared: u.Step(undo.Form, undo.Document) != nil,
		Lacks:    u.Lacks,
	}
}

// plan says in a few words how the write is undone.
func (w *write) plan() string { return w.undo.Plan() }

// creates reports whether the write makes an object that the rollback deletes.
func (w *write) creates() bool { return w.undo.Creates() }

// createsInList reports whether it does so without a rule, by adding to a collection.
func (w *write) createsInList() bool { return w.undo.Step(undo.Create) != nil }

// foundByValue reports whether the rule that deletes the write's object finds it by what the write sent.
func (w *write) foundByValue() bool { return w.undo.FoundByValue() }

// holds reports whether the object, as it was read, has this value in any field.
func (w *write) holds(value string) bool { return w.undo.Holds(value) }

// ownerOf returns the write that made the request's object, or nil.
func (l *ledger) ownerOf(ctx context.Context, req *payload.Request) *write {
	for _, w := range l.writes {
		if payload.IsRead(req.Verb) || !w.creates() || w.undo.Result.Deleted {
			continue
		}
		if slices.Contains(w.undo.Created(ctx, l.reads.client()), object.FromURL(req.URL).Place()) {
			return w
		}
	}
	return nil
}

// renames maps the names that the writes gave to objects to those that they had at first.
func (l *ledger) renames() map[string]string {
	first := map[string]string{}
	for _, w := range l.writes {
		for old, next := range w.undo.Renames() {
			first[next] = cmp.Or(first[old], old)
		}
	}
	return first
}

// redirected reports whether the last write went to this URL, and was answered with a redirect.
func (l *ledger) redirected(from string) bool {
	n := len(l.writes)
	return n > 0 && from == l.writes[n-1].undo.URL && l.writes[n-1].undo.Result.Status/100 == 3
}

// enter journals a write, and then asks halted for the last time. The write may be sent if there is no error,
// and answered must be told of the outcome.
func (l *ledger) enter(
	ctx context.Context, w *write, id object.ID, aliases []string, halted func() error,
) (answered func(*Response), err error) {
	u := w.undo
	u.N, u.Lock, u.Aliases, w.answered = len(l.writes)+1, id, aliases, make(chan struct{})
	l.unsighted.Store(nil)
	if w.owner != nil {
		made := w.owner.undo
		u.Owner, made.Result.Made = made.N, object.FromURL(w.request.URL).Place()
		made.Result.Edited = made.Result.Edited || !w.deletes()
		err = l.append(ctx, journal.Seen(made))
	}
	if err == nil && w.irreversible == "" {
		err = l.append(ctx, journal.Entry{Write: u})
	}
	if err != nil {
		return nil, err
	}
	if err := halted(); err != nil {
		if w.irreversible == "" {
			err = cmp.Or(l.append(ctx, journal.Entry{N: u.N, Finished: &undo.Finished{}}), err)
		}
		return nil, err
	}
	l.writes = append(l.writes, w)
	return func(resp *Response) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerWait)
		defer cancel()
		l.answer(ctx, w, resp)
	}, nil
}

func (w *write) deletes() bool { return object.Deletes(w.request.Verb, w.request.URL) }

// answer records a write's outcome, once.
func (l *ledger) answer(ctx context.Context, w *write, resp *Response) {
	w.once.Do(func() {
		defer close(w.answered)
		var answer *undo.Answer
		if resp != nil {
			answer = &undo.Answer{Status: resp.Status, Header: resp.Header, Body: resp.Body}
		}
		w.undo.Answered(ctx, l.reads.client(), answer)
		l.sightAtOnce(ctx, w, answer)
		var err error
		if w.irreversible == "" {
			err = l.append(ctx, journal.Seen(w.undo))
		}
		if w.owner != nil && w.deletes() && w.undo.Accepted() {
			made := w.owner.undo
			made.Result.Deleted = true
			err = errors.Join(err, l.append(ctx, journal.Seen(made)))
		}
		if err != nil {
			l.log.Note(err.Error()) // recovery copes with an unknown outcome
		}
		l.awaitSequel(w)
		w.request = &payload.Request{Verb: w.request.Verb, URL: w.request.URL} // lets go of the body
	})
}

func (l *ledger) awaitAnswers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for _, w := range l.writes {
		select {
		case <-w.answered:
		case <-ctx.Done():
			l.answer(context.WithoutCancel(ctx), w, nil)
		}
	}
}

// append adds to the test's journal, which it starts at the first write.
func (l *ledger) append(ctx context.Context, e journal.Entry) error {
	if l.book == nil && e.Write == nil {
		return nil
	}
	if l.book == nil {
		key, err := l.state.Key()
		if err != nil {
			return err
		}
		created, err := l.state.Create(ctx, l.meta)
		if err != nil {
			return err
		}
		l.book = newBook(created, key, l.secrets)
	}
	return l.book.append(ctx, e)
}

// rollBack undoes the writes with r, unless they are to be kept, and tells how each has fared.
func (l *ledger) rollBack(ctx context.Context, r *reversal, keep bool) (Recovery, []WriteEvidence) {
	r.book, r.writes = l.book, l.undoable()
	recovery := r.run(ctx, keep)
	all := recovery
	var writes []WriteEvidence
	for _, w := range l.writes {
		u, state := w.undo, stateOf(w.undo)
		switch {
		case w.irreversible != "" && w.owner != nil:
			state = stateOf(w.owner.undo)
		case w.irreversible != "":
			if state = RecoveryIrreversible; all.State == RecoveryNone || all.State == RecoveryRestored {
				all.State = state
			}
		}
		if state == RecoveryPending && recovery.State == RecoveryKept {
			state = RecoveryKept
		}
		writes = append(writes, WriteEvidence{
			Time: u.Time, Verb: u.Verb, URL: u.URL, Records: u.Records, Sent: true, Status: u.Result.Status,
			Changes: w.shown, Recovery: state,
		})
	}
	return all, writes
}
