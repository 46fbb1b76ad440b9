package learn

import (
	"context"
	"maps"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/permit"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// widen returns what a record that matches a write lacks in order to allow it. That is nothing, if one allows it.
func (a *adviser) widen(ctx context.Context, m Missed) (s evidence.Suggestion, d *draft) {
	matches := slices.DeleteFunc(slices.Clone(m.Matches), func(c record.Match) bool {
		return !slices.Contains(a.Asked, c.Name)
	})
	if len(matches) == 0 {
		matches = m.Matches
	}
	var failed error
	for _, match := range matches {
		if match.Custom != nil || ctx.Err() != nil {
			return evidence.Suggestion{}, nil
		}
		wider, err := a.lacking(ctx, m, match)
		switch {
		case err != nil:
			failed = err
		case len(wider.Only)+len(wider.Fields)+len(wider.Watch)+len(wider.Ignore) == 0:
			return evidence.Suggestion{}, nil
		case d == nil:
			s, d = undoable("the record exists, and does not allow this edit yet"+ignoring(wider.Ignore)), wider
			s.Name = match.Name
		}
	}
	if d != nil || !a.Learning {
		return s, d
	}
	line, _ := policy.PatternFor(m.Request, a.Rules.App)
	return needsTeaching(failed), &draft{Draft: policy.Draft{Match: []string{line}}}
}

func (a *adviser) lacking(ctx context.Context, m Missed, match record.Match) (*draft, error) {
	d := &draft{Draft: policy.Draft{Only: map[string][]string{}, Watch: map[string]record.Probe{}}}
	for name, allowed := range match.Only {
		for _, value := range match.Picks(name) {
			if !slices.Contains(allowed, value) {
				d.Only[name] = append(d.Only[name], value)
			}
		}
	}
	if len(d.Only) > 0 && !a.Learning {
		return d, nil // a test has no business with that object, so it is not read
	}
	wider := *match.Record
	if replays := len(match.Watch) > 0 && match.Undo == nil; replays {
		if cover, err := a.cover(ctx, m, match.Vars); err == nil {
			for name, c := range cover.Columns {
				if !isWatched(match, name) {
					d.Watch[name] = c.Probe
				}
			}
		}
		wider.Watch = maps.Clone(match.Watch)
		maps.Copy(wider.Watch, d.Watch)
	}
	match.Record = &wider
	preview, err := a.TryWith(ctx, m.Request, []record.Match{match})
	if len(wider.Watch) == 0 && a.Learning {
		preview, d.Ignore, err = a.unserved(ctx, match, preview, err)
	}
	if err == nil && len(wider.Watch) == 0 {
		err = preview.Doubt(m.Request)
	}
	if err != nil {
		return nil, err
	}
	for _, c := range preview.Changes {
		name := guess.Short(c.Field)
		if !permit.AllowsField(match, preview.Compared, c) && !slices.Contains(d.Fields, name) {
			d.Fields = append(d.Fields, name)
		}
	}
	// A replay does not put back a field that has no watch.
	if wider.Fields = slices.Concat(wider.Fields, d.Fields); len(d.Fields) > 0 && len(wider.Watch) > 0 {
		_, err = a.TryWith(ctx, m.Request, []record.Match{match})
	}
	return d, err
}

func isWatched(match record.Match, name string) bool {
	for watch := range match.Watch {
		full := match.Request.Resolve(watch)
		if watch == name || full != nil && slices.Equal(full, match.Request.Resolve(name)) {
			return true
		}
	}
	return false
}
