package sandbox

import (
	"net/url"

	"github.com/loaner/loaner/sandbox/internal/evidence"
)

// The values of Evidence.Result.
const (
	ResultPassed  = evidence.ResultPassed
	ResultFailed  = evidence.ResultFailed
	ResultSkipped = evidence.ResultSkipped
)

// The values of Recovery.State and of WriteEvidence.Recovery.
const (
	RecoveryNone         = evidence.RecoveryNone         // nothing was sent that needs undoing
	RecoveryRestored     = evidence.RecoveryRestored     // undone, and read back
	RecoveryUnrestored   = evidence.RecoveryUnrestored   // did not come back; the journal keeps the old values
	RecoveryPending      = evidence.RecoveryPending      // not finished; the journal remains
	RecoveryKept         = evidence.RecoveryKept         // left for inspection; the journal remains
	RecoveryIrreversible = evidence.RecoveryIrreversible // a person approved a write that has no undo
)

// Evidence is the account of one test, or of one recovery. It holds no secret values.
type Evidence = evidence.Evidence

// Budget is how much a test may change.
type Budget = evidence.Budget

// WriteEvidence is one planned write.
type WriteEvidence = evidence.WriteEvidence

// UndoEvidence is a request that was sent to take a write back, and its answer.
type UndoEvidence = evidence.Undo

// RowEvidence is a row of the policy's database that changed during a test.
type RowEvidence = evidence.Row

// FileEvidence is a path in one of the policy's folders that changed during a test.
type FileEvidence = evidence.File

// Change is one field's value before and after a write.
type Change = evidence.Change

// Approval is a person's answer to a Proposal.
type Approval = evidence.Approval

// Proposal describes a risky write to the person who is asked to approve it.
type Proposal = evidence.Proposal

// Refusal is a request that was not sent, and failed the test.
type Refusal = evidence.Refusal

// Stop is a stop condition that was met.
type Stop = evidence.Stop

// Recovery is the state of a test's data.
type Recovery = evidence.Recovery

// Leftover is a value that is not known to be back.
type Leftover = evidence.Leftover

// Excuse is a difference that was left after a rollback, with the evidence that it is not the test's.
type Excuse = evidence.Excuse

// Suggestion is a piece of policy that would deal with a request.
type Suggestion = evidence.Suggestion

// ReadEvidence returns the evidence of one run, or with "" of the newest, in the order that its tests started.
func ReadEvidence(home, run string) ([]*Evidence, error) { return evidence.Read(home, run) }

// Write is a write that was kept as a draft.
type Write struct {
	// Verb is the effective verb, after _method and override headers.
	Verb string
	URL  string
	// Fields come from the query and the body. Nested JSON has dotted names,
	// and a file's value is its name.
	Fields url.Values
	Body   []byte
}
