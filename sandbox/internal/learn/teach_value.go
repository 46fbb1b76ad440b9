package learn

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// tree returns a JSON value of the undo with templates in place of this run's values.
func (d *derivation) tree(name string, v any) any {
	switch v := v.(type) {
	case jsondoc.Object:
		out := jsondoc.Object{}
		for _, key := range jsondoc.Keys(v) {
			out[key] = d.tree(key, v[key])
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = d.tree(name, item)
		}
		return out
	case nil:
		return nil
	}
	text := jsondoc.Text(v)
	if d.undo.Speaks(payload.GraphQL) && name == "query" {
		return payload.MapLiterals(payload.OneLine(text), func(literal string) string { return d.value("id", literal) })
	}
	if d.undo.Speaks(payload.GraphQL) && name == "operationName" || name == "jsonrpc" || text == d.undo.Which() {
		return v
	}
	if template := d.value(name, text); template != text {
		return template
	}
	return v
}

// values returns what a rule sets a field to.
func (d *derivation) values(name string, values []string) any {
	if len(values) == 1 {
		if template := d.value(name, values[0]); template != values[0] || d.undo.Body.Encoding != payload.JSON {
			return template
		}
		return d.typed(name, values[0])
	}
	if template, ok := d.old(name, values); ok {
		return template
	}
	list := []any{}
	for _, value := range values {
		list = append(list, d.value(name, value))
	}
	return list
}

// typed returns a constant of a JSON body with its type.
func (d *derivation) typed(name, text string) (constant any) {
	constant = text
	jsondoc.Leaves("", d.undo.Body.Doc, func(full string, value any) {
		_, number := value.(json.Number)
		if jsondoc.Text(value) == text && (number || guess.Leaf(full) == guess.Leaf(name)) {
			constant = value
		}
	})
	return constant
}

// value returns the template that gives a value of the undo in any run, or the value itself if it is a constant.
// name is its field's, or "" for a segment of a path.
func (d *derivation) value(name, value string) string {
	sent := d.edit.Lookup(name)
	if name != "" && !guess.IsReference(name) && isClientTime(value) {
		if template, ok := d.old(name, []string{value}); ok {
			return template
		} else if len(sent) == 1 {
			return "{sent." + d.edit.Plain(d.edit.Resolve(name)[0]) + "}"
		}
		return value
	}
	picks := name == "" || isPlace(name) || guess.MayBeID(value) || guess.IsReference(name) ||
		guess.Identifying.In(name)
	if id, ok := d.made.Find(value); ok && picks {
		return id.Template()
	}
	switch {
	case value == "" && len(sent) == 0, slices.Contains(d.undo.Selectors(), payload.Field{Name: name, Value: value}):
		return value
	case name != "" && slices.Equal(sent, []string{value}):
		return "{sent." + d.edit.Plain(d.edit.Resolve(name)[0]) + "}"
	case len(sent) > 0:
		if template, ok := d.old(name, []string{value}); ok {
			return template
		}
	}
	id, known := d.ids.Find(value)
	// A new object may get the number that its parent has. Only the undo's last id can be the new one.
	times := func(req *payload.Request) int { return strings.Count(req.URL.Path+"/", "/"+value+"/") }
	if known && picks && (name != "" || times(d.undo) <= times(d.edit)) {
		return id.Template()
	}
	if name == "" && !guess.LooksLikeID(value) && !d.mayVary(value) {
		return value
	}
	for _, f := range d.edit.Arguments() {
		if f.Value == value && !guess.LooksLikeID(value) && (picks || len(value) > len("false")) {
			return "{sent." + d.edit.Plain(f.Name) + "}"
		}
	}
	if picks {
		if template, ok := d.fresh(name, value); ok {
			return template
		}
	}
	if name != "" && len(sent) == 0 {
		if template, ok := d.old(name, []string{value}); ok {
			return template
		}
	}
	if known {
		return id.Template()
	}
	if template, ok := d.around(name, value); ok {
		return template
	}
	if opaque.MatchString(value) && strings.ContainsAny(value, "0123456789") && !guess.LooksLikeID(value) ||
		len(value) >= 16 && guess.LooksLikeID(value) {
		return d.token(name, value)
	}
	if guess.LooksLikeID(value) && (name == "" || guess.IsReference(name) || isPlace(name)) {
		d.fail("the undo names the object %s, and nothing that the pages have read shows where that id comes from; "+
			"open a page that lists it before you put the edit back", value)
	}
	return value
}

// isClientTime reports whether a value is the present time, or today's date, as a page's script may send it.
func isClientTime(value string) bool {
	day, err := time.Parse(time.DateOnly, value)
	return guess.IsNow(value) || err == nil && time.Since(day).Abs() < 48*time.Hour
}

// around returns the template for a value that wraps an id, as a serialised list of the selected rows does.
func (d *derivation) around(name, value string) (template string, ok bool) {
	numbers := digits.FindAllString(value, -1)
	if name == "" || len(numbers) == 0 || !strings.ContainsAny(value, "[{") {
		return "", false
	}
	id := numbers[len(numbers)-1] // those before it are counts and positions
	before, after, found := CutAt(value, id)
	if known, isKnown := slices.Concat(d.made, d.ids).Find(id); found && isKnown {
		return before + known.Template() + after, true
	}
	if found {
		template, ok = d.fresh(name, id)
	}
	return before + template + after, ok
}

var digits = regexp.MustCompile(`\d+`)

