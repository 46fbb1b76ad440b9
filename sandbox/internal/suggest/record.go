package suggest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/locate"
	"github.com/loaner/loaner/sandbox/internal/policytext"
)

// adviser works out the lines for one test's requests.
type adviser struct {
	*Box
	missed []Missed
	// documents has each source as it was read, or nothing if it could not be.
	documents map[locate.Source][]*locate.Document
}

// draft is a record, or what is to be added to one, that is put together from one or more writes.
type draft struct {
	policytext.Record
	anyField bool
}

func (d *draft) add(other *draft) {
	union := func(a, b []string) []string {
		return append(a, slices.DeleteFunc(slices.Clone(b), func(v string) bool { return slices.Contains(a, v) })...)
	}
	for name, values := range other.Only {
		d.Only[name] = union(d.Only[name], values)
	}
	if d.Watch == nil {
		d.Watch = other.Watch
	}
	maps.Copy(d.Watch, other.Watch)
	d.Fields, d.Ignore = union(d.Fields, other.Fields), union(d.Ignore, other.Ignore)
	if d.anyField = d.anyField || other.anyField; d.anyField {
		d.Fields = nil
	}
}

func (a *adviser) read(ctx context.Context, m Missed, sources []locate.Source) (documents []*locate.Document) {
	for _, s := range sources {
		if _, known := a.documents[s]; !known && ctx.Err() == nil {
			a.documents[s] = locate.ReadAll(ctx, a.Read, []locate.Source{s}, m.Request.Header)
		}
		documents = append(documents, a.documents[s]...)
	}
	return documents
}

// consider returns the line for a request. That for a record has no YAML yet, but a draft.
func (a *adviser) consider(ctx context.Context, m Missed) (evidence.Suggestion, *draft) {
	if len(m.Matches) > 0 {
		return a.widen(ctx, m)
	}
	req := m.Request
	if s, ok := a.withoutRecord(m); ok {
		return s, nil
	}
	var names []string
	if page, ok := a.Trail.Page(req.Page); ok && a.Learning {
		for _, d := range a.read(ctx, m, []locate.Source{page}) {
			names = d.Names(req.URL)
		}
	}
	match, vars := policytext.Pattern(req, a.Rules.App, names...)
	d := &draft{Record: policytext.Record{Match: []string{match}, Only: map[string][]string{}}}
	for name, value := range vars {
		d.Only[name] = []string{value}
	}
	trial, err := (*Trial)(nil), ctx.Err()
	if err == nil {
		trial, err = m.Try(ctx)
	}
	if err == nil {
		err = trial.Doubt(req)
	}
	if err == nil {
		d.limit(trial)
		return undoable("it can be undone as it is: " + trial.Plan), d
	}
	if req.IsFinal() || field.HasWord(req.Purpose(), finalWords) {
		match, _ = policytext.Pattern(req, a.Rules.App)
		return Line("risky", match, "it cannot be undone; cover it with a draft, or have a person approve it"), nil
	}
	why, watchErr := a.watch(ctx, m, d, vars)
	if watchErr == nil {
		return undoable(why), d
	} else if !errors.Is(watchErr, errNoObject) || req.Operation != nil {
		err = watchErr
	}
	d.anyField = true
	if !a.Learning && !req.Body.IsForm() {
		const unknown = "whether it can be undone is not known; `loaner learn` finds out"
		return evidence.Suggestion{Key: "records", Why: unknown}, d
	}
	return needsLesson(err), d
}

func undoable(why string) evidence.Suggestion {
	return evidence.Suggestion{Key: "records", Undoable: true, Why: why}
}

func needsLesson(err error) evidence.Suggestion {
	return evidence.Suggestion{Key: "records", Why: fmt.Sprintf("it needs a watch, and perhaps an undo: %v", err)}
}

// limit allows the fields that a trial saw change.
func (d *draft) limit(t *Trial) {
	for _, c := range t.Changes {
		name := field.Short(c.Field)
		if d.anyField = d.anyField || name == ""; !slices.Contains(d.Fields, name) {
			d.Fields = append(d.Fields, name)
		}
	}
	if d.anyField = d.anyField || t.Creates; d.anyField {
		d.Fields = nil
	}
}

func list(names []string) string { return strings.Join(names, ", ") }
