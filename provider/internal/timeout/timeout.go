// Package timeout lists how long the providers and the bridge wait, by what they wait for.
package timeout

import "time"

// Getting hold of a browser.
const (
	// Launch bounds the start of a managed browser, and the connection to a remote one.
	Launch = time.Minute
	// Dial is how long a running extension may take to find an open listener. It looks four times a second.
	Dial = 4 * time.Second
	// Handshake bounds the proof of the pairing's secret.
	Handshake = 5 * time.Second
	// Port is how long a process waits for the others to have had the pairing's port, trying every PortRetry.
	Port, PortRetry = 20 * time.Second, 20 * time.Millisecond
	// Reload is how long Chrome may take to load the extension anew.
	Reload = 15 * time.Second
	// Absent is how long a browser that did not answer is passed over.
	Absent = 30 * time.Second
	// Consent is how long the person has to click Pair.
	Consent = 5 * time.Minute
)

// The browser's answers.
const (
	// Command bounds the bridge's own commands, which a working browser answers in milliseconds.
	Command = 30 * time.Second
	// Silence is three of the extension's heartbeats.
	Silence = 65 * time.Second
)

// A page, which may hang or be on its way out.
const (
	// Flush is how long it gets to report the requests that it has begun.
	Flush = 500 * time.Millisecond
	// Page is how long it gets to answer a question or to unload.
	Page = 3 * time.Second
	// Verdict is how long it gets to take a verdict from the debugger, before its helper tab passes that on.
	Verdict = 100 * time.Millisecond
)

// The application's answers.
const (
	// Write is how long the end of a page or of a test waits for the answer to a write.
	Write = 30 * time.Second
	// Passed is how long it waits for another request that is not a GET, which may be a long poll.
	Passed = 2 * time.Second
	// Request bounds a request from a helper tab.
	Request = time.Minute
	// Visit bounds one page of a visit for a login, which is looked at every VisitLook.
	Visit, VisitLook = 30 * time.Second, 100 * time.Millisecond
)

// Shutting down.
const (
	// HangUp is how long a peer gets to read the last messages.
	HangUp = time.Second
	// Stop is how long a managed browser gets to end.
	Stop = 10 * time.Second
)
