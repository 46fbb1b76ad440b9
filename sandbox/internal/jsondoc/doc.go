package jsondoc

import "slices"

// Doc is a document that is read and edited by path.
type Doc struct {
	Root any
	// index speeds up finding elements by id. It is keyed by an array's first slot.
	index map[indexKey]map[string]int
}

type indexKey struct {
	first  *any
	length int
	key    string
}

func (d *Doc) find(list []any, s Step) (int, bool) {
	if len(list) == 0 {
		return 0, false
	}
	key := indexKey{&list[0], len(list), s.Key}
	if d.index[key] == nil {
		if d.index == nil {
			d.index = map[indexKey]map[string]int{}
		}
		d.index[key] = positions(list, s.Key)
	}
	i, ok := d.index[key][s.ID]
	return i, ok
}

// Get returns the value at path.
func (d *Doc) Get(path Path) (any, bool) {
	v := d.Root
	for _, s := range path {
		ok := false
		switch parent := v.(type) {
		case Object:
			v, ok = parent[s.Key]
			ok = ok && s.ID == ""
		case []any:
			var i int
			if i, ok = d.find(parent, s); ok {
				v = parent[i]
			}
		}
		if !ok {
			return nil, false
		}
	}
	return v, true
}

// Set puts v at path, and reports false when the path's parent is gone.
// A new array element goes after the one whose id is after, or first.
func (d *Doc) Set(path Path, v any, after string) bool {
	if len(path) == 0 {
		d.Root = v
		return true
	}
	up, last := path[:len(path)-1], path[len(path)-1]
	parent, _ := d.Get(up)
	switch parent := parent.(type) {
	case Object:
		if last.ID == "" {
			parent[last.Key] = v
			return true
		}
	case []any:
		if i, ok := d.find(parent, last); ok {
			parent[i] = v
			return true
		}
		i, ok := d.find(parent, Step{last.Key, after})
		if ok {
			i++
		} else if after != "" {
			i = len(parent)
		}
		return last.ID != "" && d.Set(up, slices.Concat(parent[:i], []any{v}, parent[i:]), "")
	}
	return false
}

// Delete removes the value at path, if there is one.
func (d *Doc) Delete(path Path) {
	if len(path) == 0 {
		d.Root = nil
		return
	}
	up, last := path[:len(path)-1], path[len(path)-1]
	parent, _ := d.Get(up)
	switch parent := parent.(type) {
	case Object:
		delete(parent, last.Key)
	case []any:
		if i, ok := d.find(parent, last); ok {
			d.Set(up, without(parent, i), "")
		}
	}
}

func without(list []any, i int) []any {
	return append(append(make([]any, 0, len(list)-1), list[:i]...), list[i+1:]...)
}

// Revert takes a change back.
func (d *Doc) Revert(c Change) {
	now, _ := d.Get(c.Path)
	list, _ := now.([]any)
	switch c.Kind {
	case Replaced, Removed:
		d.Set(c.Path, Clone(c.Old), c.After)
	case Added:
		d.Delete(c.Path)
	case Appended:
		if i := slices.IndexFunc(list, func(item any) bool { return Equal(item, c.New) }); i >= 0 {
			d.Set(c.Path, without(list, i), "")
		}
	case Reordered:
		// The known elements take each other's places; the rest stay where they are.
		old, _ := c.Old.([]any)
		at, sorted := positions(list, c.IDKey), slices.Clone(list)
		order := common(old, ids(list, c.IDKey))
		for i, id := range common(ids(list, c.IDKey), order)[:len(order)] {
			sorted[at[Text(id)]] = list[at[Text(order[i])]]
		}
		d.Set(c.Path, sorted, "")
	}
}

// common returns the ids of list that are also in other.
func common(list, other []any) []any {
	in := make(map[string]bool, len(other))
	for _, id := range other {
		in[Text(id)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(id any) bool { return !in[Text(id)] })
}
