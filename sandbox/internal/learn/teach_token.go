package learn

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// tokens sets the undo's anti-forgery fields that a rollback could not work out from the edit's.
func (d *derivation) tokens(set jsondoc.Object) {
	for _, f := range d.undo.Body.Flat() {
		sent := d.edit.Exact(f.Name)
		if !payload.IsToken(f.Name) || slices.Contains(sent, f.Value) {
			continue
		}
		// One that differs with each read is fetched afresh by its name, if the edit has it too.
		_, tied := d.ownSource(f.Value)
		if _, found := d.sourceOf(f.Value); found || tied || len(sent) == 0 {
			set[f.Name] = d.token(f.Name, f.Value)
		}
	}
}

// linkTokens sets the tokens that the undo shares with the edit, where each object has its own in a link.
// A rollback would look for them in the page's forms and scripts, and find another's.
func (d *derivation) linkTokens() {
	undo := d.record.Undo
	if undo == nil || undo.Send == "" {
		return
	}
	fields := d.undo.Body.Flat()
	if strings.HasSuffix(undo.Send, " {url}") {
		fields = slices.Concat(fields, d.undo.Query)
	}
	for _, f := range fields {
		if !payload.IsToken(f.Name) || undo.Set[f.Name] != nil {
			continue
		}
		if c, found := d.ownSource(f.Value); found && c.Probe.Regex != "" && c.Object != "" {
			if undo.Set == nil {
				undo.Set = jsondoc.Object{}
			}
			undo.Set[f.Name] = d.now(c)
		}
	}
}

// now returns the template for what a column reads just before the undo.
func (d *derivation) now(c Column) string {
	if d.lookups[c.Probe] == "" {
		d.lookups[c.Probe] = d.addWatch("key", c.Probe)
	}
	return "{now." + d.lookups[c.Probe] + "}"
}

// ownSource returns a place that is tied to the undo's object, and holds just this value while the edit stands.
func (d *derivation) ownSource(value string) (_ Column, found bool) {
	ids := d.made
	if len(ids) == 0 {
		ids = d.ids
	}
	all := slices.Concat(d.made, d.ids)
	var columns []Column
	for _, document := range d.edited.second {
		if value == "" || !bytes.Contains(document.Body, []byte(value)) {
			continue
		}
		places := document.Columns(d.page, all)
		for _, c := range append(InLinks(places, value, ids), places...) {
			if slices.Equal(c.Values, []string{value}) && slices.ContainsFunc(ids, c.About) {
				columns = append(columns, c)
			}
		}
	}
	slices.SortStableFunc(columns, func(a, b Column) int { return a.Cost - b.Cost })
	for _, c := range columns[:min(len(columns), maxDerivations)] {
		if slices.Equal(slices.Compact(c.Read(c.Probe, all)), c.Values) {
			return c, true
		}
	}
	return Column{}, false
}

// headerToken gives the record a csrf probe if the undo has a token in a header that the edit lacks or differs in.
func (d *derivation) headerToken() {
	for name, values := range d.undo.Header {
		if payload.IsToken(name) && d.edit.Header.Get(name) != values[0] {
			if p, found := d.sourceOf(values[0]); found {
				p.Header = name
				d.record.CSRF = &p
			}
		}
	}
}

// token returns the template for a token of the undo, and watches its source.
func (d *derivation) token(name, value string) string {
	tied, isTied := d.ownSource(value)
	if isTied && tied.Object != "" {
		return d.now(tied)
	}
	own, ok := d.best(func(c difference) (int, bool) {
		return 0, slices.Equal(slices.Compact(c.appeared()), []string{value})
	})
	if ok {
		return "{new." + d.watch("key", own.Probe) + "}"
	}
	if p, found := d.sourceOf(value); found {
		return "{old." + d.watch("key", p) + "}"
	}
	if isTied {
		return d.now(tied)
	}
	d.fail("the undo sends a %s of its own, and nothing that the pages have read holds it; "+
		"open a page with the undo's link or form before you put the edit back, or put it back another way, "+
		"such as by a bulk action or from the object's own page", name)
	return ""
}

var label = regexp.MustCompile(`[\w-]{2,40}["']?\s*[:=]\s*["']?$`)

// sourceOf returns a probe that reads just this value, before the edit as well as after it.
func (d *derivation) sourceOf(value string) (best record.Probe, found bool) {
	var columns []Column
	for _, document := range d.restored.second {
		at := bytes.Index(document.Body, []byte(value))
		if at < 0 {
			continue
		}
		all := document.Columns(d.page, d.ids)
		if lead := label.Find(document.Body[max(0, at-60):at]); lead != nil && len(all) > 0 { // as in a script
			c := all[0]
			c.Probe = record.Probe{From: c.Probe.From, Regex: regexp.QuoteMeta(string(lead)) + `([\w+/=.:-]+)`}
			c.Values, c.Cost = []string{value}, c.Cost+maxDerivations
			all = append(all, c)
		}
		columns = append(columns, slices.DeleteFunc(all, func(c Column) bool {
			return !slices.Equal(c.Values, []string{value})
		})...)
	}
	slices.SortStableFunc(columns, func(a, b Column) int { return a.Cost - b.Cost })
	for _, c := range columns {
		if c.Holds(d.ids) {
			return c.Probe, true
		}
	}
	return record.Probe{}, false
}
