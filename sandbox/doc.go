// Package sandbox decides what a test may send to an application, and puts
// back what it changed.
//
// A [Policy], usually read from loaner.yaml, describes the application. [New]
// compiles it into a [Sandbox]. One test then takes a [Lease] on an account,
// calls [Sandbox.Begin], has its [Guard] judge every request before it leaves,
// and calls [Guard.End], which undoes the writes and reads the data back.
//
// The package knows no browser. It reaches the application through a
// [Browser], which is an http.RoundTripper that is logged in. Tests use it
// through the harness package.
package sandbox
