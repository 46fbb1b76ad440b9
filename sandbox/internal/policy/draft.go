package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// Draft is a record that is to be written into a policy. One without a Match adds to the record of its name.
type Draft struct {
	Match          []string
	Only           map[string][]string
	Fields, Ignore []string
	Watch          map[string]record.Probe
	Undo           *DraftUndo
	CSRF           *record.Probe
}

// DraftUndo is a Draft's undo.
type DraftUndo struct {
	Submit, Click, Send string
	Set                 jsondoc.Object
}

// YAML returns a document that holds the record under this name.
func (r Draft) YAML(name string) string {
	text := "records:\n  " + inFlow(name) + ":\n"
	line := func(key, value string) {
		if value != "" && value != "[]" && value != "{}" {
			text += "    " + key + ": " + value + "\n"
		}
	}
	if len(r.Match) == 1 {
		line("match", YAMLText(r.Match[0]))
	} else {
		line("match", YAMLList(r.Match))
	}
	var only []string
	for _, name := range slices.Sorted(maps.Keys(r.Only)) {
		only = append(only, name, YAMLList(r.Only[name]))
	}
	line("only", mapping(only...))
	line("fields", YAMLList(r.Fields))
	line("ignore", YAMLList(r.Ignore))
	if len(r.Watch) > 0 {
		text += "    watch:\n"
	}
	for _, name := range slices.Sorted(maps.Keys(r.Watch)) {
		line("  "+inFlow(name), probeText(r.Watch[name]))
	}
	if u := r.Undo; u != nil {
		line("undo", mapping("submit", inFlow(u.Submit), "click", inFlow(u.Click),
			"send", inFlow(u.Send), "set", value(u.Set)))
	}
	if r.CSRF != nil {
		line("csrf", probeText(*r.CSRF))
	}
	return text
}

func probeText(p record.Probe) string {
	return mapping("from", inFlow(p.From), "query", inFlow(p.Query), "css", inFlow(p.CSS), "attr", inFlow(p.Attr),
		"json", inFlow(p.JSON), "regex", inFlow(p.Regex), "header", inFlow(p.Header))
}

// mapping writes keys and their values on one line, and leaves out those without a value.
func mapping(pairs ...string) string {
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != `""` && pair[1] != "{}" {
			entries = append(entries, inFlow(pair[0])+": "+pair[1])
		}
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func value(v any) string {
	var items []string
	switch v := v.(type) {
	case jsondoc.Object:
		for _, key := range jsondoc.Keys(v) {
			items = append(items, inFlow(key)+": "+value(v[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range v {
			items = append(items, value(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		return inFlow(v)
	}
	return string(jsondoc.Encode(v))
}
