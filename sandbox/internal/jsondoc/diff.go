package jsondoc

import (
	"slices"
	"strings"
)

// Step leads to an object's key or, with ID, to the array element whose Key is ID.
type Step struct {
	Key string `json:"key"`
	ID  string `json:"id,omitempty"`
}

// Path leads to a value in a document.
type Path []Step

func (p Path) String() string {
	var b strings.Builder
	for _, s := range p {
		if s.ID != "" {
			b.WriteString("[" + s.Key + "=" + s.ID + "]")
		} else {
			b.WriteString("." + s.Key)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

func (p Path) to(s Step) Path { return append(slices.Clip(p), s) }

// Kind says how a value changed.
type Kind string

// The kinds of change.
const (
	Replaced  Kind = ""          // Old became New
	Added     Kind = "added"     // there was no value
	Removed   Kind = "removed"   // there is no value
	Appended  Kind = "appended"  // the array gained New, which has no id yet
	Reordered Kind = "reordered" // Old and New list the array's ids
)

// Change is one difference between two documents.
type Change struct {
	Path Path `json:"path"`
	Kind Kind `json:"kind,omitempty"`
	Old  any  `json:"old"`
	New  any  `json:"new"`
	// IDKey is the key that identifies the elements of an Appended or Reordered array.
	IDKey string `json:"id_key,omitempty"`
	// After is the id of the element that came before a Removed one.
	After string `json:"after,omitempty"`
}

// Diff lists what changed from old to next. Arrays whose elements have ids are
// compared element by element, and other arrays as one value.
func Diff(old, next any) []Change { return diff(nil, nil, old, next) }

func diff(out []Change, path Path, old, next any) []Change {
	switch old := old.(type) {
	case Object:
		if next, ok := next.(Object); ok {
			return diffObjects(out, path, old, next)
		}
	case []any:
		if next, ok := next.([]any); ok {
			if key := IDKey(old, next); key != "" {
				return diffArrays(out, path, key, old, next)
			}
		}
	}
	if Equal(old, next) {
		return out
	}
	return append(out, Change{Path: path, Old: old, New: next})
}

func diffObjects(out []Change, path Path, old, next Object) []Change {
	for _, key := range Keys(old) {
		if value, ok := next[key]; !ok {
			out = append(out, Change{Path: path.to(Step{Key: key}), Kind: Removed, Old: old[key]})
		} else if !IsScalar(value) || !Equal(old[key], value) {
			out = diff(out, path.to(Step{Key: key}), old[key], value)
		}
	}
	for _, key := range Keys(next) {
		if _, ok := old[key]; !ok {
			out = append(out, Change{Path: path.to(Step{Key: key}), Kind: Added, New: next[key]})
		}
	}
	return out
}

func diffArrays(out []Change, path Path, key string, old, next []any) []Change {
	oldAt, nextAt := positions(old, key), positions(next, key)
	var oldOrder, nextOrder []any
	for _, item := range next {
		id := ID(item, key)
		if _, known := oldAt[id]; known {
			nextOrder = append(nextOrder, id)
		} else if id == "" {
			out = append(out, Change{Path: path, Kind: Appended, IDKey: key, New: item})
		} else {
			out = append(out, Change{Path: path.to(Step{key, id}), Kind: Added, New: item})
		}
	}
	for _, item := range old {
		if _, kept := nextAt[ID(item, key)]; kept {
			oldOrder = append(oldOrder, ID(item, key))
		}
	}
	if !slices.Equal(oldOrder, nextOrder) {
		out = append(out, Change{Path: path, Kind: Reordered, IDKey: key, Old: oldOrder, New: nextOrder})
	}
	previous := ""
	for _, item := range old {
		id := ID(item, key)
		if i, kept := nextAt[id]; kept {
			out = diff(out, path.to(Step{key, id}), item, next[i])
		} else {
			out = append(out, Change{Path: path.to(Step{key, id}), Kind: Removed, Old: item, After: previous})
		}
		previous = id
	}
	return out
}

// IDKey returns the key that tells the elements of both arrays apart, or "".
// Elements of next may lack it, since a server may be about to give them one.
func IDKey(old, next []any) string {
	for _, key := range []string{"id", "_id", "uuid", "ID", "Id", "uid", "pk", "key", "slug"} {
		known, unnamed := positions(next, key), 0
		for _, item := range next {
			if o, ok := item.(Object); ok && ID(o, key) == "" {
				unnamed++
			}
		}
		if len(positions(old, key)) == len(old) && len(known)+unnamed == len(next) &&
			(len(known) > 0 || len(old) > 0 && len(next) == 0) {
			return key
		}
	}
	return ""
}

// ID returns the id that an array element has under key, or "".
func ID(item any, key string) string {
	if o, ok := item.(Object); ok && IsScalar(o[key]) {
		return Text(o[key])
	}
	return ""
}

func ids(list []any, key string) []any {
	out := make([]any, len(list))
	for i, item := range list {
		out[i] = ID(item, key)
	}
	return out
}

func positions(list []any, key string) map[string]int {
	at := map[string]int{}
	for i, item := range list {
		if id := ID(item, key); id != "" {
			at[id] = i
		}
	}
	return at
}
