package rule

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/form"
)

// Take reads a record's watches. The record has the request in UTF-8, and asSent has it as it was sent.
// There is no step where the write's form does all that the rule would.
func Take(ctx context.Context, h *undo.Held, record undo.Record, asSent *payload.Request) (*undo.Step, error) {
	names := record.Undo.Names()
	for _, w := range record.Watch {
		names = append(names, w.Names()...)
	}
	u := &Undoer{Record: record.Name, Rule: record.Undo, Body: record.Request.Body}
	if u.Vars = templateVars(h.Write, record.Vars, record.Request, names); u.formSuffices(h) {
		return nil, nil
	}
	for _, name := range names {
		if _, ok := u.Vars[name]; !ok && strings.HasPrefix(name, "sent.") {
			return nil, &undo.Unreadable{Shape: true, Reason: fmt.Sprintf("the request has no field for {%s}", name)}
		}
	}
	inURL := templateVars(h.Write, record.Vars, asSent, names)
	inUndo := record.Undo.Names()
	for _, name := range slices.Sorted(maps.Keys(record.Watch)) {
		if slices.Contains(inUndo, "now."+name) {
			u.Lookups = append(u.Lookups, Lookup{name, record.Watch[name]})
			continue
		}
		filled, err := u.Vars.Probe(record.Watch[name])
		if err == nil {
			filled.From, err = inURL.URL(record.Watch[name].From)
		}
		if err != nil {
			return nil, &undo.Unreadable{Reason: fmt.Sprintf("watch %s: %v", name, err)}
		}
		filled.From = cmp.Or(filled.From, h.Write.PageOrURL())
		u.Watches = append(u.Watches, &Watch{Name: name, Probe: filled})
	}
	finds, err := u.probe(ctx, h.Client, h.Write)
	if err != nil {
		return nil, err
	}
	for i, w := range u.Watches {
		if w.Old = finds[i].Reading; len(w.Old.Values) == 0 {
			w.Look = lookOf(finds[i].page)
		}
		if u.tie(w, record.Request); w.Field != "" {
			doc, _ := finds[i].page.JSON()
			w.Object = undo.Identity(h.Write, doc)
		} else if u.uses("new", w) || u.Creates() {
			w.Searches, w.Text = u.searchesForSent(record.Watch[w.Name]), textOf(finds[i].page, record.Request)
			rows := w.Probe.Rows(finds[i].page.Body)
			w.Bare, w.Short = !w.Searches && (w.Text == nil || isBare(rows)), shortTextOf(rows, record.Request)
		}
		if (u.Rule == nil && w.Field != "" || u.uses("old", w)) && w.misses(finds[i].page) {
			return nil, &undo.Unreadable{
				Shape: true,
				Reason: fmt.Sprintf("watch %s finds nothing in %s, so there is no old value to put back",
					w.Name, w.Probe.From),
			}
		}
	}
	if u.deletesLocation() {
		if err := u.takeBaseline(ctx, h); err != nil {
			return nil, err
		}
	}
	return &undo.Step{Undoer: u, Before: u.Rebuild(nil)}, u.check(h)
}

// templateVars returns the path variables, and the sent fields that the templates name.
func templateVars(w *undo.Write, path map[string]string, req *payload.Request, names []string) record.Vars {
	vars := record.Vars{"url": w.URL, "page": w.PageOrURL()}
	for name, value := range path {
		vars[name] = value
	}
	for _, name := range names {
		if sent, ok := strings.CutPrefix(name, "sent."); ok {
			if values := req.Lookup(sent); len(values) > 0 {
				vars[name] = values[0]
			}
		}
	}
	return vars
}

// formSuffices reports whether the rule would only submit a form that already
// shows all the write does. Whatever its watch then saw would be someone else's.
func (u *Undoer) formSuffices(h *undo.Held) bool {
	step := h.Write.Step(undo.Form)
	if step == nil || h.Write.Blind != "" || u.Rule == nil || u.Rule.Verb != "" || u.Rule.Click != "" {
		return false
	}
	target, _ := u.Vars.URL(u.Rule.URL) // "" when it needs more than is known yet
	page, err := h.App.Resolve(target)
	return target != "" && err == nil &&
		pattern.Path(page) == pattern.Path(undo.ParseURL(step.Undoer.(*form.Undoer).Source.URL))
}

