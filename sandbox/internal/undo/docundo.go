package undo

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
)

// A style is a way to write an undo. Servers differ in whether a key that is
// left out is kept, removed or an error, so each is tried on a fresh read.
type style int

const (
	asSent   style = iota // the keys that the test's request had
	withNull              // as asSent, with null for the keys that are to go
	whole                 // every key that was read
	styles
)

type liveDoc struct {
	jsondoc.Doc
	answer *Answer
}

func (s *docStep) locate(ctx context.Context, r *attempt) (*liveDoc, error) {
	read, answer, err := r.readDoc(ctx, r.w, r.w.url(), s.Body.Encoding == payload.Text)
	if renamed := r.w.renamed(r.w.url()); err == nil && read == nil && renamed.String() != r.w.URL {
		read, answer, err = r.readDoc(ctx, r.w, renamed, s.Body.Encoding == payload.Text)
	}
	resource, ok := (&jsondoc.Doc{Root: read}).Get(s.Root)
	if err != nil || read == nil || !ok {
		return nil, err
	}
	return &liveDoc{jsondoc.Doc{Root: resource}, answer}, nil
}

func (s *docStep) undo(ctx context.Context, r *attempt) error {
	if len(s.Changes)+len(s.Incidental) == 0 {
		return nil
	}
	doc, err := s.locate(ctx, r)
	if err != nil {
		return err
	}
	if doc == nil {
		for _, c := range s.changes() {
			r.leave(c.Field, c.Old, c.New, "the record can no longer be read")
		}
		return nil
	}
	todo := s.ours(r, doc)
	if doc, err = s.restore(ctx, r, doc, todo); doc == nil || err != nil {
		return err
	}
	// What the server changed in consequence has usually followed by now.
	_, err = s.restore(ctx, r, doc, s.sideEffects(r, doc))
	return err
}

// ours returns the changes that are still as the test left them, and reports the conflicts.
func (s *docStep) ours(r *attempt, doc *liveDoc) (todo []jsondoc.Change) {
	echoed := map[string]jsondoc.Change{}
	if r.w.Result != nil {
		for _, c := range r.w.Result.Effects {
			echoed[c.Path.String()] = c
		}
	}
	for _, c := range s.Changes {
		name := c.Path.String()
		state, now := doc.Inspect(c)
		effect, hasEcho := echoed[name]
		switch {
		case jsondoc.HasMask(c.Old):
			r.leave(name, field.Masked, field.Masked, reasonSecret)
		case state == jsondoc.AsBefore:
			unproven := c.Kind == jsondoc.Added || c.Kind == jsondoc.Appended || jsondoc.Empty(c.Old) && field.IsSecret(name) || r.w.Verb == http.MethodPost && len(s.Changes) == 1
			differs := !jsondoc.Stored(c.New, now)
			r.unchanged(name, oldText(c), jsondoc.Text(c.New), true, unproven && differs)
			// An answer that shows the old value says that the write was ignored.
			if differs && r.w.Accepted() && (hasEcho || !r.w.Result.Echoed) {
				r.traceless(name, oldText(c), jsondoc.Text(c.New))
			}
		case hasEcho && jsondoc.Equal(effect.New, now), state == jsondoc.AsLeft && (!hasEcho || !jsondoc.Equal(effect.New, c.New)),
			r.stuck(name, jsondoc.Text(c.New), jsondoc.Text(now)):
			r.saw = true
			todo = append(todo, asFound(c, now))
		default:
			r.conflict(name, oldText(c), jsondoc.Text(now))
		}
	}
	if r.w.rejected() && !r.saw {
		return nil
	}
	for _, c := range s.Incidental {
		state, now := doc.Inspect(c)
		_, hasEcho := echoed[c.Path.String()]
		_, present := doc.Get(c.Path)
		// With the resource in the answer, a value that it still showed was cleared by someone else.
		theirs := r.w.Result != nil && r.w.Result.Echoed && !hasEcho && present && c.Kind == jsondoc.Removed
		switch {
		case state != jsondoc.AsLeft || theirs:
		case jsondoc.HasMask(c.Old):
			r.leave(c.Path.String(), field.Masked, "", reasonSecret)
		default:
			r.saw = true
			todo = append(todo, asFound(c, now))
		}
	}
	return todo
}

