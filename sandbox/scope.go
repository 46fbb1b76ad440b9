package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/config"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/rows"
)

// Level says what happens to a test's writes.
//
// Deprecated: only Loaner itself has a use for this.
type Level int

// The levels.
//
// Deprecated: only Loaner itself has a use for these.
const (
	ReadOnly        Level = iota // writes are refused
	Draft                        // writes are kept locally and never sent
	ControlledWrite              // writes to the scope's records are sent, then undone
	HighRisk                     // as ControlledWrite, and a person may approve a risky write
)

func (l Level) String() string {
	return [...]string{"read-only", "draft", "controlled write", "high risk"}[l]
}

// The budget and the wait of a Scope that sets none.
const (
	defaultObjects = 10
	defaultWrites  = 25
	defaultWait    = 2 * time.Minute
)

// Scope is what one test asks for.
//
// Deprecated: only Loaner itself has a use for this.
type Scope struct {
	// Test, Package and Run name the test in leases, journals and evidence.
	Test, Package, Run string
	Level              Level
	// Records names the records that the test may change.
	Records []string
	// Custom holds records defined in Go. The test may change all of them.
	Custom []CustomRecord
	// Objects and Writes are the budget. Zero means 10 objects and 25 writes.
	Objects, Writes int
	// KeepOnFailure leaves a failed test's data in place until it is recovered by hand.
	KeepOnFailure bool
	// Wait bounds the wait for an account or an object. Zero means two minutes.
	Wait time.Duration
	// Learn, at the Draft level, puts policy lines for every draft in the evidence.
	// Records may then name records that the policy does not have yet.
	Learn bool
}

func (s Scope) withDefaults() Scope {
	s.Objects = cmp.Or(s.Objects, defaultObjects)
	s.Writes = cmp.Or(s.Writes, defaultWrites)
	s.Wait = cmp.Or(s.Wait, defaultWait)
	return s
}

// Outcome is how the test itself went.
//
// Deprecated: only Loaner itself has a use for this.
type Outcome struct {
	Failed, Skipped bool
	// Screenshot and Trace are paths, for the evidence.
	Screenshot, Trace string
}

// StopKind is a reason to send nothing more but the rollback.
type StopKind = gate.StopKind

// The stop conditions. A Guard raises the first five itself.
const (
	StopLogin      StopKind = "login"      // the login page appeared
	StopIdentity   StopKind = "identity"   // someone else is logged in
	StopRedirect   StopKind = "redirect"   // a redirect led outside the application
	StopShape      StopKind = "shape"      // a record no longer has the declared shape
	StopBudget     StopKind = "budget"     // the budget is spent
	StopCaptcha    StopKind = "captcha"    // a captcha appeared
	StopPermission StopKind = "permission" // the page asked for a permission
	StopDownload   StopKind = "download"   // the page started a download
	StopControl    StopKind = "control"    // a forbidden control was activated
	StopBrowser    StopKind = "browser"    // the browser or the gate went away
	StopPerson     StopKind = "person"     // a person pressed Stop
	StopInterrupt  StopKind = "interrupt"  // a signal or a deadline ended the test
)

// checkScope returns the scope's records that are defined in Go, compiled.
func (s *Sandbox) checkScope(scope Scope) ([]*record.Record, error) {
	c := &compiler{}
	known := slices.Sorted(maps.Keys(s.policy.Records))
	if s.hasAnyWrite() {
		known = append(known, rows.AnyWrite)
	}
	var custom []*record.Record
	for _, r := range scope.Custom {
		path := "the Go record " + r.Name
		if r.Name == "" || len(r.Match) == 0 || r.Snapshot == nil || r.Restore == nil {
			c.fail(path, "it needs a Name, a Match, a Snapshot and a Restore")
		}
		custom = append(custom, &record.Record{
			Name: r.Name, Patterns: c.patterns(path, r.Match),
			Custom: &record.Custom{Snapshot: r.Snapshot, Restore: r.Restore},
		})
		known = append(known, r.Name)
	}
	for _, name := range scope.Records {
		switch {
		case slices.Contains(known, name) || scope.Learn:
		case name == rows.AnyWrite:
			c.errs = append(c.errs, fmt.Errorf(
				"%s has no database to undo writes in; add `database: {url: URL, private: true}`",
				s.policy.source.Where("")))
		default:
			c.errs = append(c.errs, fmt.Errorf("%s has no record %q (`loaner learn` adds one); %s",
				s.policy.source.Where("records"), name, config.Suggest(name, known)))
		}
	}
	if scope.Objects < 0 || scope.Writes < 0 || scope.Level < ReadOnly || scope.Level > HighRisk {
		c.errs = append(c.errs, errors.New("the scope has a negative budget or an unknown level"))
	}
	if !evidence.IsRunName(scope.Run) {
		c.errs = append(c.errs, fmt.Errorf("the run %q may have only letters, digits, dashes and dots", scope.Run))
	}
	return custom, errors.Join(c.errs...)
}
