package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// claim is a record of the test's that matches (part of) a request.
type claim struct {
	match
	req *payload.Request
}

// claims returns the records under which the test may send p. own says that
// the test made the object, and renames maps new names to the old.
func (g *Guard) claims(p part, own bool, renames map[string]string) ([]claim, error) {
	var claims []claim
	var excluded error
	for _, m := range p.matches {
		if m.custom == nil && !slices.Contains(g.scope.Records, m.name) {
			continue
		}
		if err := g.checkOnly(m, p.req, renames); err != nil && !own {
			excluded = err
			continue
		}
		claims = append(claims, claim{m, p.req})
	}
	switch {
	case len(claims) > 0 || own:
		return claims, nil
	case excluded != nil:
		return nil, excluded
	}
	return nil, g.undeclared(p)
}

func (g *Guard) undeclared(p part) refusal {
	rule := "no record of the policy matches it"
	if g.scope.Level == ReadOnly {
		rule = "the test is read-only"
	}
	if len(p.matches) > 0 {
		name := p.matches[0].name
		if g.scope.Level != ReadOnly {
			rule = fmt.Sprintf("it belongs to record %q, which the test did not ask for", name)
		}
		return refusal{rule, fmt.Sprintf("to allow it, use harness.Writes(%q)", name)}
	}
	line, _ := generalise(p.req, g.sandbox.app)
	if p.req.Verb == verbSocket {
		return refusal{"WebSocket messages are refused unless the policy passes them", fmt.Sprintf("if they change no test data, add to the policy:\n  pass: [%q]", line)}
	}
	name := recordName(p.req)
	return refusal{rule, fmt.Sprintf("to allow it, use harness.Writes(%q) and add to %s:\n  records:\n    %s:\n      match: %s\nor, if it changes no test data:\n  pass: [%[4]q]",
		name, g.where(""), name, line)}
}

func (g *Guard) where(path string) string { return g.sandbox.policy.source.Where(path) }

func (g *Guard) checkOnly(m match, req *payload.Request, renames map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(m.Only)) {
		values := req.Lookup(name)
		if value, ok := m.vars[name]; ok {
			values = []string{value}
		}
		where := g.where("records." + m.name + ".only." + name)
		if len(values) == 0 {
			return refusal{fmt.Sprintf("record %q is limited by %s (%s), which the request does not have", m.name, name, where), "name a path variable or a field under only"}
		}
		for _, value := range values {
			if old, renamed := renames[value]; !slices.Contains(m.Only[name], value) && (!renamed || !slices.Contains(m.Only[name], old)) {
				value = g.secrets.value(name, value)
				return refusal{
					fmt.Sprintf("record %q allows only %s %s, not %s", m.name, name, strings.Join(m.Only[name], ", "), value),
					fmt.Sprintf("to allow it, change %s to:\n  only: {%s: %s}", where, name, yamlList(append(slices.Clip(m.Only[name]), value))),
				}
			}
		}
	}
	return nil
}

// checkChanges holds what really changes against fields and values. Each change must suit one of the records.
func (g *Guard) checkChanges(claims []claim, w *undo.Write) error {
	for _, change := range slices.Concat(w.Changes(), w.Unread) {
		var broken error
		for _, c := range claims {
			if broken = g.checkChange(c, w, change); broken == nil {
				break
			}
		}
		if broken != nil {
			return broken
		}
	}
	for _, c := range claims {
		if c.req.Body.Encoding == payload.Opaque && len(c.Fields)+len(c.Values) > 0 {
			return refusal{fmt.Sprintf("record %q limits fields or values, and the browser does not show this body", c.name), "use a record without fields and values for uploads"}
		}
	}
	return nil
}

