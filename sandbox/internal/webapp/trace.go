package webapp

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// awaitTrace reads until the write shows, for as long as it may yet do so. No trace is not the same as undone.
func (a *attempt) awaitTrace(ctx context.Context) error {
	w := a.write
	since := w.Time
	if w.Result != nil {
		since = w.Result.Time
	}
	lagged := false
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, max(clock.Grace/10, pause)) {
		for _, t := range a.steps {
			if err := t.begin(ctx); err != nil {
				return err
			}
		}
		a.traced = slices.ContainsFunc(a.dataSteps(), (*stepUndo).traces)
		unseen := a.unseen(ctx)
		if len(unseen) > 0 && a.mayBeMistaken() {
			a.traced = false
		}
		patience, harmless := a.expectation(unseen)
		mayLag := len(unseen) == 0 && !a.traced && w.Accepted() && !w.Undoing &&
			slices.ContainsFunc(a.steps, (*stepUndo).mayLeaveNoTrace)
		if mayLag {
			patience = a.brief()
		}
		// A replica that is behind plays the older writes back, and any of them may look like this one.
		mayReplay := lagged && a.traced && w.Accepted() && a.followsWrite((*undo.Write).Accepted)
		if lagged = lagged || !a.traced; mayReplay {
			patience = clock.Grace
		}
		wait := min(since.Add(patience).Sub(a.Clock.Now()), patience)
		// A write that may yet commit has not shown up while all that looks like it may be an older one's doing.
		mayFollow := w.Unsettled() && !w.Undoing && !slices.ContainsFunc(a.dataSteps(), (*stepUndo).ownsAlone)
		if !mayFollow && !mayLag && !mayReplay && (a.traced || len(unseen) == 0) || wait <= 0 {
			a.weigh(unseen, harmless)
			return nil
		}
		if err := a.Clock.Sleep(ctx, min(pause, wait)); err != nil {
			return err
		}
	}
}

// dataSteps leaves out a subscription, which may show while the write's data is still on its way.
func (a *attempt) dataSteps() []*stepUndo {
	return slices.DeleteFunc(slices.Clone(a.steps), func(t *stepUndo) bool { return t.job.Step.Kind() == undo.Subscription })
}

// mayBeMistaken reports whether a part of the write, without the rest, is no proof that it took effect. It may
// be a token that the page sent back, or the work of an older write that is late or lags.
func (a *attempt) mayBeMistaken() bool {
	w := a.write
	proves := func(t *stepUndo) bool { return t.holdsOwn() && (t.job.Step.Shown != nil || t.ownsAlone()) }
	return !w.Rejected() && !slices.ContainsFunc(a.dataSteps(), proves) || w.Unsettled() && a.followsLateWrite()
}

// followsLateWrite reports whether an older write to the object may have taken effect after this one was sent.
func (a *attempt) followsLateWrite() bool { return a.followsWrite((*undo.Write).Unsettled) }

// mayRepeatOlder reports whether an unanswered write only sends again what older ones have set. No read shows whether
// it has landed, and if it does so later, it brings their values back.
func (a *attempt) mayRepeatOlder() bool {
	w := a.write
	if w.Result != nil && w.Result.Status != 0 || w.Step(undo.Form, undo.Document) == nil ||
		!a.followsWrite(func(older *undo.Write) bool { return !older.Rejected() }) {
		return false
	}
	if a.earlier != nil {
		return slices.ContainsFunc(a.earlier.Leftovers, func(l undo.Leftover) bool {
			return l.Reason == reasonMayLand && l.Field == ""
		})
	}
	return len(w.Changes()) == 0 || a.traced && !slices.ContainsFunc(a.dataSteps(), (*stepUndo).ownsAlone)
}

// followsWrite reports whether the object has an older write of some kind.
func (a *attempt) followsWrite(is func(*undo.Write) bool) bool {
	return slices.ContainsFunc(a.Writes, func(older *undo.Write) bool {
		return older.N < a.write.N && older.Lock == a.write.Lock && is(older)
	})
}

