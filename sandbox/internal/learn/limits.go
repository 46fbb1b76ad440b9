package learn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// patternFor is policy.PatternFor, with the segments as variables that a page or its data show to name an object.
func patternFor(
	req *payload.Request, a *pattern.App, page Source, documents []*Document,
) (line string, vars map[string]string) {
	var names []string
	for _, d := range documents {
		if d.Source == page {
			names = append(names, d.Names(req.URL)...)
		}
		for _, segment := range pattern.Segments(req.URL) {
			isID := bytes.Contains(d.Body, []byte(`"id":"`+segment+`"`))
			if isID && len(segment) >= shortestNamedID && !guess.MayBeID(segment) {
				names = append(names, segment)
			}
		}
	}
	line, vars = policy.PatternFor(req, a, names...)
	return line + formConditions(req) + linkConditions(req, page), vars
}

// A shorter id that has no digit is as likely a word of the path.
const shortestNamedID = 12

// formConditions tells apart the forms that post to one URL with an action such as "submit". It asks for the field with
// the longest name, of those that are sent whatever their value.
func formConditions(req *payload.Request) string {
	if !req.Body.IsForm() || req.Operation != nil || !guess.Generic.Has(req.Which()) {
		return ""
	}
	own := slices.DeleteFunc(slices.Clone(req.Body.Fields), func(f payload.Field) bool {
		row, _ := guess.Row(f.Name)
		mayBeBox := slices.Contains([]string{"on", "1", "yes", "true"}, f.Value) || strings.HasSuffix(f.Name, "[]")
		return !policy.IsPlain(f.Name) || guess.IsPlumbing(f.Name) || guess.IsSecret(f.Name) || row != "" || mayBeBox ||
			guess.IsID(f.Name) || guess.Commands.Has(f.Name) || guess.Submitting.In(f.Name)
	})
	if len(own) == 0 {
		return ""
	}
	longest := slices.MaxFunc(own, func(a, b payload.Field) int { return cmp.Compare(len(a.Name), len(b.Name)) })
	return policy.Condition(longest.Name, "*")
}

// linkConditions tells a link that acts from its own page, where only its token does. Else the record would take the
// page for a write.
func linkConditions(req *payload.Request, page Source) string {
	at, err := req.URL.Parse(page.Path)
	if req.Verb != http.MethodGet || err != nil || page.Path == "" || pattern.Path(at) != pattern.Path(req.URL) {
		return ""
	}
	differs := func(f payload.Field) bool { return at.Query().Get(f.Name) != f.Value }
	i := slices.IndexFunc(req.Query, func(f payload.Field) bool { return payload.IsToken(f.Name) && !at.Query().Has(f.Name) })
	if i < 0 || slices.ContainsFunc(req.Selectors(), differs) {
		return ""
	}
	return policy.Condition(req.Query[i].Name, "*")
}

// limitObjects allows only the object that the query or the body picks: by its own id or, where the write has none,
// by the references that it does not change.
func (d *draft) limitObjects(req *payload.Request, vars map[string]string) {
	ids := IDsOf(req, vars)
	hasOwn := len(ids) > 0 && ids[0].Own || guess.Personal.In(req.URL.Path)
	for _, id := range ids {
		name := strings.TrimPrefix(id.Name, "sent.")
		inPath := slices.ContainsFunc(ids, func(other ID) bool { return other.Field == "" && other.Value == id.Value })
		picks := id.Own || !hasOwn || payload.Group(req.Query).Has(id.Field) && guess.IsReference(name)
		if _, taken := vars[name]; picks && !inPath && !taken && !guess.FieldIn(d.Fields, id.Field) {
			d.Only[name] = []string{id.Value}
		}
	}
}

// ignoreUnserved has a new record ignore the fields that are sent and never served.
func (a *adviser) ignoreUnserved(
	ctx context.Context, m Missed, d *draft, vars map[string]string, preview *Preview, err error,
) (*Preview, error) {
	p, badPattern := pattern.Parse(d.Match[0])
	if badPattern != nil {
		return preview, err
	}
	match := record.Match{Record: &record.Record{Name: "to learn"}, Pattern: p, Vars: vars, Request: m.Request}
	preview, d.Ignore, err = a.unserved(ctx, match, preview, err)
	return preview, err
}

const maxUnserved = 50

// unserved returns the fields that a record must ignore, and the preview once it does. A field that is all the edit
// changes is its data, and so are a secret and a reference.
func (a *adviser) unserved(
	ctx context.Context, match record.Match, preview *Preview, err error,
) (_ *Preview, ignore []string, _ error) {
	first, firstErr, wider := preview, err, *match.Record
	match.Record = &wider
	for len(ignore) < maxUnserved {
		more := unservedIn(match.Request, preview, err)
		if more = slices.DeleteFunc(more, func(name string) bool { return guess.FieldIn(wider.Fields, name) }); len(more) == 0 {
			break
		}
		ignore, wider.Ignore = append(ignore, more...), slices.Concat(wider.Ignore, more)
		preview, err = a.TryWith(ctx, match.Request, []record.Match{match})
	}
	if err != nil || len(preview.Changes) == 0 && len(ignore) > 0 {
		return first, nil, firstErr
	}
	return preview, ignore, nil
}

func unservedIn(req *payload.Request, preview *Preview, err error) (names []string) {
	if unreadable, ok := errors.AsType[*gate.Unreadable](err); ok && unreadable.Unserved != "" {
		names = []string{unreadable.Unserved}
	} else if err == nil && preview.Compared {
		for _, c := range preview.Changes {
			if c.Unserved || req.Body.IsForm() && c.Old == "" && guess.Remarks.In(guess.Leaf(c.Field)) {
				names = append(names, guess.Short(c.Field))
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return guess.IsReference(name) || guess.IsSecret(name) && strings.Join(req.Lookup(name), "") != ""
	})
}

func ignoring(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; nothing serves " + list(names) + ", so make sure that what is under ignore is no data"
}
