package learn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/policy"
)

// adviser works out the lines for one test's requests.
type adviser struct {
	*Suggester
	missed []Missed
	// documents has each source as it was read, or nothing if it could not be.
	documents map[Source][]*Document
}

// draft is a record, or what is to be added to one, that is put together from one or more writes.
type draft struct {
	policy.Draft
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

func (a *adviser) read(ctx context.Context, m Missed, sources []Source) (documents []*Document) {
	for _, s := range sources {
		if _, known := a.documents[s]; !known && ctx.Err() == nil {
			a.documents[s] = ReadAll(ctx, a.Read, []Source{s}, m.Request.Header)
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
	var documents []*Document
	page, _ := a.Trail.Page(req.Page)
	if a.Learning {
		documents = a.read(ctx, m, m.Sources)
	}
	match, vars := patternFor(req, a.Rules.App, page, documents)
	d := &draft{Draft: policy.Draft{Match: []string{match}, Only: map[string][]string{}}}
	for name, value := range vars {
		d.Only[name] = []string{value}
	}
	preview, err := (*Preview)(nil), ctx.Err()
	if err == nil {
		preview, err = m.Try(ctx)
	}
	if a.Learning {
		preview, err = a.ignoreUnserved(ctx, m, d, vars, preview, err)
	}
	if err == nil {
		err = preview.Doubt(req)
	}
	if err == nil {
		if d.limit(preview); !preview.Creates {
			d.limitObjects(req, vars)
		}
		return undoable("it can be undone as it is: " + preview.Plan + ignoring(d.Ignore)), d
	}
	if req.IsFinal() || guess.Running.In(req.Purpose()) {
		match, _ = policy.PatternFor(req, a.Rules.App)
		return Line("risky", match, "it cannot be undone; cover it with a draft, or have a person approve it"), nil
	}
	why, watchErr := a.watch(ctx, m, d, vars)
	if watchErr == nil {
		d.limitObjects(req, vars)
		return undoable(why), d
	} else if !errors.Is(watchErr, errNoObject) || req.Operation != nil {
		err = watchErr
	}
	d.anyField = true
	if !a.Learning && !req.Body.IsForm() {
		const unknown = "whether it can be undone is not known; `loaner learn` finds out"
		return evidence.Suggestion{Key: "records", Why: unknown}, d
	}
	return needsTeaching(err), d
}

func undoable(why string) evidence.Suggestion {
	return evidence.Suggestion{Key: "records", Undoable: true, Why: why}
}

func needsTeaching(err error) evidence.Suggestion {
	return evidence.Suggestion{Key: "records", Why: fmt.Sprintf("it needs a watch, and perhaps an undo: %v", err)}
}

// limit allows the fields that a preview saw change.
func (d *draft) limit(t *Preview) {
	for _, c := range t.Changes {
		name := guess.Short(c.Field)
		if d.anyField = d.anyField || name == ""; !slices.Contains(d.Fields, name) {
			d.Fields = append(d.Fields, name)
		}
	}
	if d.anyField = d.anyField || t.Creates; d.anyField {
		d.Fields = nil
	}
}

func list(names []string) string { return strings.Join(names, ", ") }
