package jsondoc

import "strings"

// Place identifies where a change is. An array's order and its unnamed elements are places apart from its elements.
func (c Change) Place() string {
	var b strings.Builder
	for _, s := range c.Path {
		b.WriteString(s.Key + "\x01" + s.ID + "\x00")
	}
	if c.Kind == Reordered || c.Kind == Appended {
		b.WriteString("\x02" + string(c.Kind))
	}
	return b.String()
}

// Places is a set of places in a document. The zero value is empty.
type Places struct {
	exact map[string]Change
	above map[string]bool
}

// PlacesOf returns the places of the changes.
func PlacesOf(changes ...Change) Places {
	var p Places
	p.Add(changes...)
	return p
}

// Everywhere returns the set that touches every change.
func Everywhere() Places { return PlacesOf(Change{}) }

// Add adds the places of the changes.
func (p *Places) Add(changes ...Change) {
	if p.exact == nil {
		p.exact, p.above = map[string]Change{}, map[string]bool{}
	}
	for _, c := range changes {
		p.exact[c.Place()] = c
		for n := range len(c.Path) + 1 {
			p.above[Change{Path: c.Path[:n]}.Place()] = true
		}
	}
}

// AddAll adds the places of another set.
func (p *Places) AddAll(other Places) {
	for _, c := range other.exact {
		p.Add(c)
	}
}

// Over returns the change that was added for c's place, or for one that contains it.
func (p Places) Over(c Change) (Change, bool) {
	found, ok := p.exact[c.Place()]
	for n := len(c.Path); n >= 0 && !ok; n-- {
		found, ok = p.exact[Change{Path: c.Path[:n]}.Place()]
	}
	return found, ok
}

// Touches reports whether c is at one of the places, inside one, or around one.
func (p Places) Touches(c Change) bool {
	_, inside := p.Over(c)
	return inside || p.above[c.Place()]
}

// Value is what a document has at a place.
type Value struct {
	Value   any
	Present bool
}

// Equal tells an absent value from null.
func (v Value) Equal(other Value) bool {
	return v.Present == other.Present && Equal(v.Value, other.Value)
}

// At returns what the document has at a change's place. For an order, that is the order of the ids that c lists.
func (d *Doc) At(c Change) Value {
	value, present := d.Get(c.Path)
	if list, ok := value.([]any); ok && c.Kind == Reordered {
		listed, _ := c.Old.([]any)
		value = common(ids(list, c.IDKey), listed)
	}
	return Value{value, present}
}

// Element reports whether the change is that a whole element of an array came or went.
func (c Change) Element() bool {
	return len(c.Path) > 0 && c.Path[len(c.Path)-1].ID != "" && (c.Kind == Added || c.Kind == Removed)
}

// Parent returns the path of what holds the value at p.
func (p Path) Parent() Path { return p[:max(0, len(p)-1)] }

// Without returns a copy of an object that lacks key. Any other value is returned as it is.
func Without(v any, key string) any {
	o, ok := v.(Object)
	if !ok {
		return v
	}
	out := make(Object, len(o))
	for k, value := range o {
		if k != key {
			out[k] = value
		}
	}
	return out
}