func (g *Guard) checkChange(c claim, w *undo.Write, change undo.Change) error {
	// Where nothing was read to compare with, what picks the object or the action is not a change.
	selects := w.Form == nil && w.Doc == nil && (c.pattern.Fixes(change.Field) || field.IsID(change.Field) || field.IsLock(change.Field) ||
		field.In(slices.Collect(maps.Keys(c.Only)), change.Field))
	if c.Fields != nil && !selects && !change.In(c.Fields...) && !change.In(slices.Collect(maps.Keys(c.Values))...) {
		if i := slices.IndexFunc(c.Fields, w.Lacks); i >= 0 {
			return &undo.Unreadable{Shape: true, Reason: fmt.Sprintf("it has no field %s, and the request changes %s", c.Fields[i], change.Field)}
		}
		return refusal{
			fmt.Sprintf("it changes %s, which is not among the fields of record %q", change.Field, c.name),
			fmt.Sprintf("to allow it, change %s to:\n  fields: %s", g.where("records."+c.name+".fields"), yamlList(append(slices.Clip(c.Fields), field.Short(change.Field)))),
		}
	}
	for name, allowed := range c.Values {
		for _, value := range change.ValuesOf(name) {
			if !slices.ContainsFunc(allowed, func(a string) bool { return sameChoice(a, value) }) {
				value = g.secrets.value(change.Field, value)
				if g.secrets.isSecret(change.Field) {
					allowed = nil
				}
				return refusal{
					fmt.Sprintf("it sets %s to %q, which is not among the values of record %q", change.Field, value, c.name),
					fmt.Sprintf("to allow it, change %s to:\n  values: {%s: %s}", g.where("records."+c.name+".values."+name), name, yamlList(append(slices.Clip(allowed), value))),
				}
			}
		}
	}
	return nil
}

func sameChoice(allowed, value string) bool {
	return field.SameText(allowed, value) || field.SameNumber(allowed, value) ||
		(allowed == "true" || allowed == "false") && field.Stored(allowed, value)
}

func undoRecords(claims []claim) []undo.Record {
	records := make([]undo.Record, len(claims))
	for i, c := range claims {
		records[i] = undo.Record{
			Name: c.name, Request: c.req, Vars: c.vars, Ignore: c.Ignore, Watch: c.watch, Undo: c.rule, CSRF: c.csrf, Custom: c.custom,
			Fields: slices.AppendSeq(slices.Clone(c.Fields), maps.Keys(c.Values)),
		}
	}
	return records
}

// oncePerMutation keeps one claim for each record and GraphQL operation, however many root fields that has.
func oncePerMutation(claims []claim) ([]claim, error) {
	var out []claim
	for _, c := range claims {
		sameOperation := func(other claim) bool {
			return c.req.Operation != nil && other.req.Operation.Index == c.req.Operation.Index
		}
		replays := func(c claim) bool { return c.rule == nil && c.custom == nil }
		if slices.ContainsFunc(out, func(other claim) bool { return sameOperation(other) && other.record == c.record }) {
			if !c.pattern.Fixes("operationName") {
				return nil, refusal{"one operation runs a mutation of record " + c.name + " twice, and its watch can follow only one", "match it by operationName, and watch all that it changes"}
			}
			continue
		}
		if slices.ContainsFunc(out, func(other claim) bool {
			return sameOperation(other) && (replays(c) || replays(other)) && other.req != c.req
		}) {
			return nil, refusal{"replaying the operation for one record would repeat the other's mutation", "match it with one record by operationName, or give each record an undo"}
		}
		out = append(out, c)
	}
	return out, nil
}

// cannotUndo words the refusal of a declared write that could not be put back.
func cannotUndo(req *payload.Request, claims []claim, reason string) refusal {
	remedy := "add watch, and undo where a replay with the old values will not do, to record " + claims[0].name + " (see docs/rollback.md); or use harness.Draft()"
	if undo.Deletes(req.Verb, req.URL) {
		return refusal{"a delete is high risk unless the test made the object or a rule restores it: " + reason, remedy + ", or harness.HighRisk() with Approve"}
	}
	return refusal{"it cannot be undone: " + reason, remedy}
}
