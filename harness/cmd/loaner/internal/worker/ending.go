package worker

import (
	"fmt"
	"strings"

	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
)

// ending is how a loan ended, in the words that Playwright's report shows.
type ending struct {
	// Problem fails the test.
	Problem string `json:"problem,omitempty"`
	// Unrestored is set when no later test will put the data back.
	Unrestored bool `json:"unrestored,omitempty"`
	// Summary says what was read back, and what was left on purpose.
	Summary  string `json:"summary,omitempty"`
	Writes   string `json:"writes,omitempty"`
	Notes    string `json:"notes,omitempty"`
	Evidence string `json:"evidence,omitempty"` // the file's path
}

func describeEnd(evidence *sandbox.Evidence, err error) ending {
	var e ending
	if err != nil {
		e.Problem = err.Error()
	}
	if evidence != nil {
		e.Unrestored, e.Evidence = evidence.Recovery.State == sandbox.RecoveryUnrestored, evidence.Path
		e.Summary = strings.Join(report.Summary(evidence, "the test's writes"), "\n")
		e.Writes, e.Notes = describeWrites(evidence), strings.Join(evidence.Notes, "\n")
		e.Notes = strings.TrimSpace("the lent account was " + evidence.Account + "\n" + e.Notes)
	}
	return e
}

// describeWrites lists each write and each changed row of the database, with its values before and after.
func describeWrites(evidence *sandbox.Evidence) string {
	var text strings.Builder
	for _, write := range evidence.Writes {
		state := write.Recovery
		if !write.Sent {
			state = "a draft, not sent"
		}
		fmt.Fprintf(&text, "%s %s: %s\n", write.Verb, write.URL, state)
		describeChanges(&text, write.Changes)
	}
	for _, row := range evidence.Rows {
		fmt.Fprintf(&text, "%s %s: %s\n", row.Change, row.Name(), row.Recovery)
		describeChanges(&text, row.Changes)
	}
	return text.String()
}

func describeChanges(text *strings.Builder, changes []sandbox.Change) {
	for _, change := range changes {
		fmt.Fprintf(text, "  %s: %q → %q\n", change.Field, change.Old, change.New)
	}
}
