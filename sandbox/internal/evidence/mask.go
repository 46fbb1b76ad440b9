package evidence

import (
	"strings"

	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/secret"
	"github.com/loaner/loaner/sandbox/printable"
)

// Evidence shows this much of a write. Leftovers are never cut.
const (
	maxShownChanges = 500
	maxShownValue   = 4000
)

// Changes returns what may be shown of a write's changes. sent has the write's fields, where they are known.
func Changes(m *secret.Masker, changes []payload.Change, sent ...payload.Field) []Change {
	m.Learn(func(yield func(name, value string) bool) {
		for _, f := range sent {
			if !yield(f.Name, f.Value) {
				return
			}
		}
		for _, c := range changes {
			if !yield(c.Field, c.New) {
				return
			}
		}
	})
	var shown []Change
	for _, c := range changes[:min(len(changes), maxShownChanges)] {
		shown = append(shown, Change{
			Field: printable.Line(c.Field), Old: show(m, c.Field, c.Old), New: show(m, c.Field, c.New),
		})
	}
	return shown
}

func show(m *secret.Masker, name, value string) string {
	if value = m.Field(name, value); len(value) > maxShownValue {
		return strings.ToValidUTF8(value[:maxShownValue], "") + "…"
	}
	return value
}

// Masked returns what may be shown of leftovers.
func Masked(m *secret.Masker, leftovers []Leftover) (shown []Leftover) {
	for _, l := range leftovers {
		l.Field, l.Old, l.Now = printable.Line(l.Field), m.Field(l.Field, l.Old), m.Field(l.Field, l.Now)
		l.Object, l.Reason = printable.Text(m.Text(l.Object)), printable.Text(m.Text(l.Reason))
		shown = append(shown, l)
	}
	return shown
}

// Scrub masks the secrets that are known by now, and escapes the control characters in all but the data's values.
func Scrub(e *Evidence, m *secret.Masker) {
	texts := func(texts ...*string) {
		for _, text := range texts {
			*text = printable.Text(m.Text(*text))
		}
	}
	changes := func(changes []Change) {
		for i, c := range changes {
			changes[i].Old, changes[i].New = m.Text(c.Old), m.Text(c.New)
		}
	}
	lists := [][]string{e.Reads, e.Notes, e.Notices, e.Incidents, e.Recovery.ReadBack, e.Recovery.Unverified}
	for _, lines := range lists {
		for i := range lines {
			texts(&lines[i])
		}
	}
	for i := range e.Writes {
		texts(&e.Writes[i].URL)
		changes(e.Writes[i].Changes)
		for k := range e.Writes[i].Undos {
			u := &e.Writes[i].Undos[k]
			texts(&u.URL, &u.Location, &u.Answer)
			changes(u.Fields)
			u.Answer = show(m, "", u.Answer)
		}
	}
	for i := range e.Approvals {
		p := &e.Approvals[i].Proposal
		texts(&p.Page, &p.Object, &p.Control, &p.Effect, &p.Undo)
		changes(p.Changes)
	}
	for i := range e.Refusals {
		r := &e.Refusals[i]
		texts(&r.Request, &r.Page, &r.Rule, &r.Remedy)
	}
	for i := range e.Stops {
		texts(&e.Stops[i].Detail)
	}
	e.Recovery.Leftovers = Masked(m, e.Recovery.Leftovers)
	for i := range e.Recovery.Excuses {
		x := &e.Recovery.Excuses[i]
		x.Field, x.Old, x.Now = printable.Line(x.Field), show(m, x.Field, x.Old), show(m, x.Field, x.Now)
		texts(&x.Object)
	}
	for i := range e.Suggestions {
		s := &e.Suggestions[i]
		if texts(&s.Name, &s.YAML, &s.Why); s.Undoable && strings.Contains(s.YAML, secret.Masked) {
			s.Undoable, s.Why = false, "its rule would hold a secret value, which no policy may; "+
				"write the record by hand, with a watch that reads the value:\n"+strings.TrimSpace(s.YAML)
		}
	}
}
