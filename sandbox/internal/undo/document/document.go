// Package document undoes a write to a resource that answers a GET with JSON, or with plain text.
package document

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// beside marks, in a state, the keys that are served beside the resource rather than in it.
const beside = "../"

// Undoer's state is the resource, and what its envelope has beside it.
type Undoer struct {
	// Root leads to the resource inside the answer to a GET.
	Root jsondoc.Path `json:"root,omitempty"`
	// Body has the encoding, and what was sent beside the resource: a wrapper, tokens.
	Body payload.Body `json:"body"`
	// Wrapper is the key in Body that the resource goes under.
	Wrapper string `json:"wrapper,omitempty"`
	// Keys are the resource's keys that were sent.
	Keys []string `json:"keys,omitempty"`
	// Counted are the keys that the client raised by one, which a server may demand of every write.
	Counted []string `json:"counted,omitempty"`
	Condition
	// Asked is what the request asks for. Incidental changes are keys that it leaves
	// out, adds empty or gives another type, which the server may or may not act on.
	Asked      []jsondoc.Change `json:"changes,omitempty"`
	Incidental []jsondoc.Change `json:"incidental,omitempty"`

	precondition undo.Precondition
}

// Kind is undo.Document.
func (*Undoer) Kind() undo.Kind { return undo.Document }

// Subject names the resource's URL.
func (*Undoer) Subject(w *undo.Write) string { return "the document at " + w.URL }

// ReadsQuietly is true: the read is of no page.
func (*Undoer) ReadsQuietly() bool { return true }

// Changes lists what the request asks for.
func (u *Undoer) Changes() []payload.Change {
	changes := make([]payload.Change, len(u.Asked))
	for i, c := range u.Asked {
		changes[i] = payload.Change{
			Field: c.Path.String(), Old: jsondoc.Text(c.Old), New: jsondoc.Text(c.New),
			Values: undo.Texts(c.New), Wrapper: u.Wrapper, Unserved: c.Kind == jsondoc.Added && len(c.Path) == 1 && !c.Element(),
		}
	}
	return changes
}

// Describe names a difference by its path.
func (*Undoer) Describe(_ *undo.Job, _ any, d jsondoc.Change) undo.Leftover {
	left := undo.ByPath(d)
	left.Field = strings.TrimPrefix(left.Field, strings.TrimLeft(beside, "."))
	return left
}

func (u *Undoer) isPatch() bool { return strings.Contains(u.Body.Type, "json-patch") }

// Read reads the resource, under its new name if the old one is gone.
func (u *Undoer) Read(ctx context.Context, j *undo.Job) (undo.Reading, error) {
	w, asText := j.Write, u.Body.Encoding == payload.Text
	read, answer, err := j.ReadDocument(ctx, w, w.Target(), asText)
	if renamed := w.Renamed(w.Target()); err == nil && read == nil && renamed.String() != w.URL {
		read, answer, err = j.ReadDocument(ctx, w, renamed, asText)
	}
	if err != nil {
		return undo.Reading{}, err
	}
	state, ok := u.state(read)
	if read == nil || !ok || !u.recognises(j.Step.Before, state) {
		return undo.Reading{}, &undo.Unreadable{
			Reason: fmt.Sprintf("the record can no longer be read: GET %s answers %d and something else",
				answer.URL, answer.Status),
		}
	}
	return undo.Reading{State: state, Answer: answer}, undo.CheckSame(j, undo.Identity(w, j.Step.Before), state, w.URL)
}

func (u *Undoer) state(read any) (any, bool) {
	resource, ok := (&jsondoc.Doc{Root: read}).Get(u.Root)
	fields, isObject := resource.(jsondoc.Object)
	if len(u.Root) == 0 || !isObject {
		return resource, ok
	}
	state := maps.Clone(fields)
	for key, value := range read.(jsondoc.Object) {
		if key != u.Root[0].Key {
			state[beside+key] = value
		}
	}
	return state, true
}

// recognises tells the resource from an error or a notice that is served in its place.
func (u *Undoer) recognises(before, state any) bool {
	old, wasObject := before.(jsondoc.Object)
	now, isObject := state.(jsondoc.Object)
	if before == nil || !wasObject || !isObject {
		return before == nil || wasObject == isObject
	}
	known := func(key string) bool { _, ok := old[key]; return ok || slices.Contains(u.Keys, key) }
	keys := jsondoc.Keys(now)
	lostID := undo.OwnID(old) != "" && undo.OwnID(now) == ""
	allKnown := !slices.ContainsFunc(keys, func(key string) bool { return !known(key) })
	return allKnown || slices.ContainsFunc(keys, known) && !lostID
}

// Echo lays the resource in an answer over the snapshot. A key that the answer lacks is left out.
func (u *Undoer) Echo(_ context.Context, j *undo.Job, a *undo.Answer) (any, bool) {
	before, isObject := j.Step.Before.(jsondoc.Object)
	answer, isJSON := a.JSON()
	if !isObject || !isJSON || !a.OK() {
		return nil, false
	}
	fields := resourceIn(before)
	after, _ := (&Undoer{}).align(answer, fields)
	id := undo.OwnID(fields)
	if sameID := id != "" && undo.OwnID(after) == id; !sameID && 2*overlap(fields, after) <= len(fields) {
		return nil, false
	}
	state := maps.Clone(after)
	envelope, _ := answer.(jsondoc.Object)
	for key, old := range before {
		if name, ok := strings.CutPrefix(key, beside); ok {
			if value, served := envelope[name]; served {
				state[key] = value
			}
		}
		if value, ok := state[key]; ok && !sameShape(old, value) {
			delete(state, key) // the answer has it in another form, which says nothing of the data
		}
	}
	return state, true
}

// resourceIn returns a state without what is beside the resource.
func resourceIn(state jsondoc.Object) jsondoc.Object {
	fields := maps.Clone(state)
	maps.DeleteFunc(fields, func(key string, _ any) bool { return strings.HasPrefix(key, beside) })
	return fields
}

// Rebuild takes the changes back in a later state.
func (u *Undoer) Rebuild(state any) any {
	doc := jsondoc.Doc{Root: jsondoc.Clone(state)}
	for _, c := range slices.Concat(u.Asked, u.Incidental) {
		if list, _ := doc.Get(c.Path); c.Kind == jsondoc.Appended {
			items, _ := list.([]any)
			known, _ := c.Old.([]any) // version 1 listed the ids that the array had
			i := slices.IndexFunc(items, func(item any) bool {
				return !slices.Contains(known, any(jsondoc.ID(item, c.IDKey))) && guess.StoredJSON(c.New, item)
			})
			if i >= 0 {
				c.New = items[i]
			}
		}
		doc.Revert(c)
	}
	return doc.Root
}
