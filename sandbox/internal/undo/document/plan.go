package document

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/judge"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// The ways to write an undo. Servers differ in whether a key that is left out is kept, removed or an error.
const (
	asSent   = "as sent"   // the keys that the test's request had
	counted  = "counted"   // as asSent, with the versions raised rather than put back
	withNull = "with null" // as asSent, with null for the keys that are to go
	whole    = "whole"     // every key that was read
)

// Plan sends the document as it was just read, with the old values.
func (u *Undoer) Plan(ctx context.Context, j *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	way := u.nextWay(j.Write, a)
	// Once a server has turned an old version down, no later undo sends one.
	raises := way == counted || slices.ContainsFunc(a.Earlier, func(s undo.Sent) bool { return s.Way == counted })
	var raised []string
	if raises {
		raised = u.Counted
	}
	back := slices.DeleteFunc(slices.Clone(a.Back), func(d jsondoc.Change) bool {
		return len(d.Path) > 0 && (strings.HasPrefix(d.Path[0].Key, beside) || slices.Contains(raised, d.Path.String()))
	})
	if way == "" || len(back) == 0 && len(a.Back) > 0 {
		return nil, nil
	}
	q := j.Write.AsHeld(a.Now.Answer.URL, u.body(j, a.Now.State, back, way, raised))
	// What the resource itself has needs no fresh token in its place, whatever it is called.
	for _, state := range []any{j.Step.Before, a.Now.State} {
		resource, _ := state.(jsondoc.Object)
		q.Given = append(q.Given, jsondoc.Keys(resource)...)
	}
	u.apply(q.Header, a)
	plan, err := j.Sending(ctx, q, back)
	if err == nil {
		plan.Way = way
	}
	return plan, err
}

// nextWay tries another way only where the last answer says that it might help.
func (u *Undoer) nextWay(w *undo.Write, a undo.Attempt) string {
	if len(a.Earlier) == 0 {
		return asSent
	}
	tried := map[string]int{}
	for _, sent := range a.Earlier {
		tried[sent.Way]++
	}
	last := a.Earlier[len(a.Earlier)-1]
	stale := last.Status == http.StatusConflict || last.Status == http.StatusPreconditionFailed
	invalid := last.Status == http.StatusBadRequest || last.Status == http.StatusUnprocessableEntity ||
		last.Status == http.StatusPreconditionRequired
	removesKey := slices.ContainsFunc(a.Back, func(d jsondoc.Change) bool { return isNewKey(d) && !u.merges(w, d) })
	leftOut := slices.ContainsFunc(u.Incidental, func(c jsondoc.Change) bool {
		return len(c.Path) == 1 && c.Kind == jsondoc.Removed
	})
	switch {
	case u.precondition.Failed(a.Earlier):
		return last.Way
	case (stale || invalid) && len(u.Counted) > 0 && tried[counted] == 0:
		return counted
	case stale && tried[last.Way] < 3:
		return last.Way // someone wrote between the read and the undo
	case (invalid || last.Status/100 == 2) && removesKey && !u.isPatch() && tried[withNull] == 0:
		return withNull
	case invalid && leftOut && tried[whole] == 0:
		return whole
	}
	return ""
}

func isNewKey(d jsondoc.Change) bool { return d.Kind == jsondoc.Added && !d.Element() }

// merges reports whether a key that the undo leaves out stays as it is.
func (u *Undoer) merges(w *undo.Write, d jsondoc.Change) bool {
	return len(d.Path) == 1 && w.Verb == http.MethodPatch && !u.isPatch() ||
		strings.Contains(u.Body.Type, "merge-patch")
}

