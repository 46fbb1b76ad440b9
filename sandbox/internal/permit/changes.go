package permit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/printable"
	"github.com/loaner/loaner/sandbox/remedy"
)

// Effect is what a snapshot shows that a write would do.
type Effect struct {
	// Changes has the fields that differ from the server's, and those that are sent and cannot be read.
	Changes []payload.Change
	// Compared says that the write was compared with a form or a document.
	Compared bool
	// Lacks reports whether the record is a form that has no such field.
	Lacks func(listed string) bool
}

// CheckChanges holds what really changes against fields and values. Each change must suit one of the matches.
func (t *Terms) CheckChanges(matches []record.Match, e Effect) error {
	for _, changed := range e.Changes {
		var broken error
		for _, c := range matches {
			if broken = cmp.Or(t.checkField(c, e, changed), t.checkValues(c, changed)); broken == nil {
				break
			}
		}
		if broken != nil {
			return broken
		}
	}
	for _, c := range matches {
		if c.Request.Body.Encoding == payload.Opaque && len(c.Fields)+len(c.Values) > 0 {
			return gate.Refusal{
				Rule: fmt.Sprintf("record %q limits fields or values, and the browser does not show this body",
					c.Name),
				Remedy: remedy.Say("use a record without fields and values for uploads"),
			}
		}
	}
	return nil
}

// AllowsField reports whether a record's fields allow a change. compared is the Effect's.
func AllowsField(c record.Match, compared bool, changed payload.Change) bool {
	// Where nothing was read to compare with, what picks the object or the action is not a change.
	selects := !compared &&
		(c.Pattern.Fixes(changed.Field) || picksObject(changed.Field) || guess.FieldIn(selectors(c.Record), changed.Field))
	return c.Fields == nil || selects || changed.In(c.Fields...) || changed.In(slices.Collect(maps.Keys(c.Values))...)
}

func (t *Terms) checkField(c record.Match, e Effect, changed payload.Change) error {
	if AllowsField(c, e.Compared, changed) {
		return nil
	}
	name := printable.Line(changed.Field)
	if i := slices.IndexFunc(c.Fields, e.Lacks); i >= 0 {
		reason := fmt.Sprintf("it has no field %s, and the request changes %s", c.Fields[i], name)
		return &gate.Unreadable{Shape: true, Reason: reason}
	}
	return gate.Refusal{
		Rule: fmt.Sprintf("it changes %s, which is not among the fields of record %q", name, c.Name),
		Remedy: remedy.Say("to allow it, change %s to:\n  fields: %s",
			t.Source.Where("records."+c.Name+".fields"), listWith(c.Fields, guess.Short(changed.Field))),
	}
}

// picksObject reports whether a field is the object's own id. That of an object inside it, as in "owner.id", is data.
func picksObject(name string) bool {
	return guess.IsID(name) && !strings.Contains(guess.Short(name), ".")
}

func (t *Terms) checkValues(c record.Match, changed payload.Change) error {
	for name, allowed := range c.Values {
		for _, value := range changed.ValuesOf(name) {
			if slices.ContainsFunc(allowed, func(a string) bool { return sameChoice(a, value) }) {
				continue
			}
			if value = t.Masker.Field(changed.Field, value); t.Masker.IsName(changed.Field) {
				allowed = nil
			}
			return gate.Refusal{
				Rule: fmt.Sprintf("it sets %s to %q, which is not among the values of record %q",
					printable.Line(changed.Field), value, c.Name),
				Remedy: remedy.Say("to allow it, change %s to:\n  values: {%s: %s}",
					t.Source.Where("records."+c.Name+".values."+name), name, listWith(allowed, value)),
			}
		}
	}
	return nil
}

// spellings has the ways in which forms send a truth value.
var spellings = map[string][]string{"true": {"true", "on", "yes", "1"}, "false": {"false", "off", "no", "0", ""}}

func sameChoice(allowed, value string) bool {
	return guess.SameText(allowed, value) || guess.SameNumber(allowed, value) ||
		slices.Contains(spellings[allowed], strings.ToLower(value))
}
