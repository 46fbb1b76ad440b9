package permit

import (
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/remedy"
	"github.com/loaner/loaner/sandbox/rows"
)

func (t *Terms) undeclared(p policy.Part) gate.Refusal {
	rule := "no record of the policy matches it"
	if t.ReadOnly {
		rule = "the test is read-only"
	}
	if len(p.Matches) > 0 {
		name := p.Matches[0].Name
		if !t.ReadOnly {
			rule = fmt.Sprintf("it belongs to record %q, which the test did not ask for", name)
		}
		return gate.Refusal{Rule: rule, Remedy: remedy.Say("to allow it, use %v", remedy.Writes.With(name))}
	}
	line, _ := policy.PatternFor(p.Request, t.App)
	if p.Request.Verb == payload.VerbSocket && !t.AnyWrite {
		return gate.Refusal{
			Rule:   "WebSocket messages are refused unless the policy passes them, or has a database to undo them in",
			Remedy: remedy.Say("if they change no test data, add to the policy:\n  pass: [%q]", line),
		}
	}
	if t.AnyWrite && !p.Dropped {
		return gate.Refusal{Rule: rule, Remedy: remedy.Say(
			"to allow it, use %v; or, if it changes no test data, add to the policy:\n  pass: [%q]",
			remedy.Writes.With(rows.AnyWrite), line)}
	}
	if p.Request.IsFinal() {
		return gate.Refusal{Rule: rule + ", and no record could undo it", Remedy: remedy.Say(
			"to assert on it without sending it, use %v; "+
				"to have a person approve it, use %v and add to %s:\n  risky: [%q]",
			remedy.Draft, remedy.Approval, t.Source.Where(""), line)}
	}
	name := policy.RecordName(p.Request)
	return gate.Refusal{Rule: rule, Remedy: remedy.Say(
		"to allow it, use %v and add to %s:\n  records:\n    %s:\n      match: %s\n"+
			"or, if it changes no test data:\n  pass: [%q]",
		remedy.Writes.With(name), t.Source.Where(""), name, policy.YAMLText(line), line)}
}

// HighRisk words the refusal of a risky write that nobody has approved. rule is the Finding's.
func HighRisk(rule string) gate.Refusal {
	if rule != policy.LogoutRule {
		rule = fmt.Sprintf("it is high risk (risky: %s)", rule)
	}
	return gate.Refusal{Rule: rule, Remedy: remedy.Say(
		"to assert on it without sending it, use %v; to have a person approve it, use %v",
		remedy.Draft, remedy.Approval)}
}

// CannotUndo words the refusal of a write to this record that could not be put back.
func CannotUndo(req *payload.Request, record, reason string) gate.Refusal {
	const advice = "add watch, and undo where a replay with the old values will not do, to record %s " +
		"(`loaner teach` writes them); or use %v"
	if payload.Deletes(req.Verb, req.URL) {
		return gate.Refusal{
			Rule:   "a delete is high risk unless the test made the object or a rule restores it: " + reason,
			Remedy: remedy.Say(advice+", or %v", record, remedy.Draft, remedy.Approval),
		}
	}
	return gate.Refusal{Rule: "it cannot be undone: " + reason, Remedy: remedy.Say(advice, record, remedy.Draft)}
}

func listWith(items []string, item string) string {
	return policy.YAMLList(append(slices.Clip(items), item))
}
