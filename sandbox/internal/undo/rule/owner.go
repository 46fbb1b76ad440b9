package rule

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
)

// An id that appears in a list need not be new: a search or an order that the session keeps brings old objects into
// view, and takes the test's out of it. This file asks for more than that before an object is removed.

// removes reports whether the undo may remove an object by this value of a watch. Any other link is a toggle's.
func (u *Undoer) removes(w *Watch, value string) bool {
	return w.Field == "" && u.uses("new", w) && !guess.IsCSRF(w.Name) &&
		(u.Creates() || !strings.Contains(value, "/") && !u.readsNextAction(w) || guess.Deleting.In(value))
}

// readsNextAction reports whether a watch reads the word that ends the undo's URL, and had the write's own before, as
// "star" stands before "unstar".
func (u *Undoer) readsNextAction(w *Watch) bool {
	own := undo.LastSegment(undo.ParseURL(jsondoc.Text(u.Vars["url"])))
	return strings.HasSuffix(u.Rule.URL, "/{new."+w.Name+"}") && !guess.MayBeID(own) && slices.Contains(w.Old.Values, own)
}

// answered returns the ids and URLs in the write's answer.
func answered(write *undo.Write) []string {
	if write.Result == nil {
		return nil
	}
	texts := append([]string{write.Result.Location}, write.Result.Mentions...)
	if id := redirectedID(write); id != "" {
		texts = append(texts, id)
	}
	return texts
}

// redirectedID returns the id in a redirect such as /sites.php?action=edit&id=24, from a write to that same path.
func redirectedID(write *undo.Write) string {
	if write.Result == nil {
		return ""
	}
	to := undo.ParseURL(write.Result.Location)
	if id := to.Query().Get("id"); to.Path == write.Target().Path && guess.LooksLikeID(id) {
		return id
	}
	return ""
}

// sighted returns the values that a watch had gained when it was first read after the write.
func sighted(step *undo.Step, w *Watch) (values []string) {
	if step.Shown == nil {
		return nil
	}
	for _, c := range step.Shown.Changes {
		if c.Kind == jsondoc.Added && c.Path[0].Key == w.Name {
			values = append(values, jsondoc.Text(valueIn(c.New)))
		}
	}
	return values
}

func sightedAtOnce(step *undo.Step, w *Watch) []string {
	if step.Shown == nil || step.Shown.In == undo.InLaterRead {
		return nil
	}
	return sighted(step, w)
}

// names reports whether one of the texts is this value, or a URL that ends in it.
func names(texts []string, value string) bool {
	return value != "" && slices.ContainsFunc(texts, func(text string) bool {
		return strings.HasSuffix("/"+strings.TrimRight(text, "/"), "/"+strings.Trim(value, "/"))
	})
}

// checkOwner fails unless each object that the undo would remove is shown to be the write's.
func (u *Undoer) checkOwner(ctx context.Context, j *undo.Job, now undo.Reading, vars record.Vars) error {
	if u.deletesLocation() {
		return u.checkLocation(ctx, j, now, jsondoc.Text(vars["location"]))
	}
	for _, w := range u.Watches {
		taken, ok := vars["new."+w.Name]
		value := jsondoc.Text(taken)
		if ok && u.removes(w, value) && !u.isOwn(j, w, value, now.State) {
			return cannotMake(fmt.Errorf("nothing shows that the test made %s, so it was left alone; "+
				"the test's own object may be there unlisted, so give the watch a URL that searches for what was sent, "+
				"or that resets any search of %s", value, w.Probe.From))
		}
	}
	return nil
}

