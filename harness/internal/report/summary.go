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

// Summary returns what is printed even when a test passes: what was read back, so that nobody takes
// "restored" for more, and what was left or kept on purpose. writes is what the lines call them.
func Summary(e *sandbox.Evidence, writes string) (lines []string) {
	add := func(start string, things []string) {
		if len(things) > 0 {
			lines = append(lines, start+": "+named(things, e.App))
		}
	}
	switch sent := func(w sandbox.WriteEvidence) bool { return w.Sent }; {
	case e.Recovery.State == sandbox.RecoveryRestored && len(e.Recovery.ReadBack) > 0:
		add(writes+" were undone, and the data was read back", e.Recovery.ReadBack)
	case hasNotice(e, guard.NoRowChanged), hasNotice(e, guard.UndoneLater), hasNotice(e, guard.Deferred):
		// The notice says it more exactly.
	case e.Recovery.State == sandbox.RecoveryRestored,
		e.Recovery.State == sandbox.RecoveryNone && slices.ContainsFunc(e.Writes, sent) && e.Suggestions == nil:
		// A demonstration, which has suggestions, does not count.
		line := writes + " left nothing to undo"
		if hasNotice(e, guard.NotWatched) {
			line += " in the watched tables"
		}
		lines = append(lines, line)
	}
	var excused []string
	for _, x := range e.Recovery.Excuses {
		if text := fmt.Sprintf("%s (%s)", x.Field, x.Grounds); !slices.Contains(excused, text) {
			excused = append(excused, text)
		}
	}
	add("different from before, and not counted", excused)
	add("sent, but not served by its record, so not compared", e.Recovery.Unverified)
	return append(lines, e.Notices...)
}

func hasNotice(e *sandbox.Evidence, start string) bool {
	return slices.ContainsFunc(e.Notices, func(notice string) bool { return strings.HasPrefix(notice, start) })
}

func named(things []string, app string) string {
	text := strings.Join(things[:min(len(things), maxNamed)], "; ")
	if len(things) > maxNamed {
		text += fmt.Sprintf("; and %d more", len(things)-maxNamed)
	}
	return strings.ReplaceAll(text, " "+app+"/", " /")
}
