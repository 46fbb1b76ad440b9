package rule

import (
	"context"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
)

// Relation holds a value that the request sets against what it sent. Of other values, it relations all that it has no
// reason to take for someone else's.
func (u *Undoer) Relate(j *undo.Job, state any, differences []jsondoc.Change) []undo.Relation {
	relations := make([]undo.Relation, len(differences))
	deleted := u.Creates() && j.Write.Result != nil && j.Write.Result.Deleted
	mine := map[*Watch][]string{}
	for i, d := range differences {
		w := u.watch(d.Path[0].Key)
		if _, known := mine[w]; !known && w != nil && w.Field == "" {
			mine[w] = u.appeared(j, w, w.textsIn(state))
		}
		relation := undo.Likely
		switch {
		case w == nil && d.Path[0].Key == twinKey:
			relation = undo.Other
		case w == nil:
			relation = undo.Own
		case w.Field != "":
			relation = w.compare(w.textsIn(state))
		case d.Kind == jsondoc.Added && j.Step.Shown == nil && u.isTwin(j, w, jsondoc.Text(valueIn(d.New)), mine[w]):
			relation = undo.Other
		case u.fetchesToken(w), u.wasSpared(j, w),
			d.Kind == jsondoc.Added && !slices.Contains(mine[w], jsondoc.Text(valueIn(d.New))):
			relation = undo.Unasked
		case d.Kind != jsondoc.Added && (u.uses("new", w) || u.Creates()) &&
			(len(w.Old.Values) != 1 || len(w.textsIn(state)) != 1):
			relation = undo.Unasked // pushed off the page, or removed by someone else
		case j.Write.Rejected(), u.uses("new", w) && len(distinct(mine[w])) > 1:
			relation = undo.Other
		}
		if relations[i] = relation; deleted && relation != undo.Unasked {
			relations[i] = undo.Other // its id may have been given out again
		}
	}
	return relations
}

// wasSpared reports whether a write that sets other watched values was seen to leave this one as it was.
func (u *Undoer) wasSpared(j *undo.Job, w *Watch) bool {
	shown := j.Step.Shown
	return shown != nil && u.SetsFields() && !u.uses("new", w) &&
		!slices.ContainsFunc(shown.Changes, func(c jsondoc.Change) bool { return c.Path[0].Key == w.Name })
}

// fetchesToken reports whether a watch is there to give the undo its anti-forgery token.
func (u *Undoer) fetchesToken(w *Watch) bool { return guess.IsCSRF(w.Name) && u.uses("old", w) }

