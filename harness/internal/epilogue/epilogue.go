// Package epilogue ends a run with the data that is still not back.
package epilogue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

const (
	// maxShown bounds the values of one test. Its own failure has listed them all.
	maxShown = 5
)

// Text lists what the tests of a run have left and nobody has put back since, and the application's other pending
// journals. It is empty if all is back.
func Text(box *guard.Sandbox, run []*sandbox.Evidence) string {
	ctx, cancel := context.WithTimeout(context.Background(), timeout.Journals)
	defer cancel()
	pending, err := box.Pending(ctx)
	return describe(box.Name, run, pending, err)
}

func describe(app string, run []*sandbox.Evidence, pending []guard.PendingJournal, unread error) string {
	pending = slices.DeleteFunc(pending, func(j guard.PendingJournal) bool { return j.App != "" && j.App != app })
	unsure := unread != nil || slices.ContainsFunc(pending, func(j guard.PendingJournal) bool { return j.Problem != "" })
	var lines []string
	for _, e := range run {
		if e.App != app || !report.Unrestored(e) {
			continue
		}
		journal := e.Recovery.Journal
		i := slices.IndexFunc(pending, func(j guard.PendingJournal) bool { return journal != "" && j.ID == journal })
		if i >= 0 {
			pending = slices.Delete(pending, i, i+1)
		}
		if i >= 0 || journal == "" || unsure {
			state := e.Recovery.State
			if state == sandbox.RecoveryIrreversible {
				state = "an approved write, which has no undo"
			}
			lines = append(lines, line(e.Test, e.Recovery.Leftovers, state, journal))
		}
	}
	for _, j := range pending {
		state := cmp.Or(j.Problem, "its rollback is not finished")
		lines = append(lines, line(cmp.Or(j.Test, "a test"), j.Leftovers, state, j.ID))
	}
	if len(lines) == 0 {
		return ""
	}
	return "loaner: this data is still not back:\n" + strings.Join(lines, "")
}

func line(test string, leftovers []sandbox.Leftover, state, journal string) string {
	var values []string
	for _, l := range leftovers {
		if l.Field != "" {
			values = append(values, fmt.Sprintf("%s of %s was %.60q", l.Field, l.Object, l.Old))
		} else if l.Object != journal {
			values = append(values, l.Object)
		}
	}
	if values = slices.Compact(values); len(values) > maxShown {
		values = append(values[:maxShown], fmt.Sprintf("and %d more", len(values)-maxShown))
	}
	text := "  " + test + ": " + cmp.Or(strings.Join(values, "; "), state)
	if journal != "" {
		text += " (`loaner recover " + journal + "`)"
	}
	return text + "\n"
}
