package sandbox

import (
	"cmp"
	"time"
)

// Level says what happens to a test's writes.
type Level int

// The levels.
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
type Outcome struct {
	Failed, Skipped bool
	// Screenshot and Trace are paths, for the evidence.
	Screenshot, Trace string
}

// StopKind is a reason to send nothing more but the rollback.
type StopKind string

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
