package permit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/printable"
	"github.com/loaner/loaner/sandbox/remedy"
)

// checkOperation keeps a rule that was written for one operation from letting another at the same URL through.
func (t *Terms) checkOperation(m record.Match) error {
	req, which := m.Request, m.Request.Which()
	if which == "" || m.Custom != nil || len(m.Watch) == 0 && m.Undo == nil {
		return nil
	}
	why := ""
	action, sends := req.Speaks(payload.ServerAction), m.Undo != nil && m.Undo.Verb != ""
	switch first, seen := t.admitted[m.Pattern]; {
	case seen && first != which && (action || sends && !namesOperation(m)):
		why = "it has let another through already"
	case namesOperation(m):
	case guess.Deleting.In(req.Purpose()):
		why = "this one deletes"
	case action:
		why = misfit(m)
	}
	if why == "" {
		return nil
	}
	line, _ := policy.PatternFor(req, t.App)
	return gate.Refusal{
		Rule: fmt.Sprintf("record %q admits one of the operations at this URL, and %s", m.Name, printable.Line(why)),
		Remedy: remedy.Say("if its rule is meant for this one, change %s to:\n  match: %s",
			t.Source.Where("records."+m.Name+".match"), policy.YAMLText(line)),
	}
}

func (t *Terms) admit(matches []record.Match) {
	for _, c := range matches {
		if t.admitted == nil {
			t.admitted = map[*pattern.Pattern]string{}
		}
		t.admitted[c.Pattern] = c.Request.Which()
	}
}

// namesOperation reports whether a pattern says which operation it is about.
func namesOperation(m record.Match) bool {
	p, req := m.Pattern, m.Request
	switch {
	case req.Speaks(payload.ServerAction):
		return p.Fixes(pattern.TakesField) || p.Fixes(pattern.ControlField) || p.FixesHeader("Next-Action")
	case req.Speaks(payload.Livewire):
		return p.Fixes(pattern.CallField) || p.Fixes(req.Operation.NamedAt)
	case req.Speaks(payload.TRPC):
		return strings.Contains(p.String(), req.Which())
	}
	isFixed := func(f payload.Field) bool { return p.Fixes(f.Name) }
	return p.NamesOperation() || slices.ContainsFunc(req.Selectors(), isFixed)
}

// misfit says how a server action's arguments differ from what the record's rule speaks of, or returns "".
func misfit(m record.Match) string {
	req := m.Request
	spoken := slices.Concat(selectors(m.Record), m.Fields, slices.Collect(maps.Keys(m.Watch)))
	for _, name := range m.Undo.Names() {
		spoken = append(spoken, strings.TrimPrefix(name, "sent."))
	}
	var known []string
	for _, name := range spoken {
		known = append(known, req.Resolve(name)...)
	}
	hasData := false
	for _, f := range req.Arguments() {
		picks := guess.IsID(guess.Short(f.Name)) || guess.LooksLikeID(f.Name) && guess.LooksLikeID(f.Value)
		hasData = hasData || !picks
		ofPage := slices.Contains(pattern.Segments(req.URL), f.Value)
		if picks && f.Value != "" && !ofPage && !slices.Contains(known, f.Name) && !m.Pattern.Fixes(f.Name) {
			return fmt.Sprintf("its rule does not follow the object in this one's argument %s", guess.Short(f.Name))
		}
	}
	if !hasData {
		return "this one sends no values, as a delete does"
	}
	if m.Undo == nil {
		return ""
	}
	restores, sent := false, false
	for name, value := range m.Undo.Set {
		if strings.HasPrefix(jsondoc.Text(value), "{old") {
			restores, sent = true, sent || len(req.Resolve(name)) > 0
		}
	}
	if restores && !sent {
		return "this one sends none of the fields that its undo puts back"
	}
	return ""
}
