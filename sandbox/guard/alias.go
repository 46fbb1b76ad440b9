// Package guard is how the harness and the command have the sandbox guard a test. [New] compiles a policy.
// One test then takes a [Lease] on an account, calls Begin, has its [Guard] judge every request before it leaves,
// and calls End, which undoes the writes and reads the data back.
//
// Package sandbox must go on exporting these names, and marks them as deprecated. No other package uses them there.
package guard

import "github.com/loaner/loaner/sandbox"

// What a guard is made from, and works with.
type (
	Sandbox        = sandbox.Sandbox
	Guard          = sandbox.Guard
	Lease          = sandbox.Lease
	HeldLease      = sandbox.HeldLease
	Scope          = sandbox.Scope
	Level          = sandbox.Level
	Outcome        = sandbox.Outcome
	PendingJournal = sandbox.PendingJournal
	Browser        = sandbox.Browser
	Request        = sandbox.Request
	Response       = sandbox.Response
	Verdict        = sandbox.Verdict
	Action         = sandbox.Action
	Kind           = sandbox.Kind
)

// The levels of a Scope.
const (
	ReadOnly        = sandbox.ReadOnly
	Draft           = sandbox.Draft
	ControlledWrite = sandbox.ControlledWrite
	HighRisk        = sandbox.HighRisk
)

// The kinds of Request.
const (
	Navigation  = sandbox.Navigation
	Frame       = sandbox.Frame
	Subresource = sandbox.Subresource
	Script      = sandbox.Script
	Socket      = sandbox.Socket
)

// The actions of a Verdict.
const (
	Refuse  = sandbox.Refuse
	Send    = sandbox.Send
	Block   = sandbox.Block
	Swallow = sandbox.Swallow
	Park    = sandbox.Park
)

// ErrLoggedOut means that the browser is not logged in to the application.
var ErrLoggedOut = sandbox.ErrLoggedOut

// New checks a policy and compiles it. It does no I/O.
func New(policy *sandbox.Policy) (*Sandbox, error) { return sandbox.New(policy) }
