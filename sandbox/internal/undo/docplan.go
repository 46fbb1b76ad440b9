package undo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// docStep undoes a write to a resource that answers a GET with JSON, or with plain text.
type docStep struct {
	// Root leads to the resource inside the answer to a GET.
	Root jsondoc.Path `json:"root,omitempty"`
	// Body has the encoding, and what was sent beside the resource: a wrapper, tokens.
	Body payload.Body `json:"body"`
	// Wrapper is the key in Body that the resource goes under.
	Wrapper string `json:"wrapper,omitempty"`
	// Keys are the resource's keys that were sent, and Counted the versions that the client raises.
	Keys    []string `json:"keys,omitempty"`
	Counted []string `json:"counted,omitempty"`
	// IfMatch says that the write was conditional: on the ETag or, failing that, on the value of the key Tag.
	IfMatch bool   `json:"if_match,omitempty"`
	Tag     string `json:"tag,omitempty"`
	Quoted  bool   `json:"quoted,omitempty"`
	// IfUnmodified says that it was conditional on Last-Modified.
	IfUnmodified bool `json:"if_unmodified,omitempty"`
	// Changes are what the request asks for. Incidental changes are keys that it
	// leaves out or adds empty, which the server may or may not act on.
	Changes    []jsondoc.Change `json:"changes,omitempty"`
	Incidental []jsondoc.Change `json:"incidental,omitempty"`

	before any
}

func (s *docStep) changes() []Change {
	changes := make([]Change, len(s.Changes))
	for i, c := range s.Changes {
		changes[i] = Change{Field: c.Path.String(), Old: oldText(c), New: jsondoc.Text(c.New), Values: texts(c.New), Wrapper: s.Wrapper}
	}
	return changes
}

func oldText(c jsondoc.Change) string {
	if c.Kind == jsondoc.Appended {
		return ""
	}
	return jsondoc.Text(c.Old)
}

func (s *docStep) isPatch() bool { return strings.Contains(s.Body.Type, "json-patch") }

// readDoc returns nil for an answer that is not a document.
func (c *Client) readDoc(ctx context.Context, w *Write, u *url.URL, asText bool) (any, *Answer, error) {
	header := w.readHeader(u)
	if !asText && !strings.Contains(header.Get("Accept"), "json") {
		header.Set("Accept", acceptJSON)
	}
	a, err := c.get(ctx, u, header)
	if err != nil || !a.ok() {
		return nil, a, err
	}
	if asText && !strings.Contains(a.Header.Get("Content-Type"), "html") {
		return string(a.Body), a, nil
	}
	doc, _ := a.json()
	return doc, a, nil
}

func (p *planner) planDoc(ctx context.Context) error {
	if IsAction(p.req.URL) && !p.wasRead(p.req.URL) {
		return &Unreadable{Absent: true, Reason: "its URL names an action, not something that can be read back"}
	}
	body := p.req.Body
	read, answer, err := p.readDoc(ctx, p.w, p.req.URL, body.Encoding == payload.Text)
	if unreadable := new(Unreadable); errors.As(err, &unreadable) {
		unreadable.Absent = true
	}
	switch {
	case err != nil:
		return err
	case read == nil && answer.gone() && p.req.Verb == http.MethodPut && !p.ruled:
		return p.planPut(ctx)
	case read == nil:
		return &Unreadable{Absent: true, Reason: fmt.Sprintf("GET %s answers %d and no JSON, so the record cannot be read", p.w.URL, answer.Status)}
	}

	s := &docStep{Body: payload.Body{Encoding: body.Encoding, Type: body.Type}}
	tag := p.req.Header.Get("If-Match")
	s.IfMatch, s.IfUnmodified = tag != "", p.req.Header.Get("If-Unmodified-Since") != ""
	sent := body.Doc
	switch {
	case s.isPatch():
		if sent, err = jsondoc.ApplyPatch(read, sent); err != nil {
			return &Unreadable{Reason: err.Error()}
		}
		s.Changes = jsondoc.Diff(read, sent)
	case body.IsForm():
		if sent, err = formAsDoc(body.Fields, read); err != nil {
			return err
		}
		s.Body.Fields = slices.DeleteFunc(slices.Clone(body.Fields), isData)
		fallthrough
	default:
		if err = p.compareDoc(s, read, sent); err != nil {
			if p.addsTo(read) && !p.ruled {
				return p.planCreate(ctx, read, answer)
			}
			return err
		}
	}
	s.before, _ = (&jsondoc.Doc{Root: read}).Get(s.Root)
	resource, _ := s.before.(jsondoc.Object)
	for key, value := range resource {
		if text, ok := value.(string); ok {
			p.w.values = append(p.w.values, text)
		}
		if s.IfMatch && field.IsLock(key) && bareTag(jsondoc.Text(value)) == bareTag(tag) {
			s.Tag, s.Quoted = key, strings.HasSuffix(tag, `"`)
		}
	}
	p.w.Doc = s
	return nil
}