var opaque = regexp.MustCompile(`^[\w+/=\\-]{10,}$`)

// mayVary reports whether a word in the undo's path could be another next time: a name made from what the edit sent,
// or an action that has taken the place of the edit's.
func (d *derivation) mayVary(segment string) bool {
	if strings.Contains(d.edit.URL.Path+"/", "/"+segment+"/") {
		return false
	}
	squeezed := func(text string) string { return strings.Join(guess.Split(text), "") }
	named := slices.ContainsFunc(d.edit.Arguments(), func(f payload.Field) bool {
		return squeezed(f.Value) != "" && strings.HasPrefix(squeezed(segment), squeezed(f.Value))
	})
	replaces := slices.ContainsFunc(d.differences, func(c difference) bool {
		return slices.Contains(c.vanished(), d.edit.URL.Path) && slices.Contains(c.appeared(), d.undo.URL.Path)
	})
	return named || replaces && path.Base(d.undo.URL.Path) == segment || strings.ContainsAny(segment, "0123456789")
}

// key returns the template for a field's name, which for a new row of a form has that row's number.
func (d *derivation) key(name string) string {
	if row, _ := guess.Row(name); row != "" {
		if template, ok := d.fresh("field", name); ok {
			return template
		}
	} else if list, id := guess.Picked(name); id != "" {
		if template, ok := d.fresh("field", name); ok {
			return template
		} else if template, ok := d.fresh("id", id); ok {
			return list + "[" + template + "]"
		}
		d.fail("the undo deletes %s, and nothing that the pages have read shows that the edit made it", id)
	}
	return name
}

// address returns the template for a URL of the undo.
func (d *derivation) address(address string) string {
	if slices.ContainsFunc(d.undo.Query, func(f payload.Field) bool { return payload.IsToken(f.Name) }) {
		// A link with a token of its own is taken from the page as a whole.
		link, ok := d.best(func(c difference) (int, bool) {
			appeared := slices.Compact(c.appeared())
			if len(appeared) != 1 {
				return 0, false
			}
			u, err := d.undo.URL.Parse(appeared[0])
			return 0, err == nil && u.String() == d.undo.URL.String() && strings.Contains(appeared[0], "/")
		})
		if ok {
			d.proven = true
			return "{new." + d.watch("link", link.Probe) + "}"
		}
	}
	// A token may come before the id that picks it.
	MapURL(address, func(name, value string) string {
		if !payload.IsToken(name) {
			d.value(name, value)
		}
		return value
	})
	return MapURL(address, func(name, value string) string {
		if payload.IsToken(name) {
			return d.token(name, value)
		}
		return d.value(name, value)
	})
}

// fresh watches the place where a value has appeared with the edit.
func (d *derivation) fresh(name, value string) (template string, ok bool) {
	found, ok := d.best(func(c difference) (int, bool) {
		p, suits := c.newly(value)
		suits = suits && !Mentions(p.CSS, value) // that selector would find only this run's object
		// A list that had members before is surely one, and a count or a position may equal an id by chance.
		n := 0
		if len(c.restored.Values) == 0 {
			n += 3
		}
		if p.Regex != "" {
			n += 2
		}
		if guess.LooksLikeID(value) && len(c.vanished()) > 0 {
			n += 20
		}
		if strings.Contains(strings.Join(c.appeared(), " "), d.undo.URL.Path) {
			n -= 10 // the page offers this undo for just the objects of this kind
		}
		plain := guess.IsID(c.edited.Name) || guess.IsReference(c.edited.Name) || c.Attr == "value" || p.Regex != ""
		// A link's ?reset=1 is a switch, and only by chance what another field sends.
		if lead, _, inQuery := strings.Cut(p.Regex, "="); inQuery && (value == "0" || value == "1") {
			suits = suits && (guess.IsReference(lead) || SharesWord(lead, name))
		}
		return n, suits && (plain || !guess.LooksLikeID(value) && name != "") &&
			slices.Equal(slices.Compact(minus(c.edited.Read(p, d.ids), c.restored.Read(p, d.ids))), []string{value})
	})
	if !ok {
		return "", false
	}
	if name == "" && !guess.MayBeID(value) {
		name = "next"
	} else if name != "field" {
		name = "id"
	}
	p, _ := found.newly(value)
	id := ID{Name: "new." + d.watch(name, p), Value: value, Own: true}
	d.made, d.proven = append(d.made, id), true
	return id.Template(), true
}

// old watches the place that had these values before the edit.
func (d *derivation) old(name string, values []string) (template string, ok bool) {
	sent := d.edit.Lookup(name)
	found, ok := d.best(func(c difference) (int, bool) {
		n := 0
		if Likeness(c.edited.Name, name) == 0 {
			n += 5
		}
		if !d.isAboutEdit(c.edited) {
			n += 30
		}
		if len(sent) > 0 && !c.edited.Shows(sent) {
			n += 30 // the server may have tidied it
		}
		// Only a place that follows the field can be trusted to hold its old value.
		follows := len(sent) > 0 && c.edited.Shows(sent) || Likeness(c.edited.Name, name) > 0
		oneOfMany := c.edited.Listed && len(values) <= 1 && len(c.edited.Values) > 1 && c.edited.Kind == Switch
		return n, follows && !oneOfMany && c.restored.Shows(values)
	})
	if !ok {
		return "", false
	}
	d.moved, d.proven = append(d.moved, found.restored), true
	return "{old." + d.watch(name, found.Probe) + "}", true
}
