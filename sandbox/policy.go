package sandbox

import (
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// Policy is loaner.yaml as a Go value, with a field for each key. See docs/policy.md.
type Policy = policy.Policy

// Account is an identity that tests may run as.
type Account = policy.Account

// BasicAuth is what a server that asks for a password gets.
type BasicAuth = policy.BasicAuth

// Database is the application's own database.
type Database = policy.Database

// Login is how a managed browser logs in.
type Login = policy.Login

// LoginField is a field of a login screen, with its value.
type LoginField = policy.LoginField

// LoginStep is a further screen of a login.
type LoginStep = policy.LoginStep

// Probe is a way to read values from the server.
type Probe = policy.Probe

// Record is some data that tests may change.
type Record = policy.Record

// Undo is the request that takes a write back.
type Undo = policy.Undo
