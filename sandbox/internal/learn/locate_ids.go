package learn

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
)

// ID is a value by which a write picks an object.
type ID struct {
	// Name is the value's template without its braces, such as "id" or "sent.taskId".
	Name, Value string
	// Field is the argument's full name, or "" for a part of the path.
	Field string
	// Own says that it is named like the id of the object that is written to, rather than of a related one.
	Own bool
}

// Template returns what stands for the value in a rule.
func (id ID) Template() string { return "{" + id.Name + "}" }

// IDs lists a write's ids, those of its own object first.
type IDs []ID

var (
	generated = regexp.MustCompile(`^[\w-]{8,}$`)
	simple    = regexp.MustCompile(`^[\w.:=@/+-]{1,200}$`)
)

// IDsOf returns the ids among a request's arguments, and its pattern's variables.
func IDsOf(req *payload.Request, vars map[string]string) (ids IDs) {
	arguments := req.Arguments()
	for _, f := range arguments {
		name := req.Plain(f.Name)
		if len(req.Lookup(name)) != 1 || !simple.MatchString(f.Value) || guess.IsNow(f.Value) && !guess.IsID(name) {
			continue
		}
		opaque := guess.LooksLikeID(f.Value) ||
			generated.MatchString(f.Value) && strings.ContainsAny(f.Value, "0123456789")
		first := name == "0" && (opaque || len(arguments) > 1)
		inQuery := payload.Group(req.Query).Has(f.Name) && opaque && !guess.Paging.In(name)
		if own := first || guess.IsID(name) || name == "slug"; own || guess.IsReference(name) || inQuery {
			ids = append(ids, ID{Name: "sent." + name, Value: f.Value, Field: f.Name, Own: own})
		}
	}
	// Of a path's ids, the last is the object's own.
	names := slices.Sorted(maps.Keys(vars))
	slices.SortStableFunc(names, func(a, b string) int {
		return strings.LastIndex(req.URL.RequestURI(), vars[b]) - strings.LastIndex(req.URL.RequestURI(), vars[a])
	})
	for i, name := range names {
		ids = append(ids, ID{Name: name, Value: vars[name], Own: i == 0 && guess.MayBeID(vars[name])})
	}
	own := slices.DeleteFunc(slices.Clone(ids), func(id ID) bool { return !id.Own })
	return append(own, slices.DeleteFunc(ids, func(id ID) bool { return id.Own })...)
}

// Vars returns the values of the ids' templates.
func (ids IDs) Vars() record.Vars {
	vars := record.Vars{}
	for _, id := range ids {
		vars[id.Name] = id.Value
	}
	return vars
}

// Find returns the first id with this value.
func (ids IDs) Find(value string) (ID, bool) {
	i := slices.IndexFunc(ids, func(id ID) bool { return id.Value == value })
	if i < 0 {
		return ID{}, false
	}
	return ids[i], true
}

// Mentions reports whether a text has the value, and not as part of a longer word or number.
func Mentions(text, value string) bool {
	_, _, found := CutAt(text, value)
	return found
}

// CutAt cuts a text around its last mention of value.
func CutAt(text, value string) (before, after string, found bool) {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) &&
			(text[i] >= '0' && text[i] <= '9' || text[i]|0x20 >= 'a' && text[i]|0x20 <= 'z')
	}
	for end := len(text); value != ""; {
		at := strings.LastIndex(text[:end], value)
		if at < 0 {
			break
		}
		if !inWord(at-1) && !inWord(at+len(value)) {
			return text[:at], text[at+len(value):], true
		}
		end = at + len(value) - 1
	}
	return text, "", false
}