// asFound makes the value that is there now the change's new one.
func asFound(c jsondoc.Change, now any) jsondoc.Change {
	if c.Kind == jsondoc.Replaced || c.Kind == jsondoc.Added {
		c.New = jsondoc.Clone(now)
	}
	return c
}

func (s *docStep) sideEffects(r *attempt, doc *liveDoc) (todo []jsondoc.Change) {
	if r.w.Result == nil || len(r.left) > 0 {
		return nil
	}
	for _, c := range r.w.Result.Effects {
		now, _ := doc.Get(c.Path)
		if jsondoc.Equal(now, c.New) && !jsondoc.HasMask(c.Old) && !field.IsBookkeeping(c.Path.String()) && !field.IsNow(jsondoc.Text(now)) {
			todo = append(todo, c)
		}
	}
	return todo
}

// restore takes the changes back, and returns the document as it was read afterwards.
func (s *docStep) restore(ctx context.Context, r *attempt, doc *liveDoc, todo []jsondoc.Change) (*liveDoc, error) {
	var tried []string
	var answer *Answer
	for style, stale := asSent, 0; style < styles && len(todo) > 0; style++ {
		q := r.w.asHeld(doc.answer.URL, s.body(r.w, doc, todo, style))
		encoded := string(jsondoc.Encode(q.body))
		if slices.Contains(tried, encoded) {
			continue
		}
		s.condition(q.header, doc)
		var sendErr error
		answer, sendErr = r.sendUndo(ctx, q)
		err := r.await(ctx, answer, func() (_ bool, err error) {
			if doc, err = s.locate(ctx, r); doc == nil {
				return true, err
			}
			todo = remaining(r, doc, todo)
			return len(todo) == 0, nil
		})
		switch {
		case err != nil:
			return nil, err
		case len(todo) > 0 && sendErr != nil:
			return nil, sendErr
		case doc == nil:
			for _, c := range todo {
				r.leave(c.Path.String(), oldText(c), jsondoc.Text(c.New), "the record could not be read back after the undo")
			}
			return nil, nil
		case len(todo) > 0 && (answer.Status == http.StatusConflict || answer.Status == http.StatusPreconditionFailed) && stale < 2:
			stale, style = stale+1, style-1 // someone wrote between the read and the undo
		default:
			tried = append(tried, encoded)
		}
	}
	for _, c := range todo {
		_, now := doc.Inspect(c)
		r.leave(c.Path.String(), oldText(c), jsondoc.Text(now), answered(reasonIgnored, answer))
	}
	return doc, nil
}

// condition makes an undo conditional as the write was, on the version just read.
func (s *docStep) condition(header http.Header, doc *liveDoc) {
	version, _ := doc.Get(jsondoc.Path{{Key: s.Tag}})
	switch etag, tag := doc.answer.Header.Get("Etag"), jsondoc.Text(version); {
	case s.Tag != "" && s.Quoted && bareTag(etag) != bareTag(tag):
		header.Set("If-Match", `"`+bareTag(tag)+`"`)
	case s.Tag != "" && !s.Quoted:
		header.Set("If-Match", tag)
	case s.IfMatch && etag != "":
		header.Set("If-Match", etag)
	}
	if modified := doc.answer.Header.Get("Last-Modified"); s.IfUnmodified && modified != "" {
		header.Set("If-Unmodified-Since", modified)
	}
}

// remaining returns the changes that an undo has not taken back.
func remaining(r *attempt, doc *liveDoc, todo []jsondoc.Change) []jsondoc.Change {
	return slices.DeleteFunc(todo, func(c jsondoc.Change) bool {
		state, now := doc.Inspect(c)
		moved := c.Kind == jsondoc.Replaced && !jsondoc.Equal(now, c.New)
		switch {
		case state == jsondoc.AsBefore, jsondoc.Empty(now) && jsondoc.Empty(c.Old) && jsondoc.Empty(c.New) && c.Kind != jsondoc.Replaced,
			moved && c.Old != nil && now != nil && field.SameText(jsondoc.Text(c.Old), jsondoc.Text(now)), c.Kind == jsondoc.Removed && sameButBookkeeping(c.Old, now):
			r.restored(c.Path.String())
		case state == jsondoc.AsLeft && !moved:
			return false
		default:
			r.leave(c.Path.String(), oldText(c), jsondoc.Text(now), "after the undo it has neither the old value nor the test's")
		}
		return true
	})
}

