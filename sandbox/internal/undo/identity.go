package undo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/pattern"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Identity returns the fields that say which object a state is of. One URL may serve several, as /workspace serves
// whichever the session has opened last.
func Identity(w *Write, state any) jsondoc.Object {
	fields, identity := identifiers(state), jsondoc.Object{}
	segments := pattern.Segments(w.Target())
	pinned := slices.ContainsFunc(segments, guess.LooksLikeID) || w.Target().RawQuery != ""
	isRecord := fields["id"] != nil || guess.Personal.In(w.Target().Path) // whose "company" is data
	isCurrent := func(word string) bool { return guess.Tenants.Has(word) || slices.Contains(segments, word) }
	for name, value := range fields {
		words := guess.Split(name)
		names := len(words) == 1 && !isRecord ||
			len(words) == 2 && (guess.IsReference(name) || !isRecord && guess.Handles.Has(words[1]))
		ofTenant := names && isCurrent(words[0])
		if guess.IsID(name) && name == guess.Leaf(name) || !pinned && (ofTenant || guess.Handles.Has(name)) {
			identity[name] = value
		}
	}
	// For want of an id, the name of something that a session may have a current one of.
	if len(identity) == 0 && !pinned {
		inPath := (guess.Tenants + " " + guess.Current).In(w.Target().Path)
		for name, value := range fields {
			if words := guess.Split(name); IsName(name) && (inPath && len(words) == 1 || !isRecord && len(words) == 2 && guess.Switched.Has(words[0])) {
				identity[name] = value
			}
		}
	}
	if len(identity) == 0 {
		return nil
	}
	return identity
}

// IsName reports whether an Identity has this field for want of an id.
func IsName(field string) bool {
	words := guess.Split(field)
	return len(words) > 0 && len(words) <= 2 && guess.Titles.Has(words[len(words)-1])
}

// identifiers returns a state's scalars, and the ids of the objects in it.
func identifiers(state any) jsondoc.Object {
	fields := jsondoc.Object{}
	for name, value := range JSONFields(state) {
		if id := jsondoc.ID(value, "id"); id != "" {
			fields[name+".id"] = id
		} else if _, isFlag := value.(bool); jsondoc.IsScalar(value) && !isFlag && !jsondoc.Empty(value) {
			fields[name] = jsondoc.Text(value)
		}
	}
	return fields
}

// CheckSame fails if a state is of another object than the one with this identity, other than by the write's doing.
func CheckSame(j *Job, identity jsondoc.Object, state any, where string) error {
	now := identifiers(state)
	for _, name := range jsondoc.Keys(identity) {
		was, is := jsondoc.Text(identity[name]), jsondoc.Text(now[name])
		set := slices.ContainsFunc(j.Write.Changes(), func(c payload.Change) bool {
			return guess.FieldIs(strings.TrimSuffix(name, ".id"), c.Field) || !guess.IsReference(name) && isSlugOf(c.New, is)
		})
		echoed := j.Step.Shown != nil && j.Step.Shown.In == InAnswer &&
			slices.ContainsFunc(j.Step.Shown.Changes, func(c jsondoc.Change) bool { return c.Path.String() == name })
		if is != was && is != "" && !set && !echoed && !guess.FieldIn(j.Write.Ignore, name) {
			return &Unreadable{Reason: fmt.Sprintf("%s serves another object by now (%s is %q, and was %q), which was "+
				"left alone; go back to the first one before the test ends, or before `loaner recover`", where, name, is, was)}
		}
	}
	return nil
}
