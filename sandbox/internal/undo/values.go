package undo

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// Blank reports whether values hold nothing but white space.
func Blank(values []string) bool { return strings.TrimSpace(strings.Join(values, "")) == "" }

// List joins values for a person to read.
func List(values []string) string { return strings.Join(values, ", ") }

// Minus returns the values of a that b lacks, counting repeats.
func Minus(a, b []string) (rest []string) {
	count := make(map[string]int, len(b))
	for _, value := range b {
		count[value]++
	}
	for _, value := range a {
		if count[value]--; count[value] < 0 {
			rest = append(rest, value)
		}
	}
	return rest
}

// IsOneOf reports whether word is in the space-separated list, whatever its case.
func IsOneOf(word, words string) bool {
	return slices.Contains(strings.Fields(words), strings.ToLower(word))
}

// Values returns texts as a JSON list.
func Values(texts []string) []any {
	out := make([]any, len(texts))
	for i, text := range texts {
		out[i] = text
	}
	return out
}

// Texts returns the items of a JSON list, or any other value alone, as text.
func Texts(value any) []string {
	items, ok := value.([]any)
	if !ok {
		return []string{jsondoc.Text(value)}
	}
	out := make([]string, len(items))
	for i, item := range items {
		out[i] = jsondoc.Text(item)
	}
	return out
}

// JSONFields returns the object that holds a JSON body's fields, inside its one wrapper if it has one.
func JSONFields(doc any) jsondoc.Object {
	o, _ := doc.(jsondoc.Object)
	if key := Wrapper(o); key != "" {
		return o[key].(jsondoc.Object)
	}
	return o
}

// Wrapper returns the key of an object's only member that is more than a token, if that is an object too.
func Wrapper(o jsondoc.Object) string {
	keys := slices.DeleteFunc(jsondoc.Keys(o), func(key string) bool {
		return !payload.IsData(key, jsondoc.Text(o[key]))
	})
	if len(keys) != 1 {
		return ""
	}
	if _, ok := o[keys[0]].(jsondoc.Object); !ok {
		return ""
	}
	return keys[0]
}

// TypedLike gives text the JSON type that the application's own request used.
func TypedLike(like any, values []string) any {
	text := List(values)
	switch like := like.(type) {
	case []any:
		items := make([]any, len(values))
		for i := range values {
			items[i] = TypedLike(append(slices.Clip(like), "")[0], values[i:i+1])
		}
		return items
	case bool:
		return !guess.Stored(text, "false")
	case json.Number:
		if number, err := jsondoc.Parse([]byte(text)); err == nil && guess.SameNumber(text, text) {
			return number
		} else if text == "" {
			return nil
		}
	case nil:
		if text == "" {
			return nil
		}
	}
	return text
}

// FormAsDocument makes a document of form fields that were sent to a JSON resource.
func FormAsDocument(fields []payload.Field, read any) (any, error) {
	doc := jsondoc.Object{}
	if i := slices.IndexFunc(fields, func(f payload.Field) bool { return f.File && f.Value != "" }); i >= 0 {
		return nil, &Unreadable{Reason: fields[i].Name + " is a file, which cannot be read back"}
	}
	for name, values := range payload.Group(fields) {
		if payload.IsData(name, List(values)) {
			like, ok := JSONFields(read)[name]
			if !ok {
				like = ""
			}
			doc[name] = TypedLike(like, values)
		}
	}
	return doc, nil
}

// OwnID returns the id that an object has at its top, or "".
func OwnID(o jsondoc.Object) string {
	for _, key := range guess.IDKeys {
		if id := jsondoc.ID(o, key); id != "" {
			return id
		}
	}
	return ""
}

// ObjectID returns the id of an object, which may be wrapped.
func ObjectID(doc any) string {
	o, _ := doc.(jsondoc.Object)
	if id := OwnID(o); id != "" {
		return id
	}
	for _, key := range jsondoc.Keys(o) {
		if inner, ok := o[key].(jsondoc.Object); ok && (len(o) <= 3 || key == "data") && key != "meta" {
			return ObjectID(inner)
		}
	}
	return ""
}

// Compare says how a value that is served relates to the one that a write sent in place of old.
func Compare(old, sent, served any) Relation {
	oldList, _ := old.([]any)
	sentList, _ := sent.([]any)
	switch {
	case jsondoc.Equal(sent, served):
		return Own
	case len(oldList) > 1 && len(oldList) == len(sentList) && guess.StoredJSON(old, sent):
		// The write changed little but the order, so no other order is what it left.
		if slices.EqualFunc(Texts(sent), Texts(served), guess.Stored) {
			return Likely
		}
	case guess.StoredJSON(sent, served):
		return Likely
	}
	return Other
}

// ByPath words a difference in a JSON state. Values whose texts are the same are given as JSON.
func ByPath(d jsondoc.Change) Leftover {
	left := Leftover{Field: d.Path.String(), Old: jsondoc.Text(d.Old), Now: jsondoc.Text(d.New)}
	if left.Old == left.Now {
		left.Old, left.Now = string(jsondoc.Encode(d.Old)), string(jsondoc.Encode(d.New))
	}
	if d.Kind == jsondoc.Added && left.Old != "" {
		left.Old = "absent"
	} else if d.Kind == jsondoc.Removed && left.Now != "" {
		left.Now = "absent"
	}
	return left
}
