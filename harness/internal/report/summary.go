package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// A line of the summary names this many things. The evidence has them all.
const maxNamed = 8

// These begin the notices that say how far a rollback went, and so belong in its line.
var (
	outcomes = []string{guard.NoRowChanged, guard.UndoneLater, guard.Deferred}
	limits   = []string{guard.NotAsked, guard.NotWatched}
)

// Summary returns what is printed even when a test passes. One line is about the rollback: what was read back, and what
// was not, so that nobody takes "restored" for more. Any others name what was left on purpose. writes is what the line
// calls them.
func Summary(e *sandbox.Evidence, writes string) []string {
	var clauses []string
	add := func(start string, things []string) {
		if len(things) > 0 {
			clauses = append(clauses, start+": "+named(things, e.App))
		}
	}
	outcome, others := beginningWith(e.Notices, outcomes...)
	limited, others := beginningWith(others, limits...)
	switch sent := func(w sandbox.WriteEvidence) bool { return w.Sent }; {
	case e.Recovery.State == sandbox.RecoveryRestored && len(e.Recovery.ReadBack) > 0:
		answers, data := beginningWith(e.Recovery.ReadBack, "GET ")
		if len(data) == 0 {
			data, answers = answers, nil
		}
		add(writes+" were undone, and the data was read back", data)
		add("served as before", answers)
	case len(outcome) > 0: // it says it more exactly
	case e.Recovery.State == sandbox.RecoveryRestored,
		e.Recovery.State == sandbox.RecoveryNone && slices.ContainsFunc(e.Writes, sent) && e.Suggestions == nil:
		// A demonstration, which has suggestions, does not count.
		clauses = append(clauses, writes+" left nothing to undo")
		if hasNotice(e, guard.NotWatched) {
			clauses[0] += " in the watched tables"
		}
	}
	clauses = append(clauses, outcome...)
	var excused []string
	for _, x := range e.Recovery.Excuses {
		if text := fmt.Sprintf("%s (%s)", x.Field, x.Grounds); !slices.Contains(excused, text) {
			excused = append(excused, text)
		}
	}
	add("different from before, and not counted", excused)
	add("sent, but not served by its record, so not compared", e.Recovery.Unverified)
	if clauses = append(clauses, limited...); len(clauses) == 0 {
		return others
	}
	return append([]string{strings.Join(clauses, "; ")}, others...)
}

// beginningWith splits texts into those that have one of the starts, and the rest.
func beginningWith(texts []string, starts ...string) (with, rest []string) {
	for _, text := range texts {
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(text, start) }) {
			with = append(with, text)
		} else {
			rest = append(rest, text)
		}
	}
	return with, rest
}

func hasNotice(e *sandbox.Evidence, start string) bool {
	return slices.ContainsFunc(e.Notices, func(notice string) bool { return strings.HasPrefix(notice, start) })
}

func named(things []string, app string) string {
	text := strings.Join(things[:min(len(things), maxNamed)], ", ")
	if len(things) > maxNamed {
		text += fmt.Sprintf(", and %d more", len(things)-maxNamed)
	}
	return strings.ReplaceAll(text, " "+app+"/", " /")
}
