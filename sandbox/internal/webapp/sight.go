package webapp

import (
	"context"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Unsighted returns the steps of an accepted write whose states have not been seen since.
// With quiet, it returns only those that can be read before the test's next page is.
func Unsighted(w *undo.Write, quiet bool) []*undo.Step {
	if !w.Accepted() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.Steps), func(s *undo.Step) bool {
		reader, ok := s.Undoer.(undo.Quiet)
		return s.Shown != nil || s.Kind() == undo.Create || s.Kind() == undo.InGo || s.Kind() == undo.Subscription ||
			quiet && (!ok || !reader.ReadsQuietly())
	})
}

// Sight reads steps soon after their write, which later tells its effects from other people's edits.
// It reports whether any showed the write. A read that fails or lags is no evidence, and is dropped.
func Sight(ctx context.Context, c *undo.Client, w *undo.Write, steps []*undo.Step, in undo.SeenIn) (seen bool) {
	for _, step := range steps {
		j := &undo.Job{Client: c, Write: w, Step: step}
		now, err := step.Read(ctx, j)
		if err != nil {
			continue
		}
		changes := jsondoc.Diff(step.Before, now.State)
		asksNothing := len(step.Changes()) == 0 && !step.Kind().Declared()
		if asksNothing || showsWrite(step, step.Relate(j, now.State, changes)) {
			step.Shown, seen = &undo.Sighting{In: in, Changes: changes}, true
		}
	}
	return seen
}

// showsWrite reports whether a read has a value as it was sent, or has every value that was sent changed.
// One that merely differs may be a token, in a read that lags.
func showsWrite(step *undo.Step, relations []undo.Relation) bool {
	asked := slices.DeleteFunc(relations, func(c undo.Relation) bool { return !isAsked(c) })
	asSent := slices.ContainsFunc(asked, func(c undo.Relation) bool { return c != undo.Other })
	return asSent || len(asked) > 0 && len(asked) >= len(step.Changes())
}
