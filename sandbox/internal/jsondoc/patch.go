package jsondoc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ApplyPatch returns a copy of doc after a JSON Patch (RFC 6902) made of add,
// replace, remove and test operations.
func ApplyPatch(doc, patch any) (any, error) {
	operations, ok := patch.([]any)
	if !ok {
		return nil, errors.New("a JSON Patch is a list of operations")
	}
	doc = Clone(doc)
	for _, item := range operations {
		operation, _ := item.(Object)
		op, pointer := Text(operation["op"]), Text(operation["path"])
		if op == "test" {
			continue
		}
		if op != "add" && op != "replace" && op != "remove" || !strings.HasPrefix(pointer, "/") {
			return nil, fmt.Errorf("the JSON Patch operation %q on %q cannot be reversed", op, pointer)
		}
		if doc, ok = apply(doc, strings.Split(pointer[1:], "/"), op, operation["value"]); !ok {
			return nil, fmt.Errorf("the JSON Patch names %s, which the record does not have", pointer)
		}
	}
	return doc, nil
}

func apply(v any, tokens []string, op string, value any) (_ any, ok bool) {
	key, last := strings.NewReplacer("~1", "/", "~0", "~").Replace(tokens[0]), len(tokens) == 1
	switch v := v.(type) {
	case Object:
		switch {
		case !last:
			v[key], ok = apply(v[key], tokens[1:], op, value)
			return v, ok
		case op == "remove":
			delete(v, key)
		default:
			v[key] = value
		}
		return v, true
	case []any:
		i, err := strconv.Atoi(strings.Replace(key, "-", strconv.Itoa(len(v)), 1))
		switch {
		case err != nil || i > len(v) || i == len(v) && (!last || op != "add"):
			return v, false
		case !last:
			v[i], ok = apply(v[i], tokens[1:], op, value)
			return v, ok
		case op == "add":
			return slices.Insert(v, i, value), true
		case op == "remove":
			return without(v, i), true
		}
		v[i] = value
		return v, true
	}
	return v, false
}

// MakePatch returns the JSON Patch that turns the object from into to, key by key.
func MakePatch(from, to Object) []any {
	var patch []any
	pointer := func(key string) string { return "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key) }
	for _, key := range Keys(to) {
		if old, ok := from[key]; !ok {
			patch = append(patch, Object{"op": "add", "path": pointer(key), "value": to[key]})
		} else if !Equal(old, to[key]) {
			patch = append(patch, Object{"op": "replace", "path": pointer(key), "value": to[key]})
		}
	}
	for _, key := range Keys(from) {
		if _, ok := to[key]; !ok {
			patch = append(patch, Object{"op": "remove", "path": pointer(key)})
		}
	}
	return patch
}
