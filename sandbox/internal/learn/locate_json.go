package learn

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/record"
)

const maxColumns = 20_000

// jsonWalk collects the columns of a JSON document.
type jsonWalk struct {
	ids     IDs
	columns []Column
}

// jsonPlace is where a walk stands: at a path, inside the object at a shorter one, under a name in that object.
type jsonPlace struct{ path, object, name string }

func join(path, step string) string { return strings.TrimPrefix(path+"."+step, ".") }

func (p jsonPlace) under(key string) jsonPlace {
	return jsonPlace{join(p.path, gjson.Escape(key)), p.object, join(p.name, key)}
}

func jsonColumns(root gjson.Result, ids IDs) []Column {
	w := &jsonWalk{ids: ids}
	w.value(root, jsonPlace{})
	return w.columns
}

func (w *jsonWalk) add(at jsonPlace, listed bool, values ...gjson.Result) {
	c := Column{Probe: record.Probe{JSON: at.path}, Name: at.name, Object: at.object, Listed: listed}
	if at.path == "" {
		c.Probe.JSON = "@this"
	}
	for _, v := range values {
		if c.Values = append(c.Values, v.String()); v.IsBool() {
			c.Kind = Switch
		} else if v.Type == gjson.Number {
			c.Values[len(c.Values)-1] = v.Raw
		}
	}
	w.columns = append(w.columns, c)
}

func (w *jsonWalk) value(v gjson.Result, at jsonPlace) {
	switch {
	case len(w.columns) > maxColumns:
	case v.IsObject():
		for key, child := range v.ForEach {
			if id, ok := w.ids.Find(key.Str); ok && child.IsObject() {
				path := join(at.path, id.Template())
				w.value(child, jsonPlace{path: path, object: path})
			} else {
				w.value(child, at.under(key.Str))
			}
		}
	case !v.IsArray():
		w.add(at, false, v)
	case slices.ContainsFunc(v.Array(), gjson.Result.IsObject):
		w.list(v.Array(), at)
	default:
		w.add(at, true, v.Array()...)
	}
}

// list adds a column for each key of a list's members, and walks the member that an id picks.
func (w *jsonWalk) list(members []gjson.Result, at jsonPlace) {
	var keys []jsonPlace
	values := map[jsonPlace][]gjson.Result{}
	picked := map[string]bool{}
	var visit func(member, v gjson.Result, key jsonPlace)
	visit = func(member, v gjson.Result, key jsonPlace) {
		if v.IsObject() {
			for name, child := range v.ForEach {
				visit(member, child, key.under(name.Str))
			}
			return
		}
		if values[key] == nil {
			keys = append(keys, key)
		}
		values[key] = append(values[key], v)
		if id, ok := w.ids.Find(v.String()); ok && !v.IsArray() && identifies(key.name, id) {
			if path := join(at.path, `#(`+key.path+`=="`+id.Template()+`")`); !picked[path] {
				picked[path] = true
				w.value(member, jsonPlace{path: path, object: path})
			}
		}
	}
	for _, member := range members {
		visit(member, member, jsonPlace{})
	}
	for _, key := range keys {
		across := jsonPlace{join(join(at.path, "#"), key.path), at.object, join(at.name, key.name)}
		var nested []gjson.Result
		for _, v := range values[key] {
			if v.IsArray() {
				nested = append(nested, v.Array()...)
			}
		}
		if !values[key][0].IsArray() {
			w.add(across, true, values[key]...)
		} else if slices.ContainsFunc(nested, gjson.Result.IsObject) {
			across.path += "|@flatten"
			w.list(nested, across)
		}
	}
}

// identifies reports whether a member's key could hold this id as the member's own.
func identifies(key string, id ID) bool {
	key = strings.TrimPrefix(key, "node.")
	return !strings.Contains(key, ".") &&
		(guess.IsID(key) || id.Own && "sent."+key == id.Name || slices.Contains([]string{"slug", "number", "key"}, key))
}