func bareTag(tag string) string { return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`) }

// formAsDoc makes a document of form fields that were sent to a JSON resource.
func formAsDoc(fields []payload.Field, read any) (any, error) {
	doc := jsondoc.Object{}
	if i := slices.IndexFunc(fields, func(f payload.Field) bool { return f.File && f.Value != "" }); i >= 0 {
		return nil, &Unreadable{Reason: fields[i].Name + " is a file, which cannot be read back"}
	}
	for name, values := range payload.Group(fields) {
		if isData(payload.Field{Name: name}) {
			like, ok := jsonFields(read)[name]
			if !ok {
				like = ""
			}
			doc[name] = typedLike(like, values)
		}
	}
	return doc, nil
}

// wrapper returns the key of an object's only member that is more than a token, if that is an object too.
func wrapper(o jsondoc.Object) string {
	keys := slices.DeleteFunc(jsondoc.Keys(o), func(key string) bool { return !isData(payload.Field{Name: key}) })
	if len(keys) != 1 {
		return ""
	}
	if _, ok := o[keys[0]].(jsondoc.Object); !ok {
		return ""
	}
	return keys[0]
}

// align finds the resource inside what was read and what was sent, either of which may be wrapped.
func (s *docStep) align(read any, sent jsondoc.Object) (resource, fields jsondoc.Object) {
	resource, _ = read.(jsondoc.Object)
	fields = sent
	overlap := func(a, b jsondoc.Object) (n int) {
		for key := range b {
			if _, ok := a[key]; ok {
				n++
			}
		}
		return n
	}
	top, best := resource, overlap(resource, sent)
	if key := wrapper(sent); key != "" && top["id"] == nil {
		// Both have the same envelope. Any other lone key may be one part of a document.
		if inner, ok := top[key].(jsondoc.Object); ok && (key == "data" || inner["id"] != nil && onlyBookkeeping(top, key)) {
			s.Root, s.Wrapper = jsondoc.Path{{Key: key}}, key
			return inner, sent[key].(jsondoc.Object)
		}
	}
	if best == len(sent) {
		return resource, fields
	}
	for _, wrap := range slices.Compact([]string{"", wrapper(sent)}) {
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
				resource, fields, best, s.Root, s.Wrapper = candidate, inner, n, root, wrap
			}
		}
	}
	return resource, fields
}

func onlyBookkeeping(o jsondoc.Object, but string) bool {
	return !slices.ContainsFunc(jsondoc.Keys(o), func(key string) bool { return key != but && !field.IsBookkeeping(key) })
}

// compareDoc fills in the step's changes.
func (p *planner) compareDoc(s *docStep, read, sent any) error {
	differs := func(format string, args ...any) error {
		return &Unreadable{Reason: "what is read from " + p.w.URL + " has another shape than what is written: " + fmt.Sprintf(format, args...)}
	}
	whole, isObject := sent.(jsondoc.Object)
	if !isObject {
		_, readList := read.([]any)
		_, sentList := sent.([]any)
		if _, readObject := read.(jsondoc.Object); readObject || readList != sentList || p.req.Verb == http.MethodPost && !keepsAny(read, sent) {
			return differs("they are not the same kind of value")
		}
		s.Changes = jsondoc.Diff(read, sent)
		return nil
	}
	resource, fields := s.align(read, whole)
	if resource == nil {
		return differs("it is not an object")
	}
	envelope, fields := jsondoc.Object{}, jsondoc.Clone(fields).(jsondoc.Object)
	for key, value := range whole {
		if _, inResource := resource[key]; key != s.Wrapper && !inResource && (s.Wrapper != "" || field.IsPlumbing(key) && !field.In(p.fields, key) || field.In(p.ignore, key)) {
			envelope[key] = value
			delete(fields, key)
		}
	}
	if s.Body.Encoding == payload.JSON {
		s.Body.Doc = envelope
	}
	s.Keys = jsondoc.Keys(fields)
	if len(fields) == 0 && p.req.Verb == http.MethodPost {
		return differs("the request has no fields")
	}
	wholeDocument := !p.addsTo(read)
	for key := range resource {
		_, ok := fields[key]
		wholeDocument = wholeDocument && (ok || field.IsBookkeeping(key))
	}

	for _, c := range jsondoc.Diff(resource, fields) {
		name, key, top := c.Path.String(), c.Path[len(c.Path)-1].Key, len(c.Path) == 1
		element := c.Path[len(c.Path)-1].ID != ""
		listed := Change{Field: name, Wrapper: s.Wrapper}.In(p.fields...)
		switch {
		case field.In(p.ignore, name):
		case c.Kind == jsondoc.Removed && !element:
			if (!top || p.req.Verb != http.MethodPatch) && !field.IsLock(key) {
				s.Incidental = append(s.Incidental, c)
			}
		case c.Kind == jsondoc.Added && !element && jsondoc.Empty(c.New) && c.New != false:
			s.Incidental = append(s.Incidental, c)
		case c.Kind == jsondoc.Added && !element && (field.IsSecret(key) || top && !wholeDocument) && !listed:
			return differs("it has no %s (if that is left out only while empty, list it under the record's fields)", name)
		case c.Kind != jsondoc.Replaced:
			s.Changes = append(s.Changes, c)
		case !sameShape(c.Old, c.New):
			return differs("%s is not the same kind of value in both", name)
		case !listed && field.HasWord(key, "updated modified edited changed saved timestamp last") && field.IsNow(jsondoc.Text(c.New)):
		case field.IsLock(key) && !listed && len(fields) > 1 && top && jsondoc.Equal(increment(c.Old), c.New):
			s.Counted = append(s.Counted, key)
		case field.IsLock(key) && !listed && len(fields) > 1 && !strings.Contains(jsondoc.Text(c.New), "."):
			s.Incidental = append(s.Incidental, c) // stale, or data after all
		case jsondoc.IsScalar(c.Old) && c.Old != nil && c.New != nil && jsondoc.Text(c.Old) == jsondoc.Text(c.New): // 5 and "5"
		case field.IsSecret(key) && strings.Trim(jsondoc.Text(c.Old), "*•") == "" && !jsondoc.Empty(c.Old):
			return differs("%s is served masked", name)
		default:
			s.Changes = append(s.Changes, c)
		}
	}
	return nil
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

// effects compares the resource in the answer to a write with the snapshot.
func (s *docStep) effects(answer any) (effects []jsondoc.Change, echoed bool) {
	before, ok := s.before.(jsondoc.Object)
	if !ok {
		return nil, false
	}
	after, _ := (&docStep{}).align(answer, before)
	shared := 0
	for key := range before {
		if _, ok := after[key]; ok {
			shared++
		}
	}
	if shared == 0 || 2*shared <= len(before) {
		return nil, false
	}
	return slices.DeleteFunc(jsondoc.Diff(before, after), func(c jsondoc.Change) bool {
		// A key that only one side has says more about the answer's shape than about the data.
		return c.Kind != jsondoc.Replaced || !sameShape(c.Old, c.New)
	}), shared == len(before)
}
