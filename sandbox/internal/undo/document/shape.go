package document

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// align finds the resource inside what was read and what was sent, either of which may be wrapped.
func (u *Undoer) align(read any, sent jsondoc.Object) (resource, fields jsondoc.Object) {
	resource, _ = read.(jsondoc.Object)
	fields = sent
	top, best := resource, overlap(resource, sent)
	if key := undo.Wrapper(sent); key != "" && top["id"] == nil {
		// Both have the same envelope. Any other lone key may be one part of a document.
		inner, ok := top[key].(jsondoc.Object)
		if ok && (key == "data" || inner["id"] != nil && onlyBookkeeping(top, key)) {
			u.Root, u.Wrapper = jsondoc.Path{{Key: key}}, key
			return inner, sent[key].(jsondoc.Object)
		}
	}
	if best == len(sent) {
		return resource, fields
	}
	for _, wrap := range slices.Compact([]string{"", undo.Wrapper(sent)}) {
		inner := sent
		if wrap != "" {
			inner = sent[wrap].(jsondoc.Object)
		}
		for _, key := range append([]string{""}, jsondoc.Keys(top)...) {
			candidate, root := top, jsondoc.Path(nil)
			if key != "" {
				// Inside an object with an id of its own, a nested one is another object.
				if candidate, _ = top[key].(jsondoc.Object); top["id"] != nil {
					continue
				}
				root = jsondoc.Path{{Key: key}}
			}
			if n := overlap(candidate, inner); n > best {
				resource, fields, best, u.Root, u.Wrapper = candidate, inner, n, root, wrap
			}
		}
	}
	return resource, fields
}

func onlyBookkeeping(o jsondoc.Object, but string) bool {
	isData := func(key string) bool { return key != but && !guess.IsBookkeeping(key) }
	return !slices.ContainsFunc(jsondoc.Keys(o), isData)
}

func overlap(a, b jsondoc.Object) (n int) {
	for key := range b {
		if _, ok := a[key]; ok {
			n++
		}
	}
	return n
}

// keepsAny tells a list that replaces the one read from a batch that is added to it.
func keepsAny(read, sent any) bool {
	old, _ := read.([]any)
	next, _ := sent.([]any)
	key := jsondoc.IDKey(old, next)
	return len(next) > 0 && slices.ContainsFunc(old, func(item any) bool {
		return slices.ContainsFunc(next, func(other any) bool {
			return key != "" && jsondoc.ID(item, key) == jsondoc.ID(other, key) || jsondoc.Equal(item, other)
		})
	})
}

func sameShape(a, b any) bool {
	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	if isListA && isListB {
		return len(listA) == 0 || len(listB) == 0 || jsondoc.IsScalar(listA[0]) == jsondoc.IsScalar(listB[0])
	}
	return a == nil || b == nil || jsondoc.IsScalar(a) && jsondoc.IsScalar(b)
}

func increment(version any) any {
	n, err := strconv.ParseInt(jsondoc.Text(version), 10, 64)
	if err != nil {
		return version
	}
	return json.Number(strconv.FormatInt(n+1, 10))
}
