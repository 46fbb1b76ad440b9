package learn

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Document is a source as it was served.
type Document struct {
	Source
	Body []byte
}

// Kind says how a column's values are held.
type Kind int

// The kinds.
const (
	Data   Kind = iota // a JSON value, or an attribute
	Typed              // a control that a person types into
	Chosen             // a select, or radio buttons
	Switch             // a checkbox or a JSON truth value
	Hidden             // a hidden input
	Text               // an element's text, which may be the value as it is displayed rather than stored
)

// Column is a probe, and what it reads in a document.
type Column struct {
	// Probe holds templates in place of the write's ids.
	Probe record.Probe
	// Name is what the document calls the values: a dotted key, a control's name, an attribute or a class.
	Name   string
	Kind   Kind
	Values []string
	// Object is the part of the probe that picks one object by its id, or "".
	Object string
	// Listed says that the probe runs through a list, and gives a value for each member.
	Listed bool
	// Cost is higher for a probe that is harder to read, or less likely to last.
	Cost int

	document *Document
}

// Columns lists the places that hold values. page is the page that sent the write, and ids are the write's.
// The values of a page's columns are approximate, so check a column with Holds before relying on it.
func (d *Document) Columns(page string, ids IDs) []Column {
	var columns []Column
	body := bytes.TrimPrefix(d.Body, []byte("\ufeff"))
	if gjson.ValidBytes(body) {
		columns = jsonColumns(gjson.ParseBytes(body), ids)
	} else if d.Query == "" {
		columns = pageColumns(body, ids)
	}
	from, query, cost := d.template(page, ids)
	for i := range columns {
		c := &columns[i]
		c.Probe.From, c.Probe.Query, c.document = from, query, d
		c.Cost += cost + len(c.Probe.CSS+c.Probe.JSON)/20
	}
	return columns
}

// Read runs a probe on the column's document.
func (c Column) Read(p record.Probe, ids IDs) []string {
	filled, err := ids.Vars().Probe(p)
	if err != nil {
		return nil
	}
	found, _ := filled.Pick(c.document.Body) // a probe that fails reads nothing
	return found.Values
}

// Holds reports whether the probe really reads the column's values.
func (c Column) Holds(ids IDs) bool { return slices.Equal(c.Read(c.Probe, ids), c.Values) }

// About reports whether the column is of the object with this id: by its probe, or by the address of its document.
func (c Column) About(id ID) bool {
	return slices.Contains(record.Names(c.Object+c.Probe.From+c.Probe.Query), id.Name) ||
		c.Probe.From == "" && addresses(c.document.Path, id.Value)
}

// addresses reports whether a URL has an id, and not just a page number that equals it.
func addresses(address, id string) bool {
	path, query, _ := strings.Cut(address, "?")
	return Mentions(path, id) || slices.ContainsFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return Mentions(pair, id) && (guess.IsReference(name) || !guess.Paging.In(name))
	})
}

// Source returns where the column's document is read.
func (c Column) Source() Source { return c.document.Source }

// Path returns the address of the column's document.
func (c Column) Path() string { return c.document.Path }

// In returns the column as another reading of its source has it.
func (c Column) In(d *Document, values []string) Column {
	c.document, c.Values = d, values
	return c
}
