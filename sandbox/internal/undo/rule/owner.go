package rule

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// An id that appears in a list need not be new: a search or an order that the session keeps brings old objects into
// view, and takes the test's out of it. This file asks for more than that before an object is removed.

// removes reports whether the undo may remove an object by this value of a watch. Any other link is a toggle's.
func (u *Undoer) removes(w *Watch, value string) bool {
	return w.Field == "" && u.uses("new", w) && !guess.IsCSRF(w.Name) &&
		(u.Creates() || !strings.Contains(value, "/") || guess.Deleting.In(value))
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
func (u *Undoer) checkOwner(j *undo.Job, now undo.Reading, vars record.Vars) error {
	finds, _ := now.Detail.([]find)
	for i, found := range finds {
		w := u.Watches[i]
		taken, ok := vars["new."+w.Name]
		value := jsondoc.Text(taken)
		if ok && u.removes(w, value) && !u.isOwn(j, w, value, now.State, found.page) {
			return cannotMake(fmt.Errorf("nothing shows that the test made %s, so it was left alone; "+
				"the test's own object may be there unlisted, so give the watch a URL that resets any search of %s",
				value, w.Probe.From))
		}
	}
	return nil
}

// isOwn reports whether a value is the only one that may be the write's, and is shown to be so: by its answer,
// by the page right after it, or by its text in the list.
func (u *Undoer) isOwn(j *undo.Job, w *Watch, value string, state any, list *undo.Answer) bool {
	if !slices.Equal(distinct(u.appeared(j, w, w.textsIn(state))), []string{value}) {
		return false
	}
	seen := sightedAtOnce(j.Step, w)
	if names(answered(j.Write), value) || slices.Contains(seen, value) {
		return true
	}
	shown, telling := w.Text.showsSent(u.Body, list)
	undisputed := !telling && len(seen) == 0 && redirectedID(j.Write) == "" // there is nothing else to go by
	return shown || undisputed
}

// mayBeUnlisted reports whether an object that a watch once showed may still exist, now that it shows it no more.
func (u *Undoer) mayBeUnlisted(ctx context.Context, j *undo.Job, w *Watch, state any) bool {
	seen := sighted(j.Step, w)
	if len(seen) == 0 || slices.Contains(w.textsIn(state), seen[0]) || !u.removes(w, seen[0]) {
		return false
	}
	address, err := u.target(j.Client, u.varsWithNew(j.Write, w, seen[0]))
	// Only an object with a URL of its own can be looked for, and not at one that removes it.
	if err != nil || !u.Creates() || u.Rule.Verb == http.MethodGet {
		return true
	}
	there, err := u.exists(ctx, j, withoutAction(address))
	return there || err != nil
}
