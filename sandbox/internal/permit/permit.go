// Package permit decides whether one test may send a write: by its records, their limits, and its budget.
// It does no I/O.
package permit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/app"
	"github.com/loaner/loaner/sandbox/internal/classify"
	"github.com/loaner/loaner/sandbox/internal/config"
	"github.com/loaner/loaner/sandbox/internal/gate"
	"github.com/loaner/loaner/sandbox/internal/object"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/printable"
	"github.com/loaner/loaner/sandbox/remedy"
	"github.com/loaner/loaner/sandbox/rows"
)

// Terms is what one test may change.
type Terms struct {
	App      *app.App
	ReadOnly bool
	// Records names the policy's records that the test asked for.
	Records []string
	// AnyWrite says that among Records, rows.AnyWrite stands for every write.
	AnyWrite bool
	// Source knows the policy's lines. It may be nil.
	Source *config.Source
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
	// Claims are the test's records that match the write.
	Claims []record.Match
	// Risky says that the write also needs a person's approval.
	Risky bool
}

// Claim finds the records that allow each part of a write. The error is a gate.Refusal.
func (t *Terms) Claim(f classify.Finding, h History) (Grant, error) {
	g := Grant{Risky: f.Risky}
	if f.Raw.Kind == gate.Socket {
		return g, t.undeclared(classify.Part{Request: f.Request})
	}
	for _, p := range f.Parts {
		claims, err := t.claims(p, h)
		if t.ReadOnly {
			err = t.undeclared(p)
		}
		if err != nil && object.Deletes(f.Request.Verb, f.Request.URL) && len(p.Matches) == 0 && h.Approving {
			g.Risky, p.Risky = true, true
		}
		// A risky write needs no record, but an approval does not lift the limits of one that it has.
		if err != nil && (!p.Risky || slices.ContainsFunc(p.Matches, t.asked)) {
			return g, err
		}
		g.Claims = append(g.Claims, claims...)
	}
	t.admit(g.Claims)
	var err error
	g.Claims, err = oncePerMutation(g.Claims)
	return g, err
}

// AllowsAny reports whether the test has asked for every write.
func (t *Terms) AllowsAny() bool {
	return t.AnyWrite && !t.ReadOnly && slices.Contains(t.Records, rows.AnyWrite)
}

func (t *Terms) asked(m record.Match) bool { return slices.Contains(t.Records, m.Name) }

func (t *Terms) claims(p classify.Part, h History) ([]record.Match, error) {
	var claims []record.Match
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
		claims = append(claims, m)
	}
	switch {
	case len(claims) > 0 || h.Owns:
		return claims, nil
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
		if len(values) == 0 {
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

// oncePerMutation keeps one claim for each record and GraphQL operation, however many root fields that has.
func oncePerMutation(claims []record.Match) ([]record.Match, error) {
	replays := func(c record.Match) bool { return c.Undo == nil && c.Custom == nil }
	var out []record.Match
	for _, c := range claims {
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
