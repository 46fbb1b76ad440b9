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

// State is where a changed value stands now.
type State int

// The states.
const (
	AsBefore State = iota // it has the old value
	AsLeft                // it is still what the change left
	Other                 // someone else has changed it
)

// Inspect returns the state of a change in the document, and the present value.
func (d *Doc) Inspect(c Change) (State, any) {
	now, present := d.Get(c.Path)
	list, _ := now.([]any)
	var before, left bool
	switch c.Kind {
	case Replaced:
		before = Equal(c.Old, now) || !present && Empty(c.Old) && d.hasParent(c.Path)
		left = Stored(c.New, now) && d.hasParent(c.Path)
	case Added:
		before, left = now == nil, Stored(c.New, now)
	case Removed:
		before, left = present && Equal(c.Old, now), Empty(now) && d.hasParent(c.Path)
	case Appended:
		i := appended(list, c)
		if i < 0 {
			return AsBefore, nil
		}
		return AsLeft, list[i]
	case Reordered:
		old, _ := c.Old.([]any)
		next, _ := c.New.([]any)
		order := common(ids(list, c.IDKey), old)
		before, left, now = slices.Equal(order, common(old, order)), slices.Equal(order, common(next, order)), order
	}
	switch {
	case before:
		return AsBefore, now
	case left:
		return AsLeft, now
	}
	return Other, now
}

func (d *Doc) hasParent(path Path) bool {
	parent, _ := d.Get(path[:max(0, len(path)-1)])
	return len(path) == 0 || !IsScalar(parent)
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
		if i := appended(list, c); i >= 0 {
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

// appended finds the element that an Appended change became.
func appended(list []any, c Change) int {
	known, _ := c.Old.([]any)
	return slices.IndexFunc(list, func(item any) bool {
		sent, _ := Clone(c.New).(Object)
		delete(sent, c.IDKey)
		return Stored(sent, item) && !slices.Contains(known, any(ID(item, c.IDKey)))
	})
}

// common returns the ids of list that are also in other.
func common(list, other []any) []any {
	in := make(map[string]bool, len(other))
	for _, id := range other {
		in[Text(id)] = true
	}
	return slices.DeleteFunc(slices.Clone(list), func(id any) bool { return !in[Text(id)] })
}