// unseen lists what the write asked for, and nothing has shown.
func (a *attempt) unseen(ctx context.Context) (all []undo.Unseen) {
	if a.write.Rejected() && !a.traced || a.write.Undoing && a.Mode != ByTest {
		return nil // it was turned down, or may have been undone already
	}
	declaredTraces := slices.ContainsFunc(a.steps, func(t *stepUndo) bool {
		return t.job.Step.Kind().Declared() && t.traces()
	})
	for _, t := range a.steps {
		if t.unreadable != nil || declaredTraces && t.job.Step.Kind().Declared() {
			continue
		}
		for _, d := range t.queuedBehind() {
			left := t.job.Step.Describe(t.job, t.now.State, d)
			all = append(all, undo.Unseen{Field: left.Field, Old: left.Old, Sent: left.Now})
		}
		for _, u := range t.job.Step.Unseen(ctx, t.job, t.now) {
			if t.sighted(u.Field) && u.Visibility != undo.Unlisted {
				u.Visibility = undo.Readable
			}
			if !t.shownByNewer(u.Field) && !t.cancelled(u) && (!declaredTraces || u.Visibility == undo.Readable) {
				all = append(all, u)
			}
		}
	}
	return all
}

// expectation says how long to wait for a trace, and whether it is harmless if none comes.
func (a *attempt) expectation(unseen []undo.Unseen) (patience time.Duration, harmless bool) {
	w := a.write
	readable := !slices.ContainsFunc(unseen, func(u undo.Unseen) bool { return u.Visibility != undo.Readable })
	switch {
	case slices.ContainsFunc(unseen, func(u undo.Unseen) bool { return u.Reason != "" }):
		return 0, false
	case w.Unsettled() && !a.overdue():
	case w.Result == nil:
		return clock.Grace, true // its process died before it was sent
	case a.Mode == ByPerson || a.overdue():
		hidden := slices.ContainsFunc(unseen, func(u undo.Unseen) bool { return u.Visibility >= undo.Hidden })
		// A watch that never showed an accepted write may be reading the wrong place.
		unproven := w.Accepted() && slices.ContainsFunc(a.steps, func(t *stepUndo) bool {
			return t.job.Step.Kind().Declared() && !t.sawOutcome()
		})
		return clock.Grace, readable && !unproven || w.Unsettled() && !hidden
	case (w.Result.Remarked || slices.ContainsFunc(a.dataSteps(), (*stepUndo).sawOutcome)) &&
		(readable || w.Result.Remarked && w.Result.Echoed):
		// Most likely it was turned down. A replica that is a moment behind would look the same.
		return a.brief(), true
	}
	return clock.Grace, false
}

// brief is the wait for a write that has most likely changed nothing.
func (a *attempt) brief() time.Duration { return clock.Grace * 3 / 10 }

func (a *attempt) overdue() bool {
	return a.Mode != ByTest && a.Clock.Now().Sub(a.write.Time) > clock.Late
}

// weigh sorts what has shown no trace into doubts, which count against the write, and remarks.
func (a *attempt) weigh(unseen []undo.Unseen, harmless bool) {
	w := a.write
	for _, u := range unseen {
		switch {
		case !a.traced && harmless, a.traced && (u.Visibility == undo.Readable || w.Rejected()):
		case a.traced:
			a.doubts = append(a.doubts, leftoverOf(u, reasonUnserved))
		case u.Reason != "" || a.Mode == ByPerson && !w.Unsettled() || a.overdue():
			a.doubts = append(a.doubts, leftoverOf(u, reasonUnseen))
		case w.Unsettled():
			a.doubts, a.awaits = append(a.doubts, leftoverOf(u, reasonMayLand)), undo.ATrace
		default:
			a.doubts, a.awaits = append(a.doubts, leftoverOf(u, reasonUnseen)), undo.ATrace
		}
	}
	if a.mayRepeatOlder() && !a.overdue() {
		a.doubts, a.awaits = append(a.doubts, undo.Leftover{Reason: reasonMayLand}), undo.ATrace
	}
	watched := 0
	for _, t := range a.steps {
		if t.job.Step.Kind() == undo.ByRule {
			watched += t.ownFields()
		}
	}
	if watched > 0 && watched < w.Gaps && w.Step(undo.InGo) == nil {
		for _, c := range w.Unread {
			a.doubts = append(a.doubts, undo.Leftover{Field: c.Field, Now: c.New, Reason: reasonGaps})
		}
	}
	// No read could show these the last time, and none can now.
	if a.earlier != nil && a.earlier.Awaits == "" {
		a.doubts = slices.DeleteFunc(slices.Clone(a.earlier.Leftovers), func(l undo.Leftover) bool { return !l.Unseen })
	}
	for i := range a.doubts {
		a.doubts[i].Unseen = true
	}
}