// compare says how the values that are served relate to those that the request sent.
func (w *Watch) compare(now []string) undo.Relation {
	sent := w.Sent
	if len(sent) == 1 && len(now) > 1 {
		sent = strings.Split(strings.ReplaceAll(strings.Trim(sent[0], "[]"), ", ", ","), ",")
	}
	relation := undo.Compare(undo.Values(w.Old.Values), undo.Values(sent), undo.Values(now))
	sameText := len(sent) != len(now) && guess.Stored(undo.List(sent), undo.List(now))
	if relation == undo.Other && (sameText || w.isSwitch() && len(sent) == len(now) && len(now) != len(w.Old.Values)) {
		return undo.Likely
	}
	return relation
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// appeared returns the new values of a watch that may be the test's.
func (u *Undoer) appeared(j *undo.Job, w *Watch, now []string) []string {
	mine := undo.Minus(now, w.Old.Values)
	if u.Creates() && u.uses("new", w) {
		mine = slices.DeleteFunc(mine, func(value string) bool { return u.isAnother(j, w, value) })
	}
	if len(distinct(mine)) < 2 {
		return mine
	}
	shown := sighted(j.Step, w)
	if u.removes(w, mine[0]) {
		shown = sightedAtOnce(j.Step, w)
	}
	var sent []string
	for _, f := range u.Body.Flat() {
		if strings.IndexFunc(f.Value, unicode.IsLetter) >= 0 {
			sent = append(sent, f.Value)
		}
	}
	// The answer names the test's value or, failing that, the page after it or the request.
	showing := slices.DeleteFunc(slices.Clone(mine), func(value string) bool {
		return !u.removes(w, value) || !w.Text.showsAll(u.Body, w.rows[value])
	})
	for _, texts := range [][]string{answered(j.Write), shown, sent, showing} {
		named := slices.DeleteFunc(slices.Clone(mine), func(value string) bool { return !names(texts, value) })
		if len(named) > 0 {
			mine = named
		}
		if len(named) > 0 && (len(distinct(named)) == 1 || !u.uses("new", w)) {
			break
		}
	}
	return mine
}

// isAnother reports whether a value that appeared names a sibling of the object that the write is known to have made.
func (u *Undoer) isAnother(j *undo.Job, w *Watch, value string) bool {
	write := j.Write
	vars := u.varsWithNew(write, w, value)
	address, err := u.target(j.Client, vars)
	if err != nil || write.Result == nil {
		return false
	}
	place := payload.ObjectAt(address).Place()
	if made := write.Result.Made; made != "" {
		return place != made
	}
	located := payload.ObjectAt(undo.ParseURL(jsondoc.Text(vars["location"]))).Place()
	id := path.Base(located)
	isSibling := path.Dir(place) == path.Dir(located) && place != located
	return isSibling && guess.LooksLikeID(id) && guess.LooksLikeID(path.Base(place)) &&
		!slices.Contains(w.Old.Values, id) && !slices.Contains(pattern.Segments(write.Target()), id)
}

// Describe gives all of a watch's values.
func (u *Undoer) Describe(j *undo.Job, state any, d jsondoc.Change) undo.Leftover {
	if len(d.Path) == 0 {
		return undo.Leftover{}
	}
	w := u.watch(d.Path[0].Key)
	if d.Path[0].Key == twinKey && w == nil {
		return undo.Leftover{Now: "the object " + jsondoc.Text(d.New), Reason: create.ReasonTwin}
	} else if w == nil {
		return undo.Leftover{Now: "the new object " + jsondoc.Text(d.New), Reason: undo.ReasonRemains}
	}
	left := undo.Leftover{Field: w.Name, Old: undo.List(w.Old.Values), Now: undo.List(w.textsIn(state))}
	own := u.appeared(j, w, append(w.textsIn(state), sighted(j.Step, w)...))
	if d.Kind == jsondoc.Added && u.isTwin(j, w, jsondoc.Text(valueIn(d.New)), own) {
		left.Reason = create.ReasonTwin
	} else if left.Old == left.Now && w.Field != "" {
		left.Old, left.Now = undo.ByPath(d).Old, undo.ByPath(d).Now
	}
	return left
}

// Unseen lists the watches that read as before, where only they can show what the write did.
func (u *Undoer) Unseen(ctx context.Context, j *undo.Job, now undo.Reading) (unseen []undo.Unseen) {
	write := j.Write
	if write.Blind == "" || write.Result != nil && write.Result.Deleted {
		return nil
	}
	if len(u.Watches) == 0 && len(now.State.(jsondoc.Object)) == 0 {
		return []undo.Unseen{{Visibility: undo.Hidden}}
	}
	for _, w := range u.Watches {
		if resaved := w.Field != "" && w.compare(w.Old.Values) != undo.Other; !resaved && !u.fetchesToken(w) {
			missing := undo.Unseen{
				Field: w.Name, Old: undo.List(w.Old.Values), Sent: undo.List(w.Sent), Visibility: undo.Hidden,
			}
			if u.mayBeUnlisted(ctx, j, w, now.State) {
				missing.Visibility = undo.Unlisted
			}
			unseen = append(unseen, missing)
		}
	}
	hasFieldless := slices.ContainsFunc(u.Watches, func(w *Watch) bool { return w.Field == "" })
	if len(unseen) > 0 && !hasFieldless && len(write.Unread) == 0 {
		for i := range unseen {
			unseen[i].Visibility = undo.Readable
		}
	}
	return unseen
}

// Created returns the place of the object that the rule would delete, or "".
func (u *Undoer) Created(ctx context.Context, j *undo.Job) string {
	if u.made != "" {
		return u.made
	}
	vars := u.vars(j.Write)
	if len(u.Watches) > 0 {
		now, err := u.Read(ctx, j)
		if err != nil {
			return ""
		}
		differences := jsondoc.Diff(j.Step.Before, now.State)
		var own []jsondoc.Change
		for i, relation := range u.Relate(j, now.State, differences) {
			if relation == undo.Own || relation == undo.Likely {
				own = append(own, differences[i])
			}
		}
		if own == nil {
			return ""
		}
		if u.addWatched(vars, now.State, own); u.checkOwner(ctx, j, now, vars) != nil {
			return ""
		}
	} else if u.checkOwner(ctx, j, undo.Reading{}, vars) != nil {
		return ""
	}
	if address, err := u.target(j.Client, vars); err == nil {
		u.made = payload.ObjectAt(address).Place()
	}
	return u.made
}