var switchState = regexp.MustCompile(`\[(?:checked|selected)\]|:checked`)

// isSwitch reports whether finding nothing is a value: a box that is not checked.
func (w *Watch) isSwitch() bool {
	return strings.Contains(w.Probe.CSS, "checked") || strings.Contains(w.Probe.CSS, "selected")
}

// misses tells a probe that finds nothing because it is mistyped from one that finds an empty list or an unchecked box.
func (w *Watch) misses(page *undo.Answer) bool {
	finds := func(p record.Probe) record.Reading {
		result, _ := p.Pick(page.Body) // a selector that was cut too short finds nothing
		return result
	}
	list, _, inList := strings.Cut(w.Probe.JSON, "#.")
	switch {
	case len(w.Old.Values) > 0:
		return false
	case switchState.MatchString(w.Probe.CSS):
		either := switchState.ReplaceAllString(w.Probe.CSS, ":not(loaner)")
		return !page.OK() || !finds(record.Probe{CSS: either}).Found
	case w.isSwitch():
		return !page.OK()
	case inList:
		return !w.Old.Found || !jsondoc.Empty(finds(record.Probe{JSON: list + "#"}).Typed)
	}
	return !w.Old.Found || w.Probe.Attr != ""
}

// tie finds the field that sets a watched value, which tells the test's edit from a colleague's.
func (u *Undoer) tie(w *Watch, req *payload.Request) {
	name := w.Name
	if u.Rule != nil {
		if !u.uses("old", w) {
			return
		}
		jsondoc.Leaves("", u.Rule.Set, func(key string, value any) {
			if value == "{old."+w.Name+"}" || value == "{old}" {
				name = key
			}
		})
	}
	names := req.Resolve(name)
	if len(names) == 0 {
		names = req.Resolve(guess.Leaf(name))
	}
	if len(names) == 0 {
		names = slices.DeleteFunc(emptyLists("", req.Body.Doc), func(full string) bool { return !guess.FieldIs(name, full) })
	}
	switch {
	case guess.IsCSRF(name) && u.Rule != nil: // the watch fetches a token for the undo
	case len(names) == 1:
		w.Field, w.Sent = names[0], req.Lookup(names[0])
	case w.isSwitch() && req.Body.IsForm():
		w.Field = name
	}
}

// emptyLists returns the dotted names of the empty lists in a JSON body, which are no fields of its request.
func emptyLists(name string, v any) (names []string) {
	switch v := v.(type) {
	case jsondoc.Object:
		for _, key := range jsondoc.Keys(v) {
			names = append(names, emptyLists(strings.TrimPrefix(name+"."+key, "."), v[key])...)
		}
	case []any:
		for i, item := range v {
			names = append(names, emptyLists(strings.TrimPrefix(fmt.Sprint(name, ".", i), "."), item)...)
		}
		if len(v) == 0 {
			return []string{name}
		}
	}
	return names
}

func (u *Undoer) check(h *undo.Held) error {
	cannot := func(format string) error { return &undo.Unreadable{Reason: fmt.Sprintf(format, u.Record)} }
	settable := slices.ContainsFunc(u.Watches, func(w *Watch) bool {
		return w.Field != "" && !strings.HasPrefix(w.Field, "arguments.")
	})
	uploads := slices.ContainsFunc(u.Body.Fields, func(f payload.Field) bool { return f.File && f.Value != "" })
	switch {
	case u.Rule != nil && strings.Contains(u.Rule.URL+jsondoc.Text(u.Rule.Set), guess.Masked):
		return cannot("the undo of record %s holds " + guess.Masked + " in place of a value; teach the record again")
	case u.Rule != nil && len(u.Watches) == 0 && !u.Creates():
		return cannot("record %s has an undo but no watch, so nothing could show that the undo worked")
	case u.Rule != nil:
	case u.Body.Encoding == payload.Opaque || uploads:
		return cannot("an upload cannot be replayed, so record %s needs an undo")
	case !settable && !toggles(h.Write) && h.Write.Step(undo.Form, undo.Document) == nil:
		return cannot("no watch of record %s is named after a field or variable of the request, " +
			"so a replay would only repeat the write")
	}
	return nil
}

// toggles guesses that a replay takes the write back. The watches tell whether it did.
func toggles(w *undo.Write) bool { return guess.Toggling.In(w.Target().Path) }
