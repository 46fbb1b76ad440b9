package gate

import "github.com/loaner/loaner/sandbox/remedy"

// Refusal is the error for a request that breaks a rule. The test fails.
type Refusal struct {
	Rule string
	// Remedy says what would allow the request.
	Remedy remedy.Text
}

func (r Refusal) Error() string { return r.Rule }

// Unreadable is the error for a write that could not be undone, so must not be sent.
type Unreadable struct {
	Reason string
	// Shape says that the record is not as the policy declares it.
	Shape bool
	// Absent says that there was no form or document at all.
	Absent bool
	// Unserved names a field that is sent and never served, where that is the reason.
	Unserved string
}

func (e *Unreadable) Error() string { return e.Reason }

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
