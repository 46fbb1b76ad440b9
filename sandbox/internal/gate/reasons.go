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
}

func (e *Unreadable) Error() string { return e.Reason }

// StopKind is a reason to send nothing more but the rollback. Package sandbox lists them.
type StopKind string
