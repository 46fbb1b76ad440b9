// Package timeout lists how long the harness waits, by what it waits for.
package timeout

import "time"

// Getting a browser that is logged in.
const (
	// Room bounds the wait for a browser that is at its limit of concurrent tests.
	Room = 5 * time.Minute
	// LoginStep bounds each field and click of a login, and the wait for its result.
	LoginStep    = 15 * time.Second
	IdentityPoll = 100 * time.Millisecond
	// Wipe bounds the emptying of a profile.
	Wipe = 30 * time.Second
)

// A running test.
const (
	// Idle ends the loan of a test that has stopped using its browser.
	Idle = 10 * time.Minute
	// Request bounds a request that a test sends with a login of its own.
	Request    = 5 * time.Minute
	Screenshot = 3 * time.Second
)

// The person.
const (
	Approval = 2 * time.Minute
	// Handover is how long the person has to log in or solve a captcha.
	Handover = 5 * time.Minute
	// Action is how long after an action has returned its write may still appear.
	Action = 5 * time.Second
)

// A rollback.
const (
	End = 5 * time.Minute
	// Orphan is how long a worker that was killed may still be rolling back.
	Orphan, OrphanPoll = 3 * time.Minute, 100 * time.Millisecond
	// Journals bounds the look at what is pending, which may be in a database that is gone.
	Journals = 15 * time.Second
)

// Playwright Test's workers.
const (
	// Answer bounds the wait for a worker, which may be saving a trace or be paused in a debugger.
	Answer = 30 * time.Second
	// Group is the default wait for a private database, which another worker may have for a whole file.
	Group = 30 * time.Minute
	// AppDial bounds the check whether the app is running.
	AppDial = 5 * time.Second
)
