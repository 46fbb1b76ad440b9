package payload

import (
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Change is a field that a write changes.
type Change struct {
	Field string `json:"field"`
	Old   string `json:"old,omitempty"`
	New   string `json:"new,omitempty"`
	// Values is New, value by value.
	Values []string `json:"-"`
	// Row tells the objects of a form with several rows apart.
	Row string `json:"-"`
	// Wrapper is the key that a JSON body has the resource under.
	Wrapper string `json:"-"`
	// Unserved says that the object, as it was read, has no such field.
	Unserved bool `json:"-"`
}

// In reports whether any of listed means the changed field, with its wrapper or without.
func (c Change) In(listed ...string) bool {
	return guess.FieldIn(listed, c.Field) || c.Wrapper != "" && guess.FieldIn(listed, c.Wrapper+"."+c.Field)
}

// ValuesOf returns what the change sets the listed field to, which may lie inside an added object.
func (c Change) ValuesOf(listed string) []string {
	if c.In(listed) {
		if len(c.Values) == 0 {
			return []string{""}
		}
		return c.Values
	}
	var values []string
	if doc, err := jsondoc.Parse([]byte(c.New)); err == nil && !jsondoc.IsScalar(doc) {
		jsondoc.Leaves(c.Field, doc, func(name string, value any) {
			if guess.FieldIs(listed, name) {
				values = append(values, jsondoc.Text(value))
			}
		})
	}
	return values
}

// IsData reports whether a field of a request is more than an anti-forgery token or a verb.
func IsData(name, value string) bool {
	token := guess.IsCSRF(name) && !strings.Contains(value, " ") && value != "true" && value != "false"
	return !token && name != "_method" && name != "utf8"
}

// SentChanges describes a request by what it sends, where there is nothing to compare it with.
func SentChanges(req *Request) []Change {
	var changes []Change
	at := map[string]int{}
	for _, f := range req.Fields() {
		if !IsData(f.Name, f.Value) {
			continue
		}
		if _, ok := at[f.Name]; !ok {
			at[f.Name], changes = len(changes), append(changes, Change{Field: f.Name})
		}
		changes[at[f.Name]].Values = append(changes[at[f.Name]].Values, f.Value)
	}
	for i := range changes {
		changes[i].New = strings.Join(changes[i].Values, ", ")
	}
	return changes
}
