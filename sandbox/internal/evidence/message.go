package evidence

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/printable"
)

// Problems words all that fails the test, unrestored data first.
func Problems(e *Evidence) error {
	var errs []error
	if len(e.Recovery.Leftovers) > 0 {
		errs = append(errs, errors.New(recoveryMessage(e.Recovery)))
	}
	for _, incident := range e.Incidents {
		errs = append(errs, errors.New("boundary incident: "+incident))
	}
	for _, s := range e.Stops {
		if !s.Resumed {
			errs = append(errs, fmt.Errorf("stopped (%s): %s", s.Kind, s.Detail))
		}
	}
	for _, r := range e.Refusals {
		errs = append(errs, errors.New(refusalMessage(r)))
	}
	return errors.Join(errs...)
}

func recoveryMessage(r Recovery) string {
	var b strings.Builder
	switch r.State {
	case RecoveryKept:
		fmt.Fprintf(&b,
			"the test's data is kept for inspection, not restored; `loaner recover` puts it back (journal %s):",
			r.Journal)
	case RecoveryPending:
		fmt.Fprintf(&b, "the data is not restored yet; "+
			"`loaner recover` or the next run finishes the rollback (journal %s):", r.Journal)
	default:
		b.WriteString("the data was not restored; put back by hand what should be")
		if r.Journal != "" {
			fmt.Fprintf(&b, ". `loaner recover` tries again, and `loaner recover --discard %s` forgets it", r.Journal)
		}
		b.WriteString(":")
	}
	return b.String() + Lines(r.Leftovers)
}

// Lines words leftovers, each on an indented line of its own.
func Lines(leftovers []Leftover) string {
	var b strings.Builder
	for _, l := range slices.Compact(slices.Clone(leftovers)) { // two differences of one list may read alike
		kind := ""
		if l.Conflict {
			kind = "conflict: "
		}
		fmt.Fprintf(&b, "\n  %s (record %s): ", l.Object, l.Record)
		switch {
		case l.Field != "":
			fmt.Fprintf(&b, "%s was %q, now %q: ", l.Field, l.Old, l.Now)
		case l.Old != "":
			fmt.Fprintf(&b, "was %q, now %q: ", l.Old, l.Now)
		case l.Now != "":
			b.WriteString(printable.Text(l.Now) + ": ")
		}
		b.WriteString(kind + l.Reason)
	}
	return b.String()
}

func refusalMessage(r Refusal) string {
	remedy := strings.ReplaceAll(r.Remedy, "\n", "\n  ")
	return strings.TrimSuffix(fmt.Sprintf("refused %s: %s\n  %s", r.Request, r.Rule, remedy), "\n  ")
}
