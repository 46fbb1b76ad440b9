package teach

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/locate"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/probe"
)

// tokens sets the undo's anti-forgery fields that a rollback could not work out from the edit's.
func (d *derivation) tokens(set jsondoc.Object) {
	for _, f := range d.undo.Body.Flat() {
		sent := d.edit.Exact(f.Name)
		if !payload.IsToken(f.Name) || slices.Contains(sent, f.Value) {
			continue
		}
		// One that differs with each read is fetched afresh by its name, if the edit has it too.
		if _, found := d.sourceOf(f.Value); found || len(sent) == 0 {
			set[f.Name] = d.token(f.Name, f.Value)
		}
	}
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
	own, ok := d.best(func(c difference) (int, bool) {
		return 0, slices.Equal(slices.Compact(c.appeared()), []string{value})
	})
	if ok {
		return "{new." + d.watch("key", own.Probe) + "}"
	}
	if p, found := d.sourceOf(value); found {
		return "{old." + d.watch("key", p) + "}"
	}
	d.fail("the undo sends a %s of its own, and nothing that the pages have read holds it", name)
	return ""
}

var label = regexp.MustCompile(`[\w-]{2,40}["']?\s*[:=]\s*["']?$`)

// sourceOf returns a probe that reads just this value, before the edit as well as after it.
func (d *derivation) sourceOf(value string) (best probe.Probe, found bool) {
	var columns []locate.Column
	for _, document := range d.restored.second {
		at := bytes.Index(document.Body, []byte(value))
		if at < 0 {
			continue
		}
		all := document.Columns(d.page, d.ids)
		if lead := label.Find(document.Body[max(0, at-60):at]); lead != nil && len(all) > 0 { // as in a script
			c := all[0]
			c.Probe = probe.Probe{From: c.Probe.From, Regex: regexp.QuoteMeta(string(lead)) + `([\w+/=.:-]+)`}
			c.Values, c.Cost = []string{value}, c.Cost+maxTries
			all = append(all, c)
		}
		columns = append(columns, slices.DeleteFunc(all, func(c locate.Column) bool {
			return !slices.Equal(c.Values, []string{value})
		})...)
	}
	slices.SortStableFunc(columns, func(a, b locate.Column) int { return a.Cost - b.Cost })
	for _, c := range columns {
		if c.Holds(d.ids) {
			return c.Probe, true
		}
	}
	return probe.Probe{}, false
}