// isOwn reports whether a value is the only one that may be the write's, and is shown to be so: by its answer,
// by the page right after it, or by the text in its own row.
func (u *Undoer) isOwn(j *undo.Job, w *Watch, value string, state any) bool {
	now := w.textsIn(state)
	if !slices.Equal(distinct(u.appeared(j, w, now)), []string{value}) {
		return false
	}
	row, named := w.rows[value], names(answered(j.Write), value)
	atOnce := slices.Contains(sightedAtOnce(j.Step, w), value)
	moved := w.movedUp(value, now) && (!atOnce || sightedLoss(j.Step, w))
	switch {
	case named:
		return !moved || j.Write.Result.Status == http.StatusCreated && !create.HasLater(w.Old.Values, value)
	case moved, len(sightedAtOnce(j.Step, w)) > 0 && !atOnce:
		return false
	case u.bearsText(w, value):
		return true
	case !atOnce || redirectedID(j.Write) != "":
		return false
	}
	return w.Text.showsWord(u.Body, row) ||
		!create.HasLater(w.Old.Values, value) && (w.Text == nil || !hasOwnWords(w.rows, value))
}

// movedUp reports whether a value may have come from the next page, into the room that another has left. One that
// pushes the last rows off the page stands before a row that stays.
func (w *Watch) movedUp(value string, now []string) bool {
	old := w.Old.Values
	if len(undo.Minus(old, now)) == 0 {
		return false
	}
	staysAfter := slices.ContainsFunc(now[slices.Index(now, value)+1:], func(v string) bool {
		return slices.Contains(old, v)
	})
	return create.HasLater(old, value) || !staysAfter && (len(old) > 1 || !create.HasLater([]string{value}, old[0]))
}

// sightedLoss reports whether a watch had lost a value when it was first read after the write.
func sightedLoss(step *undo.Step, w *Watch) bool {
	return slices.ContainsFunc(step.Shown.Changes, func(c jsondoc.Change) bool {
		return c.Kind == jsondoc.Removed && c.Path[0].Key == w.Name
	})
}

// isTwin reports whether a value that is not the write's own came with that, and has its text.
func (u *Undoer) isTwin(j *undo.Job, w *Watch, value string, own []string) bool {
	if !u.removes(w, value) && !u.Creates() || slices.Contains(own, value) || j.Write.Rejected() {
		return false
	}
	return u.bearsText(w, value) && (j.Step.Shown == nil || slices.Contains(sighted(j.Step, w), value))
}

// bearsText reports whether a value's object has a text that the write sent.
func (u *Undoer) bearsText(w *Watch, value string) bool {
	inURL := func(name string) bool { // older journals do not say that a watch searches
		return u.isSentText(name) && strings.Contains(w.Probe.From, "="+url.QueryEscape(jsondoc.Text(u.Vars[name])))
	}
	return w.Searches || slices.ContainsFunc(jsondoc.Keys(u.Vars), inURL) ||
		w.Text.showsAll(u.Body, w.rows[value]) || w.Short.showsAll(u.Body, w.rows[value])
}

// mayBeUnlisted reports whether an object that a watch once showed may still exist, now that it shows it no more.
func (u *Undoer) mayBeUnlisted(ctx context.Context, j *undo.Job, w *Watch, state any) bool {
	seen, now := sighted(j.Step, w), w.textsIn(state)
	if len(seen) == 0 || slices.Contains(now, seen[0]) || !u.removes(w, seen[0]) {
		return false
	}
	// Only an object with a URL of its own can be looked for, and not at one that removes it.
	if !u.Creates() || u.Rule.Verb == http.MethodGet {
		return true
	}
	address := func(value string) *url.URL {
		target, _ := u.target(j.Client, u.varsWithNew(j.Write, w, value))
		return withoutAction(cmp.Or(target, &url.URL{}))
	}
	if there, err := u.exists(ctx, j, address(seen[0])); there || err != nil {
		return true
	}
	// A 404 counts only where an object that exists is answered otherwise.
	others := slices.Concat(now, w.Old.Values)
	if len(others) == 0 {
		return !w.Searches
	}
	other := address(others[0])
	a, err := j.Get(ctx, other, j.Write.ReadHeader(other))
	return err != nil || !a.OK()
}
