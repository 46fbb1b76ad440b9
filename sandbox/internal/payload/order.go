package payload

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// keyOrder lists the keys of a JSON text as they first appear, each as "parent/key".
func keyOrder(data []byte) (order []string) {
	seen := map[string]bool{}
	var walk func(parent string, v gjson.Result)
	walk = func(parent string, v gjson.Result) {
		if !v.IsObject() && !v.IsArray() {
			return
		}
		v.ForEach(func(key, value gjson.Result) bool {
			if v.IsArray() {
				walk(parent, value)
				return true
			}
			if name := parent + "/" + key.Str; !seen[name] {
				order, seen[name] = append(order, name), true
			}
			walk(key.Str, value)
			return true
		})
	}
	walk("", gjson.ParseBytes(data))
	return order
}

// encodeInOrder writes the keys that order has first, and in that order.
func encodeInOrder(doc any, order []string) (out []byte) {
	rank := make(map[string]int, len(order))
	for i, name := range order {
		rank[name] = i - len(order)
	}
	var write func(parent string, v any)
	separate := func(i int) {
		if i > 0 {
			out = append(out, ',')
		}
	}
	write = func(parent string, v any) {
		switch v := v.(type) {
		case jsondoc.Object:
			keys := jsondoc.Keys(v)
			slices.SortStableFunc(keys, func(a, b string) int {
				return cmp.Compare(rank[parent+"/"+a], rank[parent+"/"+b])
			})
			out = append(out, '{')
			for i, key := range keys {
				separate(i)
				out = append(append(out, jsondoc.Encode(key)...), ':')
				write(key, v[key])
			}
			out = append(out, '}')
		case []any:
			out = append(out, '[')
			for i, item := range v {
				separate(i)
				write(parent, item)
			}
			out = append(out, ']')
		default:
			out = append(out, jsondoc.Encode(v)...)
		}
	}
	write("", doc)
	return out
}

// InOrder sorts fields as the page sent them. One that it did not send stays behind the field before it.
func InOrder(fields []Field, order []string) []Field {
	places := map[string][]int{}
	for i, name := range order {
		places[name] = append(places[name], i)
	}
	type ranked struct {
		Field
		rank int
	}
	all, rank := make([]ranked, len(fields)), -1
	for i, f := range fields {
		if left := places[f.Name]; len(left) > 0 {
			rank, places[f.Name] = left[0], left[1:]
		}
		all[i] = ranked{f, rank}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for i := range all {
		fields[i] = all[i].Field
	}
	return fields
}