func sameButBookkeeping(old, now any) bool {
	return !jsondoc.IsScalar(old) && !slices.ContainsFunc(jsondoc.Diff(old, now), func(c jsondoc.Change) bool { return !field.IsBookkeeping(c.Path.String()) })
}

// body builds an undo from a fresh read, which keeps other people's edits and the lock version.
func (s *docStep) body(w *Write, doc *liveDoc, todo []jsondoc.Change, style style) payload.Body {
	want := jsondoc.Doc{Root: jsondoc.Clone(doc.Root)}
	for _, c := range todo {
		merges := len(c.Path) == 1 && w.Verb == http.MethodPatch && !s.isPatch() || strings.Contains(s.Body.Type, "merge-patch")
		if c.Kind == jsondoc.Added && c.Path[len(c.Path)-1].ID == "" && (style == withNull || merges) {
			want.Set(c.Path, nil, "")
		} else {
			want.Revert(c)
		}
	}
	body := s.Body
	fresh, _ := doc.Root.(jsondoc.Object)
	fields, isObject := want.Root.(jsondoc.Object)
	switch {
	case !isObject:
		body.Doc = want.Root
		return body
	case s.isPatch():
		body.Doc = jsondoc.MakePatch(fresh, fields)
		return body
	case style != whole || w.Verb == http.MethodPatch:
		fields = s.trim(w, fields, todo)
	}
	for _, key := range s.Counted {
		fields[key] = increment(fresh[key])
	}
	if body.IsForm() {
		body.Fields = slices.Clone(body.Fields)
		for _, key := range jsondoc.Keys(fields) {
			for _, value := range texts(fields[key]) {
				body.Fields = append(body.Fields, payload.Field{Name: key, Value: value})
			}
		}
		return body
	}
	envelope, _ := jsondoc.Clone(body.Doc).(jsondoc.Object)
	if s.Wrapper != "" {
		fields = jsondoc.Object{s.Wrapper: fields}
	}
	for key, value := range envelope {
		fields[key] = value
	}
	body.Doc = fields
	return body
}

// trim drops the keys that the test's request left out to no effect: they may
// be read-only. One that has changed since stays, or a PUT could wipe it.
func (s *docStep) trim(w *Write, fields jsondoc.Object, todo []jsondoc.Change) jsondoc.Object {
	keep := map[string]bool{}
	for _, key := range s.Keys {
		keep[key] = true
	}
	for _, c := range todo {
		keep[c.Path[0].Key] = true
	}
	omitted := map[string]any{}
	for _, c := range s.Incidental {
		if len(c.Path) == 1 {
			omitted[c.Path[0].Key] = c.Old
		}
	}
	trimmed := jsondoc.Object{}
	for key, value := range fields {
		old := omitted[key]
		if keep[key] || w.Verb != http.MethodPatch && jsondoc.Empty(old) && !jsondoc.Empty(value) && !field.IsBookkeeping(key) {
			trimmed[key] = value
		}
	}
	if w.Verb == http.MethodPatch {
		trimAttributes(trimmed, s.Incidental, todo)
	}
	return trimmed
}

// trimAttributes leaves out of a JSON:API patch the attributes that the test's request left out.
func trimAttributes(fields jsondoc.Object, omitted, todo []jsondoc.Change) {
	doc := jsondoc.Doc{Root: fields}
	for _, c := range omitted {
		needed := slices.ContainsFunc(todo, func(t jsondoc.Change) bool { return slices.Equal(t.Path, c.Path) })
		if c.Kind == jsondoc.Removed && len(c.Path) > 1 && isOneOf(c.Path[0].Key, "data attributes relationships") && !needed && !jsondoc.Empty(c.Old) {
			doc.Delete(c.Path)
		}
	}
}
