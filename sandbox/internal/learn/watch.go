package learn

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/record"
)

var (
	errNoObject  = errors.New("nothing that the page has read holds its object")
	errMayCreate = errors.New("it seems to add something, and only a delete takes that back")
)

// cover finds where the page has read the object that a write updates.
func (a *adviser) cover(ctx context.Context, m Missed, vars map[string]string) (Cover, error) {
	req := m.Request
	if mayCreate(req) {
		return Cover{}, errMayCreate
	}
	page, _ := a.Trail.Page(req.Page)
	cover, found := CoverOf(req, IDsOf(req, vars), page.Path, a.read(ctx, m, m.Sources))
	switch {
	case !found || len(cover.Changed) == 0:
		return cover, errNoObject
	case len(cover.Missing) > 0:
		return cover, fmt.Errorf("nothing that the page has read holds its %s", list(cover.Missing))
	}
	return cover, nil
}

// mayCreate reports whether a write's words say that it adds something. Its replay would then add another.
func mayCreate(req *payload.Request) bool {
	if guess.Adding.In(req.Purpose()) {
		return true
	}
	last := req.Purpose()
	collection := req.Which() == "" && req.Verb == http.MethodPost && strings.HasSuffix(last, "s") &&
		!guess.NoCollections.In(last)
	return collection && slices.ContainsFunc(pattern.Segments(req.URL), guess.LooksLikeID) &&
		len(req.Resolve(last)) == 0
}

// watch gives a draft the watches by which a replay undoes its write, and says what they read.
func (a *adviser) watch(ctx context.Context, m Missed, d *draft, vars map[string]string) (why string, err error) {
	cover, err := a.cover(ctx, m, vars)
	if err != nil {
		return "", err
	}
	req, rule := m.Request, &record.Record{Name: "to learn", Watch: map[string]record.Probe{}, Ignore: cover.Context}
	var read []string
	for _, name := range slices.Sorted(maps.Keys(cover.Columns)) {
		c := cover.Columns[name]
		rule.Watch[name], read = c.Probe, append(read, fmt.Sprintf("%s reads %.60q", name, list(c.Values)))
	}
	if cover.Toggles {
		rule.Undo = &record.Rule{Verb: req.Verb, URL: "{url}"}
	}
	if a.Learning {
		p, err := pattern.Parse(d.Match[0])
		if err == nil {
			_, err = a.TryWith(ctx, req, []record.Match{{Record: rule, Pattern: p, Vars: vars, Request: req}})
		}
		if err != nil {
			return "", err
		}
	}
	if d.Watch, d.Ignore = rule.Watch, rule.Ignore; cover.Toggles {
		d.Undo = &policy.DraftUndo{Send: req.Verb + " {url}"}
		return "it can be undone by sending it again; " + list(read), nil
	}
	// A field that is not watched would not come back, so it may not be sent.
	d.Fields = slices.Sorted(maps.Keys(d.Watch))
	return "it can be undone by a replay with the old values; " + list(read), nil
}
