// Package jsondoc compares JSON documents path by path, and reverses the
// differences in a document that others may have changed since.
package jsondoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
)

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
func Clone(v any) any { return Mask(v, func(string) bool { return false }) }

// Mask returns a deep copy in which the values under secret keys are field.Masked.
func Mask(v any, secret func(key string) bool) any {
	switch v := v.(type) {
	case Object:
		out := make(Object, len(v))
		for key, value := range v {
			if _, flag := value.(bool); !flag && secret(key) && !Empty(value) {
				out[key] = field.Masked
			} else {
				out[key] = Mask(value, secret)
			}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, value := range v {
			out[i] = Mask(value, secret)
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
	Leaves("", v, func(_ string, value any) { found = found || value == field.Masked })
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
		return field.SameNumber(string(v), "0")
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
		return ok && (a == b || field.SameNumber(string(a), string(b)))
	}
	return a == b
}

// Stored reports whether served is what a server could have made of sent: its
// scalars normalised, its lists of scalars sorted, and keys of the server's own added.
func Stored(sent, served any) bool {
	if sent == field.Masked || Empty(sent) && Empty(served) {
		return true
	}
	switch sent := sent.(type) {
	case Object:
		served, ok := served.(Object)
		shared := 0
		for key, value := range sent {
			if other, has := served[key]; has && !field.IsLock(key) {
				shared++
				ok = ok && Stored(value, other)
			}
		}
		return ok && shared > 0
	case []any:
		served, ok := served.([]any)
		return ok && (slices.EqualFunc(sent, served, Stored) || slices.EqualFunc(sortedSet(sent), sortedSet(served), field.Stored))
	}
	if id := ID(served, "id"); id != "" {
		return id == Text(sent) // a reference, served as the object that it refers to
	}
	return IsScalar(served) && field.Stored(Text(sent), Text(served))
}

func sortedSet(list []any) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = strings.ToLower(strings.TrimSpace(Text(item)))
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