// body builds an undo from a fresh read, which keeps other people's edits and the lock version.
func (u *Undoer) body(j *undo.Job, now any, back []jsondoc.Change, way string, raised []string) payload.Body {
	w := j.Write
	fresh, isObject := now.(jsondoc.Object)
	if isObject {
		fresh = resourceIn(fresh)
		now = fresh
	}
	want := jsondoc.Doc{Root: jsondoc.Clone(now)}
	// An element comes back beside its neighbour, which an old order would move.
	slices.SortStableFunc(back, func(a, b jsondoc.Change) int { return cmp.Compare(rank(a), rank(b)) })
	for _, d := range back {
		if isNewKey(d) && (way == withNull || u.merges(w, d)) {
			want.Set(d.Path, nil, "")
		} else {
			want.Revert(d)
		}
	}
	body := u.Body
	fields, isObject := want.Root.(jsondoc.Object)
	switch {
	case !isObject:
		body.Doc = want.Root
		return body
	case u.isPatch():
		body.Doc = jsondoc.MakePatch(fresh, fields)
		return body
	case way != whole || w.Verb == http.MethodPatch:
		fields = u.trim(j, fields, back)
	}
	for _, key := range raised {
		fields[key] = increment(fresh[key])
	}
	if body.IsForm() {
		body.Fields = u.formFields(fields)
		return body
	}
	if u.Wrapper != "" {
		fields = jsondoc.Object{u.Wrapper: fields}
	}
	envelope, _ := jsondoc.Clone(body.Doc).(jsondoc.Object)
	if u.Wrapper == "" {
		// What the resource has by now is data, though it was taken for a token when the resource lacked it.
		maps.DeleteFunc(envelope, func(key string, _ any) bool { return fresh[key] != nil })
	}
	maps.Copy(fields, envelope)
	body.Doc = fields
	return body
}

func rank(d jsondoc.Change) int {
	if d.Kind == jsondoc.Reordered {
		return 0
	}
	return 1
}

func (u *Undoer) formFields(doc jsondoc.Object) []payload.Field {
	fields := slices.Clone(u.Body.Fields)
	for _, key := range jsondoc.Keys(doc) {
		for _, value := range undo.Texts(doc[key]) {
			fields = append(fields, payload.Field{Name: key, Value: value})
		}
	}
	return payload.InOrder(fields, u.Body.Order)
}

// trim drops the keys that the test's request left out to no effect: they may
// be read-only. One that has changed since stays, or a PUT could wipe it.
func (u *Undoer) trim(j *undo.Job, fields jsondoc.Object, back []jsondoc.Change) jsondoc.Object {
	keep := map[string]bool{}
	for _, key := range u.Keys {
		keep[key] = true
	}
	for _, d := range back {
		keep[d.Path[0].Key] = true
	}
	before, _ := j.Step.Before.(jsondoc.Object)
	patches := j.Write.Verb == http.MethodPatch
	wiped := func(key string) bool {
		return j.Step.Shown != nil && slices.ContainsFunc(j.Step.Shown.Changes, func(c jsondoc.Change) bool {
			return c.Path.String() == key && jsondoc.Empty(c.New)
		})
	}
	maps.DeleteFunc(fields, func(key string, value any) bool {
		changed := !jsondoc.Equal(before[key], value) && !jsondoc.Empty(value)
		// The write left such a value out too, and it is still there.
		stamped := guess.IsBookkeeping(key) && !jsondoc.Empty(before[key]) && judge.MovesOn(before[key], value) &&
			!wiped(key)
		return !keep[key] && (patches || !changed || stamped)
	})
	if patches {
		trimAttributes(fields, u.Incidental, back)
	}
	return fields
}

// trimAttributes leaves out of a JSON:API patch the attributes that the test's request left out.
func trimAttributes(fields jsondoc.Object, omitted, back []jsondoc.Change) {
	doc, needed := jsondoc.Doc{Root: fields}, jsondoc.PlacesOf(back...)
	for _, c := range omitted {
		inAttributes := len(c.Path) > 1 && guess.Envelopes.Has(c.Path[0].Key)
		if c.Kind == jsondoc.Removed && inAttributes && !needed.Touches(c) && !jsondoc.Empty(c.Old) {
			doc.Delete(c.Path)
		}
	}
}
