// Package backstage is what the command and the sandbox say to each other that is no part of the sandbox's API.
package backstage

import (
	"context"

	"github.com/loaner/loaner/sandbox/rows"
)

// Database returns the database of a *guard.Sandbox, or nil if its policy has none.
var Database func(box any) rows.Database

// WritingSockets returns, for a *guard.Sandbox and a guard.Scope, the Write and Risky of lending.Sockets.
var WritingSockets func(box, scope any) (write, risky []string)

// DropPatterns returns, for a *guard.Sandbox and a *guard.Request that a page sent by itself, patterns that hold
// back its operations and as little else as can be.
var DropPatterns func(box, request any) []string

// Notice adds a line to the evidence of a *guard.Guard that is printed even if its test passes.
var Notice func(guard any, detail string)

type recovering struct{}

// ToRecover returns a context under which the sandbox knows an account by the name that this journal's test gave it.
func ToRecover(ctx context.Context, journal string) context.Context {
	return context.WithValue(ctx, recovering{}, journal)
}

// Recovering returns the journal that ToRecover was given, or "".
func Recovering(ctx context.Context) string {
	journal, _ := ctx.Value(recovering{}).(string)
	return journal
}

type refusals struct{}

// ContinueAfterRefusals returns a context under which a guard that begins lets its test go on after a refusal, and
// calls report with each. They still fail the test at its end. A nil report changes nothing.
func ContinueAfterRefusals(ctx context.Context, report func(message string)) context.Context {
	return context.WithValue(ctx, refusals{}, report)
}

// RefusalReporter returns the function that ContinueAfterRefusals was given, or nil.
func RefusalReporter(ctx context.Context) func(message string) {
	report, _ := ctx.Value(refusals{}).(func(string))
	return report
}

type teaching struct{}

// ToTeach returns a context under which a guard that begins sends writes with no undo, and derives this record from
// them. Its scope must learn, and write. "" changes nothing.
func ToTeach(ctx context.Context, record string) context.Context {
	return context.WithValue(ctx, teaching{}, record)
}

// Teaching returns the record that ToTeach was given, or "".
func Teaching(ctx context.Context) string {
	record, _ := ctx.Value(teaching{}).(string)
	return record
}

// LeftOver begins each note in which a lesson says what it did not find as it was.
const LeftOver = "left over: "
