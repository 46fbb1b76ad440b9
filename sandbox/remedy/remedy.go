// Package remedy holds advice as data, so that each kind of caller is told of its own way to follow it:
// a Go test of an option, a command line of a flag.
package remedy

import (
	"fmt"
	"slices"
)

// Setting is something that a caller can ask of a loan.
type Setting int

// The settings, with the arguments that each takes.
const (
	Writes     Setting = iota // the record's name
	Draft                     // none
	HighRisk                  // none
	Approval                  // none; HighRisk, and the call that asks the person
	Budget                    // objects, writes
	Downloads                 // none
	Permission                // the permission's name
	Handover                  // none
	LoggedOut                 // none
	settings
)

// Option is a setting with its arguments.
type Option struct {
	setting Setting
	args    []any
}

// With gives the setting its arguments.
func (s Setting) With(args ...any) Option { return Option{s, args} }

// Dialect has, for each setting, the format that spells it with its arguments.
type Dialect [settings]string

// Go is the dialect of Go tests.
var Go = &Dialect{
	Writes:     "harness.Writes(%q)",
	Draft:      "harness.Draft()",
	HighRisk:   "harness.HighRisk()",
	Approval:   "harness.HighRisk() and Session.Approve",
	Budget:     "harness.Budget(%d, %d)",
	Downloads:  "harness.AllowDownloads(), or wait for it with Page.ExpectDownload",
	Permission: "harness.AllowPermissions(%q)",
	Handover:   "harness.Handover()",
	LoggedOut:  "harness.LoggedOut(), or harness.As for another account",
}

// Flags is the dialect of the command line.
var Flags = &Dialect{
	Writes:     "--writes %s",
	Draft:      "--draft",
	HighRisk:   "a Go test's harness.HighRisk()",
	Approval:   "a Go test's harness.HighRisk() and Session.Approve",
	Budget:     "--max-objects %d --max-writes %d",
	Downloads:  "--allow-downloads",
	Permission: "--allow-permissions %s",
	Handover:   "--handover",
	LoggedOut:  "a test runner, or --account for another account",
}

// PlaywrightTest is the dialect of the npm package loaner-playwright.
var PlaywrightTest = &Dialect{
	Writes:     "test.use({ loaner: { writes: [%q] } })",
	Draft:      "test.use({ loaner: { draft: true } })",
	HighRisk:   Flags[HighRisk],
	Approval:   Flags[Approval],
	Budget:     "test.use({ loaner: { budget: { objects: %d, writes: %d } } })",
	Downloads:  `test.use({ loaner: { downloads: true } }), or wait for it with page.waitForEvent("download")`,
	Permission: "test.use({ loaner: { permissions: [%q] } })",
	Handover:   "test.use({ loaner: { handover: true } })",
	LoggedOut:  `test.use({ storageState: { cookies: [], origins: [] } }), or loaner: { account: "name" }`,
}

// Text is advice that has not been put into words yet. The zero Text says nothing.
type Text struct {
	format string
	args   []any
}

// Say is like fmt.Sprintf. An argument that is a Setting or an Option is spelled later, by a Dialect.
func Say(format string, args ...any) Text { return Text{format, args} }

// Spell puts t into words. A nil Dialect is Go.
func (d *Dialect) Spell(t Text) string {
	if d == nil {
		d = Go
	}
	args := slices.Clone(t.args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Setting:
			args[i] = d[arg]
		case Option:
			args[i] = fmt.Sprintf(d[arg.setting], arg.args...)
		}
	}
	return fmt.Sprintf(t.format, args...)
}

// Sprintf spells what Say would return.
func (d *Dialect) Sprintf(format string, args ...any) string { return d.Spell(Text{format, args}) }
