package payload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Livewire 3 and 4 send a list of components, each with its snapshot, the properties that were changed since, and the
// methods to call.
const livewireHeader = "X-Livewire"

// setCall names a change of properties that comes with no action. A component's hooks may save it.
const setCall = "$set"

// livewireLoads are Livewire's own methods that render a component, as wire:poll and lazy loading do.
var livewireLoads = []string{"$refresh", "$commit", "__lazyLoad", "__lazyLoadIsland"}

func (r *Request) livewire() (calls []*Request) {
	doc, _ := r.Body.Doc.(jsondoc.Object)
	components, _ := doc["components"].([]any)
	if len(r.Header.Values(livewireHeader)) == 0 && !strings.Contains(r.URL.Path, "/livewire") {
		return nil
	}
	for i, item := range components {
		component, _ := item.(jsondoc.Object)
		snapshot, ok := component["snapshot"].(string)
		list, listed := component["calls"].([]any)
		if !ok || !listed {
			return nil
		}
		at, before := fmt.Sprintf("components.%d.", i), len(calls)
		add := func(name, place string, params any, loads bool) {
			calls = append(calls, r.part(&Operation{
				Protocol: Livewire, Index: len(calls), Name: name, Component: gjson.Get(snapshot, "memo.name").Str,
				Loads: loads, Arguments: positional("params.", params), NamedAt: place + "method",
				own: []string{at + "updates.", place + "params."},
			}, r.Body))
		}
		for j, item := range list {
			call, _ := item.(jsondoc.Object)
			name, params := jsondoc.Text(call["method"]), call["params"]
			if arguments, _ := params.([]any); name == "__dispatch" && len(arguments) > 0 {
				name += ":" + jsondoc.Text(arguments[0]) // the event picks the listener
			}
			if !slices.Contains(livewireLoads, name) {
				add(name, fmt.Sprintf("%scalls.%d.", at, j), params, false)
			}
		}
		if len(calls) > before {
			continue
		} else if jsondoc.Empty(component["updates"]) {
			add(livewireLoads[0], at+"calls.0.", nil, true)
		} else {
			add(setCall, at+"updates.", nil, false)
		}
	}
	return calls
}

func (op *Operation) owns(name string) bool {
	return slices.ContainsFunc(op.own, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