func leftoverOf(u undo.Unseen, reason string) undo.Leftover {
	return undo.Leftover{Field: u.Field, Old: u.Old, Now: u.Sent, Reason: cmp.Or(u.Reason, reason), Unseen: true}
}

// sawOutcome reports whether the application has shown how the write ended: its answer had the old
// values, or a page had the new ones, which someone has put back since.
func (t *stepUndo) sawOutcome() bool {
	s := t.job.Step.Shown
	if s == nil {
		return false
	}
	asked := slices.ContainsFunc(t.job.Step.Relate(t.job, stateAfter(t.job.Step.Before, s.Changes), s.Changes), isAsked)
	return asked != (s.In == undo.InAnswer)
}

// mayLeaveNoTrace reports whether the write asks for no change, or for none but of a value's case, punctuation or
// type. A server may then read as before because nothing has changed, or because its replica lags.
func (t *stepUndo) mayLeaveNoTrace() bool {
	step := t.job.Step
	if step.Creates() || step.Kind() == undo.InGo || step.Kind() == undo.Subscription || t.unreadable != nil {
		return false
	}
	if len(step.Changes()) == 0 {
		return true // what was taken for a token may be stored
	}
	if step.Shown == nil {
		return slices.ContainsFunc(step.Changes(), func(c payload.Change) bool { return c.Old != c.New })
	}
	changes := step.Shown.Changes
	for i, relation := range step.Relate(t.job, stateAfter(step.Before, changes), changes) {
		if relation >= undo.Incidental && changes[i].Kind == jsondoc.Replaced {
			return true
		}
	}
	return false
}

// cancelled reports whether a newer write sets a field as this one found it. The two come to
// nothing, however late a queue applies them or a replica shows them.
func (t *stepUndo) cancelled(u undo.Unseen) bool {
	taken := func(w *undo.Write) bool {
		return w.Accepted() || w.Result != nil && w.Result.Status == http.StatusAccepted
	}
	return taken(t.write) && slices.ContainsFunc(t.stepsOf(t.subject), func(newer *stepUndo) bool {
		resender, ok := newer.job.Step.Undoer.(undo.Resender)
		if !ok || newer.write.N <= t.write.N || !taken(newer.write) {
			return false
		}
		value, resent := resender.Resent(newer.job.Step.Before, u.Field)
		return resent && value == u.Old
	})
}

// sighted reports whether a read after the write showed a field changed.
func (t *stepUndo) sighted(name string) bool {
	step := t.job.Step
	if step.Shown == nil || step.Shown.In == undo.InAnswer {
		return false
	}
	after := stateAfter(step.Before, step.Shown.Changes)
	return slices.ContainsFunc(step.Shown.Changes, func(c jsondoc.Change) bool {
		return step.Describe(t.job, after, c).Field == name
	})
}

func isAsked(c undo.Relation) bool { return c >= undo.Own }

// shownByNewer reports whether a newer write to the same field has shown up. This one came before it.
func (t *stepUndo) shownByNewer(name string) bool {
	return slices.ContainsFunc(t.stepsOf(t.subject), func(newer *stepUndo) bool {
		names := func(c payload.Change) bool { return c.Field == name }
		return newer.traced && slices.ContainsFunc(newer.job.Step.Changes(), names)
	})
}
