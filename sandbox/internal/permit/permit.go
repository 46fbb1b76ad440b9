// Package permit decides whether one test may send a write: by its account, its records, their limits, its budget
// and a person's approval. It does no I/O.
package permit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/printable"
	"github.com/loaner/loaner/sandbox/remedy"
	"github.com/loaner/loaner/sandbox/rows"
)

// Terms is what one test may change.
type Terms struct {
	App      *pattern.App
	ReadOnly bool
	// Records names the policy's records that the test asked for.
	Records []string
	// AnyWrite says that among Records, rows.AnyWrite stands for every write.
	AnyWrite bool
	// Teaching says that a person puts back what is written, so no record is needed.
	Teaching bool
	// Source knows the policy's lines. It may be nil.
	Source *policy.Source
	Masker *secret.Masker

	// admitted has the operation that each pattern has let through.
	admitted map[*pattern.Pattern]string
}

// History is what the test's earlier writes mean for this one.
type History struct {
	// Owns says that the test made the object.
	Owns bool
	// Renames maps the names that the test gave to objects to those that they had.
	Renames map[string]string
	// Approving says that a person's approval is being sought, or has been given.
	Approving bool
}

// Grant is the leave to take a write's snapshot.
type Grant struct {
	// Records are the test's records that match the write.
	Records []record.Match
	// Risky says that the write also needs a person's approval.
	Risky bool
}

// Permit finds the records that allow each part of a write. The error is a gate.Refusal.
func (t *Terms) Permit(f policy.Finding, h History) (Grant, error) {
	g := Grant{Risky: f.Risky}
	switch message := f.Raw.Kind == gate.Socket; {
	case message && f.Risky:
		return g, gate.Refusal{Rule: HighRisk(f.Rule).Rule + ", and a WebSocket message cannot wait for an approval"}
	case message && !t.AllowsAny():
		return g, t.undeclared(policy.Part{Request: f.Request})
	case message:
		return g, nil
	case t.Teaching:
		return Grant{}, checkDemonstrated(f, h)
	}
	for _, p := range f.Parts {
		matches, err := t.matches(p, h)
		if t.ReadOnly {
			err = t.undeclared(p)
		}
		if err != nil && payload.Deletes(f.Request.Verb, f.Request.URL) && len(p.Matches) == 0 && h.Approving {
			g.Risky, p.Risky = true, true
		}
		// A risky write needs no record, but an approval does not lift the limits of one that it has.
		if err != nil && (!p.Risky || slices.ContainsFunc(p.Matches, t.asked)) {
			return g, err
		}
		g.Records = append(g.Records, matches...)
	}
	t.admit(g.Records)
	var err error
	g.Records, err = oncePerMutation(g.Records)
	return g, err
}

// checkDemonstrated lets a risky write, or any delete, through only if it deletes what the same demonstration made.
func checkDemonstrated(f policy.Finding, h History) error {
	if len(f.Parts) > 1 {
		return gate.Refusal{Rule: "it holds several operations, and teach learns one at a time"}
	}
	switch req := f.Parts[0].Request; {
	case h.Owns && (req.RemovesObject() || req.IsFinal()):
	case f.Risky:
		return HighRisk(f.Rule)
	case req.RemovesObject():
		return gate.Refusal{
			Rule: "it deletes an object that this run of teach was not seen to make, and nothing could bring that back",
			Remedy: remedy.Say("make the object first, and open a page that lists it both before and after; " +
				"then delete that one alone"),
		}
	}
	return nil
}

// AllowsAny reports whether the test has asked for every write.
func (t *Terms) AllowsAny() bool {
	return t.AnyWrite && !t.ReadOnly && slices.Contains(t.Records, rows.AnyWrite)
}

func (t *Terms) asked(m record.Match) bool { return slices.Contains(t.Records, m.Name) }

func (t *Terms) matches(p policy.Part, h History) ([]record.Match, error) {
	var matches []record.Match
	var excluded error
	for _, m := range p.Matches {
		if m.Custom == nil && !t.asked(m) {
			continue
		}
		if err := t.checkOnly(m, h.Renames); err != nil && !h.Owns {
			excluded = err
			continue
		}
		if err := t.checkOperation(m); err != nil {
			excluded = err
			continue
		}
		matches = append(matches, m)
	}
	switch {
	case len(matches) > 0 || h.Owns:
		return matches, nil
	case excluded != nil:
		return nil, excluded
	case t.AllowsAny() && !p.Dropped:
		return nil, nil
	}
	return nil, t.undeclared(p)
}

func (t *Terms) checkOnly(m record.Match, renames map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(m.Only)) {
		allowed, values := m.Only[name], m.Picks(name)
		where := t.Source.Where("records." + m.Name + ".only." + name)
		if len(values) == 0 && !m.AddsTo(name) {
			return gate.Refusal{
				Rule: fmt.Sprintf("record %q is limited by %s (%s), which the request does not have",
					m.Name, name, where),
				Remedy: remedy.Say("name a path variable or a field under only"),
			}
		}
		for _, value := range values {
			old, renamed := renames[value]
			if slices.Contains(allowed, value) || renamed && slices.Contains(allowed, old) {
				continue
			}
			value = t.Masker.Field(name, value)
			return gate.Refusal{
				Rule: fmt.Sprintf("record %q allows only %s %s, not %s",
					m.Name, name, strings.Join(allowed, ", "), printable.Line(value)),
				Remedy: remedy.Say("to allow it, change %s to:\n  only: {%s: %s}",
					where, name, listWith(allowed, value)),
			}
		}
	}
	return nil
}

// oncePerMutation keeps one match for each record and GraphQL operation, however many root fields that has.
func oncePerMutation(matches []record.Match) ([]record.Match, error) {
	replays := func(c record.Match) bool { return c.Undo == nil && c.Custom == nil }
	var out []record.Match
	for _, c := range matches {
		sameOperation := func(other record.Match) bool {
			return c.Request.Speaks(payload.GraphQL) && other.Request.Operation.Index == c.Request.Operation.Index
		}
		if slices.ContainsFunc(out, func(other record.Match) bool {
			return sameOperation(other) && other.Record == c.Record
		}) {
			if !c.Pattern.Fixes(pattern.OperationField) {
				return nil, gate.Refusal{
					Rule: "one operation runs a mutation of record " + c.Name +
						" twice, and its watch can follow only one",
					Remedy: remedy.Say("match it by operationName, and watch all that it changes"),
				}
			}
			continue
		}
		if slices.ContainsFunc(out, func(other record.Match) bool {
			return sameOperation(other) && (replays(c) || replays(other)) && other.Request != c.Request
		}) {
			return nil, gate.Refusal{
				Rule:   "replaying the operation for one record would repeat the other's mutation",
				Remedy: remedy.Say("match it with one record by operationName, or give each record an undo"),
			}
		}
		out = append(out, c)
	}
	return out, nil
}
