package webapp

import (
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/rule"
)

func rulesOf(w *undo.Write) (rules []*rule.Undoer) {
	for _, step := range w.Steps {
		if r, ok := step.Undoer.(*rule.Undoer); ok {
			rules = append(rules, r)
		}
	}
	return rules
}

// sentAndWatched lists the changes of a write that only rules can see into: what it
// sends, with the old values where a watch has them.
func sentAndWatched(w *undo.Write, records []undo.Record) []payload.Change {
	old := map[string][]string{}
	for _, r := range rulesOf(w) {
		for _, watch := range r.Watches {
			old[watch.Field] = watch.Old.Values
		}
	}
	changes, seen := []payload.Change{}, map[[2]string]bool{}
	for _, record := range records {
		for _, c := range payload.SentChanges(record.Request) {
			key := [2]string{c.Field, c.New}
			c.Old = undo.List(old[c.Field])
			if !slices.Equal(old[c.Field], c.Values) && !seen[key] && !guess.FieldIn(w.Ignore, c.Field) {
				changes, seen[key] = append(changes, c), true
			}
		}
	}
	return changes
}

// checkCovered refuses a write that the rules would undo only in part.
func checkCovered(h *undo.Held) error {
	w, rules := h.Write, rulesOf(h.Write)
	if len(rules) == 0 || w.Step(undo.InGo) != nil || w.Creates() {
		return nil
	}
	covered := func(name string) bool {
		return slices.ContainsFunc(rules, func(r *rule.Undoer) bool { return r.Covers(name) })
	}
	for _, c := range w.Unread {
		setsPassword := guess.IsSecret(c.Field) && guess.NewPasswords.In(c.Field)
		if setsPassword && !covered(c.Field) {
			return &undo.Unreadable{Reason: c.Field + " sets a password, which no watch can read and no undo puts back"}
		}
	}
	replays := !slices.ContainsFunc(rules, func(r *rule.Undoer) bool { return r.Rule != nil })
	for _, c := range w.Asked {
		missed := guess.FieldIn(h.Fields, c.Field) && !covered(c.Field) && !guess.IsID(c.Field)
		if replays && missed && slices.ContainsFunc(rules, (*rule.Undoer).SetsFields) {
			return &undo.Unreadable{
				Reason: "no watch is named after " + c.Field + ", so a replay would leave it as the test set it",
			}
		}
	}
	return nil
}
