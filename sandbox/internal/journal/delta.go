package journal

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// A shorter text is stored whole.
const longText = 200

// delta turns one JSON value into another, exactly.
type delta struct {
	// To has the one new value.
	To []any `json:"to,omitempty"`
	// In has the changes to an object's members or an array's items, and Drop the members that go.
	In   map[string]*delta `json:"in,omitempty"`
	Drop []string          `json:"drop,omitempty"`
	// Keep has how many items of an array, or bytes of a text, stay at its start and at its end. Put goes between.
	Keep []int `json:"keep,omitempty"`
	Put  any   `json:"put,omitempty"`
}

// between returns the delta from old to next, or nil if they are the same.
func between(old, next any) *delta {
	d := &delta{In: map[string]*delta{}}
	member := func(key string, old, next any) {
		if inner := between(old, next); inner != nil {
			d.In[key] = inner
		}
	}
	oldObject, wasObject := old.(jsondoc.Object)
	oldList, wasList := old.([]any)
	oldText, _ := old.(string)
	switch next := next.(type) {
	case jsondoc.Object:
		if !wasObject {
			return &delta{To: []any{next}}
		}
		for key, value := range next {
			if was, ok := oldObject[key]; ok {
				member(key, was, value)
			} else {
				d.In[key] = &delta{To: []any{value}}
			}
		}
		d.Drop = slices.DeleteFunc(jsondoc.Keys(oldObject), func(key string) bool {
			_, stays := next[key]
			return stays
		})
	case []any:
		if !wasList {
			return &delta{To: []any{next}}
		} else if len(oldList) != len(next) {
			same := func(i, k int) bool { return reflect.DeepEqual(oldList[i], next[k]) }
			head, tail := commonEnds(len(oldList), len(next), same)
			return &delta{Keep: []int{head, tail}, Put: next[head : len(next)-tail]}
		}
		for i := range next {
			member(strconv.Itoa(i), oldList[i], next[i])
		}
	default:
		if text, _ := next.(string); len(text) > longText && len(oldText) > longText && text != oldText {
			return betweenTexts(oldText, text)
		} else if !jsondoc.IsScalar(old) || old != next {
			return &delta{To: []any{next}}
		}
	}
	if len(d.In)+len(d.Drop) == 0 {
		return nil
	}
	return d
}

func betweenTexts(old, next string) *delta {
	head, tail := commonEnds(len(old), len(next), func(i, k int) bool { return old[i] == next[k] })
	for head > 0 && head < len(next) && !utf8.RuneStart(next[head]) {
		head--
	}
	for tail > 0 && !utf8.RuneStart(next[len(next)-tail]) {
		tail--
	}
	return &delta{Keep: []int{head, tail}, Put: next[head : len(next)-tail]}
}

// commonEnds counts the equal items at the start and at the end of two sequences.
func commonEnds(a, b int, equal func(i, k int) bool) (head, tail int) {
	for head < min(a, b) && equal(head, head) {
		head++
	}
	for head+tail < min(a, b) && equal(a-1-tail, b-1-tail) {
		tail++
	}
	return head, tail
}

var errDelta = errors.New("it does not fit the entry that it refers to")

// patched returns old after an encoded delta. It shares with old what stays.
func patched(old any, encoded []byte) (any, error) {
	var d *delta
	if err := jsondoc.Unmarshal(encoded, &d); err != nil {
		return nil, err
	}
	return d.apply(old)
}

func (d *delta) apply(old any) (_ any, err error) {
	if d == nil {
		return old, nil
	} else if len(d.To) == 1 {
		return d.To[0], nil
	}
	keeps := func(length int) bool {
		return len(d.Keep) == 2 && min(d.Keep[0], d.Keep[1]) >= 0 && d.Keep[0] <= length-d.Keep[1]
	}
	switch old := old.(type) {
	case jsondoc.Object:
		next := maps.Clone(old)
		for _, key := range d.Drop {
			delete(next, key)
		}
		for key, inner := range d.In {
			if next[key], err = inner.apply(old[key]); err != nil {
				return nil, err
			}
		}
		return next, nil
	case []any:
		if put, _ := d.Put.([]any); keeps(len(old)) {
			return append([]any{}, slices.Concat(old[:d.Keep[0]], put, old[len(old)-d.Keep[1]:])...), nil
		}
		next := slices.Clone(old)
		for key, inner := range d.In {
			i, err := strconv.Atoi(key)
			if err != nil || i < 0 || i >= len(old) {
				return nil, errDelta
			}
			if next[i], err = inner.apply(old[i]); err != nil {
				return nil, err
			}
		}
		return next, nil
	case string:
		if keeps(len(old)) {
			return old[:d.Keep[0]] + jsondoc.Text(d.Put) + old[len(old)-d.Keep[1]:], nil
		}
	}
	return nil, errDelta
}
