package sandbox

import (
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// Policy is loaner.yaml as a Go value, with a field for each key. See docs/policy.md.
type Policy = policy.Policy

// Account and the others here are the parts of a Policy.
type (
	Account    = policy.Account
	BasicAuth  = policy.BasicAuth
	Database   = policy.Database
	Login      = policy.Login
	LoginField = policy.LoginField
	LoginStep  = policy.LoginStep
	Probe      = policy.Probe
	Record     = policy.Record
	Undo       = policy.Undo
)
