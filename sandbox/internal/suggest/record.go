package suggest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/policytext"
)

// draftRecord is a record that is being put together from one or more writes.
type draftRecord struct {
	index       int // of its suggestion
	match       string
	only        map[string][]string
	fields      []string
	limitFields bool
}

func (r *draftRecord) add(only map[string]string, t *Trial) {
	for name, value := range only {
		if !slices.Contains(r.only[name], value) {
			r.only[name] = append(r.only[name], value)
		}
	}
	if r.limitFields = r.limitFields && t != nil && !t.Creates; !r.limitFields {
		return
	}
	for _, c := range t.Changes {
		if name := field.Short(c.Field); name == "" {
			r.limitFields = false
		} else if !slices.Contains(r.fields, name) {
			r.fields = append(r.fields, name)
		}
	}
}

func (r *draftRecord) yaml(name string) string {
	text := fmt.Sprintf("records:\n  %s:\n    match: %s\n", name, policytext.Text(r.match))
	var only []string
	for _, name := range slices.Sorted(maps.Keys(r.only)) {
		only = append(only, name+": "+policytext.List(r.only[name]))
	}
	if len(only) > 0 {
		text += "    only: {" + strings.Join(only, ", ") + "}\n"
	}
	if r.limitFields && len(r.fields) > 0 {
		text += "    fields: " + policytext.List(r.fields) + "\n"
	}
	return text
}
