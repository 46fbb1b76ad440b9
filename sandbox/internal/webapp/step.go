package webapp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

const (
	maxRounds     = 5 // of undos for one step
	maxWays       = 5 // of sending one undo
	maxQuietReads = 4 // of which the last two wait for a clock
)

// stepUndo is one step on its way to a verdict.
type stepUndo struct {
	*attempt
	job     *undo.Job
	index   int
	subject string

	rebuilt    bool // the journal had no snapshot
	now        undo.Reading
	reads      []judge.Read
	readAt     int // how many undos had been sent by the last read
	quiet      int // reads since the last undo
	unreadable *undo.Unreadable
	verdict    judge.Verdict

	findings
	// tried has, by place, the differences that an undo was sent for.
	tried   map[string]*try
	resaved bool
	// prompt says that an undo showed in the first read after it, so the server is not one that lags.
	prompt bool
}

// try is what became of the undos for one place.
type try struct {
	from   jsondoc.Change
	times  int
	status int
	// worked says that the place was as before afterwards.
	worked bool
}

// begin makes the first read, and forgets any that came before.
func (t *stepUndo) begin(ctx context.Context) error {
	t.reads, t.unreadable, t.findings, t.tried = nil, nil, findings{}, map[string]*try{}
	if err := t.fetch(ctx); err != nil || t.unreadable != nil {
		return err
	}
	if rebuilder, ok := t.job.Step.Undoer.(undo.Rebuilder); ok && t.job.Step.Before == nil {
		t.job.Step.Before, t.rebuilt = rebuilder.Rebuild(t.now.State), true
	}
	t.note(false, nil)
	t.gather(true)
	return nil
}

// fetch reads the state. That it is unreadable is an outcome, and no error.
func (t *stepUndo) fetch(ctx context.Context) error {
	now, err := t.job.Step.Read(ctx, t.job)
	if unreadable, ok := errors.AsType[*undo.Unreadable](err); ok {
		t.unreadable = unreadable
		return nil
	} else if err == nil {
		t.now, t.unreadable = now, nil
	}
	return err
}

// note puts the state that was just fetched before the judge.
func (t *stepUndo) note(afterUndo bool, putBack []jsondoc.Change) {
	if t.readAt, t.quiet = t.sends, t.quiet+1; afterUndo || len(t.reads) == 0 {
		t.quiet = 0
	}
	t.reads = append(t.reads, judge.Read{
		State: t.now.State, AfterUndo: afterUndo, PutBack: jsondoc.PlacesOf(putBack...),
	})
}

func (t *stepUndo) undone() bool {
	return slices.ContainsFunc(t.reads, func(r judge.Read) bool { return r.AfterUndo })
}

func (t *stepUndo) stale() bool { return t.unreadable == nil && t.readAt != t.sends }

func (t *stepUndo) decide() {
	step := t.job.Step
	if t.verdict = (judge.Verdict{}); t.unreadable != nil {
		return
	}
	t.verdict = judge.Decide(judge.Case{
		Before: step.Before, Partial: t.rebuilt, Reads: t.reads, Sent: t.sent, Shown: t.shown,
		Shared: step.Creates(), Doubts: len(t.doubts), Written: t.write.Time, Now: t.Clock.Now(),
		Declared: func(p jsondoc.Path) bool {
			own := t.own[jsondoc.Change{Path: p}.Place()]
			return guess.FieldIn(t.write.Ignore, p.String()) && (own == nil || !t.isStored(*own) || t.tried[own.Place()] != nil)
		},
	})
	left := map[string]bool{}
	for _, d := range t.verdict.Left {
		left[d.Place()] = true
	}
	for place, try := range t.tried {
		try.worked = try.worked || !left[place]
	}
}

