// Package jsondoc compares JSON documents path by path, and reverses the
// differences in a document that others may have changed since.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Masked stands in for a secret value.
const Masked = "[masked]"

// Object is a JSON object.
type Object = map[string]any

// Parse decodes one JSON value, keeping numbers as they are written.
func Parse(data []byte) (any, error) {
	var v any
	err := Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &v)
	return v, err
}

// Unmarshal is json.Unmarshal that keeps numbers as they are written.
func Unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the JSON value")
	}
	return nil
}

// Encode returns v as compact JSON. v must have come from Parse, or be made of the same types.
func Encode(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // these types always encode
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// Text returns a string as it is, null as "", and any other value as JSON.
func Text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	case json.Number:
		return string(v)
	case bool:
		return strconv.FormatBool(v)
	}
	return string(Encode(v))
}

// Keys returns an object's keys in order.
func Keys(o Object) []string { return slices.Sorted(maps.Keys(o)) }

// Clone returns a deep copy.
func Clone(v any) any {
	switch v := v.(type) {
	case Object:
		out := make(Object, len(v))
		for key, value := range v {
			out[key] = Clone(value)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, value := range v {
			out[i] = Clone(value)
		}
		return out
	}
	return v
}

// Leaves calls visit with the dotted name of every scalar in v. Scalars in an array share its name.
func Leaves(name string, v any, visit func(name string, value any)) {
	switch v := v.(type) {
	case Object:
		for _, key := range Keys(v) {
			Leaves(strings.TrimPrefix(name+"."+key, "."), v[key], visit)
		}
	case []any:
		for i, item := range v {
			if IsScalar(item) {
				visit(name, item)
			} else {
				Leaves(strings.TrimPrefix(name+"."+strconv.Itoa(i), "."), item, visit)
			}
		}
	default:
		visit(name, v)
	}
}

// HasMask reports whether part of v was masked.
func HasMask(v any) bool {
	found := false
	Leaves("", v, func(_ string, value any) { found = found || strings.Contains(Text(value), Masked) })
	return found
}

// IsScalar reports whether v is neither an object nor an array.
func IsScalar(v any) bool {
	switch v.(type) {
	case Object, []any:
		return false
	}
	return true
}

// Empty reports whether v is null or its type's zero value.
func Empty(v any) bool {
	switch v := v.(type) {
	case Object:
		return len(v) == 0
	case []any:
		return len(v) == 0
	case json.Number:
		return SameNumber(string(v), "0")
	}
	return v == nil || v == "" || v == false
}

// Equal reports whether two values are the same, whatever way their numbers are written.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case Object:
		b, ok := b.(Object)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || SameNumber(string(a), string(b)))
	}
	return a == b
}

// Share returns next, made of previous's own parts wherever the two are equal. Neither may be changed afterwards.
func Share(previous, next any) any {
	if reflect.DeepEqual(previous, next) {
		return previous
	}
	switch next := next.(type) {
	case Object:
		old, _ := previous.(Object)
		for key, value := range next {
			next[key] = Share(old[key], value)
		}
	case []any:
		old, _ := previous.([]any)
		for i := range min(len(old), len(next)) {
			next[i] = Share(old[i], next[i])
		}
	}
	return next
}