// settle takes back what is the test's, then what followed from it, and reads until there is nothing more to learn.
func (t *stepUndo) settle(ctx context.Context, maySend bool) error {
	if t.stale() {
		if err := t.fetch(ctx); err != nil {
			return err
		} else if t.unreadable == nil {
			t.note(true, nil)
			t.gather(t.job.Step.Kind().Declared() && !t.job.Step.Creates())
		}
	}
	for rounds := 0; ; {
		if t.decide(); len(t.verdict.Left) == 0 {
			return nil
		}
		maySend = maySend && rounds < maxRounds
		own, followers := t.owned(), t.followers()
		resave := maySend && !t.resaved && t.mayBeStamped()
		var err error
		switch {
		case maySend && len(own) > 0:
			rounds, err = rounds+1, t.takeBack(ctx, own)
		case t.worthAnotherRead() && (t.quiet == 0 || !resave || !t.undone()): // a save is quicker than a clock's tick
			err = t.readQuietly(ctx)
		case resave:
			t.resaved = true
			err = t.takeBack(ctx, nil)
		case maySend && len(followers) > 0:
			rounds, err = rounds+1, t.takeBack(ctx, followers)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// recheck looks for a value of the test's that has come back, and for anything else that the later undos moved.
func (t *stepUndo) recheck(ctx context.Context) error {
	if err := t.fetch(ctx); err != nil || t.unreadable != nil {
		t.decide()
		return err
	}
	// Much may have happened since the last read, so what is new counts as found, not as moved by an undo.
	last, excused := t.reads[len(t.reads)-1].State, jsondoc.Places{}
	for _, e := range t.verdict.Excuses {
		excused.Add(e.Change)
	}
	again := slices.ContainsFunc(jsondoc.Diff(last, t.now.State), func(d jsondoc.Change) bool {
		tried := t.tried[d.Place()]
		return tried != nil && !excused.Touches(d) && jsondoc.Equal(tried.from.New, d.New) && !t.wasBeforeOlder(d)
	})
	if !again {
		t.readAt = t.sends
		return nil
	}
	return t.settle(ctx, true)
}

// wasBeforeOlder reports whether an older write found this value, which is then the one to stay.
func (t *stepUndo) wasBeforeOlder(d jsondoc.Change) bool {
	return slices.ContainsFunc(t.Writes, func(w *undo.Write) bool {
		return w.N < t.write.N && slices.ContainsFunc(w.Steps, func(s *undo.Step) bool {
			was := (&jsondoc.Doc{Root: s.Before}).At(d)
			return w.Lock == t.write.Lock && was.Present == (d.Kind != jsondoc.Removed) &&
				jsondoc.Equal(was.Value, d.New)
		})
	})
}

// worthAnotherRead reports whether a difference that is left may be a token or a clock.
func (t *stepUndo) worthAnotherRead() bool {
	return t.quiet < maxQuietReads && slices.ContainsFunc(t.verdict.Left, func(d judge.Difference) bool {
		asFound := t.tried[d.Place()] != nil && jsondoc.Equal(t.tried[d.Place()].from.New, d.New)
		movesOn := judge.MovesOn(d.Old, d.New) || judge.AreCodes(d.Old, d.New)
		ticked := t.quiet < maxQuietReads-1 || len(unmoved(t.reads[len(t.reads)-2].State, d.Change)) == 0
		return d.Kind == jsondoc.Replaced && !asFound && (t.quiet == 0 || movesOn && ticked)
	})
}

func (t *stepUndo) readQuietly(ctx context.Context) error {
	if t.quiet >= maxQuietReads-2 {
		if err := t.Clock.Sleep(ctx, clock.Tick); err != nil { // for a clock
			return err
		}
	}
	if err := t.fetch(ctx); err != nil || t.unreadable != nil {
		return err
	}
	t.note(false, nil)
	t.gather(false)
	return nil
}

// takeBack sends undos for some differences until they have moved, or the undoer knows no other way.
func (t *stepUndo) takeBack(ctx context.Context, back []jsondoc.Change) error {
	for _, d := range back {
		tried := cmp.Or(t.tried[d.Place()], &try{})
		t.tried[d.Place()] = &try{from: d, times: tried.times + 1}
	}
	if err := t.awaitTick(ctx); err != nil || t.unreadable != nil {
		return err
	}
	var earlier []undo.Sent
	for {
		if back = unmoved(t.now.State, back...); len(back) == 0 && (len(earlier) > 0 || !t.resaved) || len(earlier) == maxWays {
			return nil
		}
		plan, err := t.job.Step.Plan(ctx, t.job, undo.Attempt{Now: t.now, Back: back, Earlier: earlier})
		if unreadable, ok := errors.AsType[*undo.Unreadable](err); ok {
			t.hindrance = unreadable.Reason
			return nil
		} else if err != nil || plan == nil {
			return cmp.Or(err, t.forbidden(earlier))
		}
		previous, first := t.now.State, !t.undone()
		status, err := t.send(ctx, plan)
		if err != nil || t.unreadable != nil {
			return err
		}
		if first && t.lostRace(status, previous) {
			return t.begin(ctx) // what has moved is someone else's, and not the undo's
		}
		for _, d := range plan.Back {
			t.tried[d.Place()].status = status
		}
		earlier = append(earlier, undo.Sent{Way: plan.Way, Status: status})
	}
}

// lostRace reports whether an undo was turned down because someone had saved since the read before it.
func (t *stepUndo) lostRace(status int, previous any) bool {
	if status != http.StatusPreconditionFailed && status != http.StatusConflict {
		return false
	}
	return slices.ContainsFunc(jsondoc.Diff(previous, t.now.State), func(d jsondoc.Change) bool {
		return !judge.AreCodes(d.Old, d.New) || judge.IsTime(d.New) // a token moves by itself
	})
}

// Laravel's answer to a stale anti-forgery token.
const statusTokenExpired = 419

// forbidden leaves the write to the next run if its undo met a stale token or a lapsed right, which may be gone by
// then.
func (t *stepUndo) forbidden(undos []undo.Sent) error {
	for _, sent := range undos {
		if t.Mode == ByTest && (sent.Status == http.StatusForbidden || sent.Status == statusTokenExpired) {
			return fmt.Errorf("the application answered the undo with %d", sent.Status)
		}
	}
	return nil
}

// unmoved returns the differences whose new values a state has.
func unmoved(state any, differences ...jsondoc.Change) []jsondoc.Change {
	now := &jsondoc.Doc{Root: state}
	return slices.DeleteFunc(slices.Clone(differences), func(d jsondoc.Change) bool {
		at := now.At(d)
		if list, _ := at.Value.([]any); d.Kind == jsondoc.Appended {
			return !slices.ContainsFunc(list, func(item any) bool { return jsondoc.Equal(item, d.New) })
		}
		return !at.Equal(jsondoc.Value{Value: d.New, Present: d.Kind != jsondoc.Removed})
	})
}

// areBack reports whether the last read has the old values at the places of some differences.
func (t *stepUndo) areBack(differences []jsondoc.Change) bool {
	left := jsondoc.PlacesOf(jsondoc.Diff(t.job.Step.Before, t.now.State)...)
	return !slices.ContainsFunc(differences, left.Touches)
}

// awaitTick lets a time that the write set in whole seconds pass. It could not be seen to move with an undo before
// that.
func (t *stepUndo) awaitTick(ctx context.Context) error {
	latest := t.Writes[len(t.Writes)-1]
	stamped := slices.ContainsFunc(t.verdict.Left, func(d judge.Difference) bool {
		// Where the page sends the present time, the server may have put its own in its place.
		return judge.InWholeSeconds(d.New) && judge.MovesOn(d.Old, d.New) &&
			(t.own[d.Place()] == nil || t.job.Step.Kind() == undo.InGo || guess.IsNow(jsondoc.Text(d.New)))
	})
	if latest.Result == nil || !stamped {
		return nil
	}
	since := latest.Result.Time
	if t.sentAt.After(since) {
		since = t.sentAt
	}
	wait := since.Add(clock.Tick).Sub(t.Clock.Now())
	if wait <= 0 {
		return nil
	}
	if err := t.Clock.Sleep(ctx, min(wait, clock.Tick)); err != nil {
		return err
	}
	if err := t.fetch(ctx); err != nil || t.unreadable != nil {
		return err
	}
	t.note(false, nil)
	return nil
}

// send sends an undo and reads back. Only the read counts: an undo that failed may
// have worked, and one that was answered 200 may not have.
func (t *stepUndo) send(ctx context.Context, plan *undo.Plan) (status int, err error) {
	if t.halted = cmp.Or(t.halted, t.Allowed(ctx, t.write)); t.halted != nil {
		return 0, t.halted
	}
	if !t.write.Undoing {
		t.write.Undoing = true
		t.Undoing(ctx, t.write)
	}
	t.sends++
	previous := t.now.State
	answer, sendErr := plan.Send(ctx)
	t.sentAt = t.Clock.Now()
	var patience time.Duration
	if answer != nil {
		status = answer.Status
	}
	switch {
	case t.prompt && len(plan.Back) == 0: // a save that changes nothing may well leave no trace
	case status == http.StatusAccepted, status >= http.StatusInternalServerError:
		patience = clock.Grace
	case status != 0 && status < http.StatusBadRequest:
		patience = clock.Grace * 3 / 5
	}
	took := func() bool {
		return t.unreadable == nil && !jsondoc.Equal(previous, t.now.State) &&
			(len(plan.Back) == 0 || len(unmoved(t.now.State, plan.Back...)) < len(plan.Back))
	}
	// On a server that lags, values may move for an older write, so only their old values end the wait.
	for deadline, first := t.sentAt.Add(patience), true; ; first = false {
		late := !t.Clock.Now().Before(deadline)
		if err := t.fetch(ctx); err != nil {
			return status, errors.Join(sendErr, err)
		} else if took() && (first || t.areBack(plan.Back)) || late || t.unreadable != nil {
			t.prompt = t.prompt || first && took()
			break
		}
		if err := t.Clock.Sleep(ctx, clock.Grace/25); err != nil {
			return status, err
		}
	}
	if sendErr != nil && !took() {
		return status, sendErr
	}
	if t.unreadable == nil {
		t.note(true, plan.Back)
		t.gather(false)
	}
	return status, nil
}
