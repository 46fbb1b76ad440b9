// Package journal turns a test's writes into the entries of its journal, and back.
//
// An entry is masked, and what the mask hides is sealed beside it. A write is stored
// as its difference from the last one of the same subject.
//
// A journal of version 2 is one JSON object a line. A torn last line is ignored.
//
//	the first line                version, id, app, account, test, host, started
//	{"write": {"n": 1, …}}        before write 1 is sent: the request, the snapshot, and how to undo it
//	{"n": 1, "result": …}         its status, what it created and was seen to change; the last one counts
//	{"n": 1, "undoing": true}     before its first undo is sent
//	{"n": 1, "finished": …}       once it is read back: its leftovers
//	{"kept": true}                a failed test keeps its data
package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
	"github.com/loaner/loaner/sandbox/internal/undo/document"
	"github.com/loaner/loaner/sandbox/internal/undo/form"
	"github.com/loaner/loaner/sandbox/internal/undo/gorecord"
	"github.com/loaner/loaner/sandbox/internal/undo/rule"
	"github.com/loaner/loaner/sandbox/internal/undo/subscription"
)

// Entry is a write, news of write N, or the mark that the data is kept.
type Entry struct {
	Write  *undo.Write  `json:"-"`
	N      int          `json:"n,omitempty"`
	Result *undo.Result `json:"result,omitempty"`
	// Shown has a sighting, or nil, for each step.
	Shown    []*undo.Sighting `json:"shown,omitempty"`
	Undoing  bool             `json:"undoing,omitempty"`
	Finished *undo.Finished   `json:"finished,omitempty"`
	Kept     bool             `json:"kept,omitempty"`
}

// Seen returns the entry with all that has been seen of a write since it was sent.
func Seen(w *undo.Write) Entry {
	e := Entry{N: w.N, Result: w.Result}
	if slices.ContainsFunc(w.Steps, func(s *undo.Step) bool { return s.Shown != nil }) {
		for _, s := range w.Steps {
			e.Shown = append(e.Shown, s.Shown)
		}
	}
	return e
}

// stored is an entry as JSON has it.
type stored struct {
	Entry
	Write *storedWrite `json:"write,omitempty"`
}

type storedWrite struct {
	*undo.Write
	Steps []storedStep     `json:"steps"`
	Asked []payload.Change `json:"asked,omitempty"`
}

type storedStep struct {
	Kind   undo.Kind       `json:"kind"`
	Undoer json.RawMessage `json:"undoer"`
	Before any             `json:"before"`
}

var undoers = map[undo.Kind]func() undo.Undoer{
	undo.Form:         func() undo.Undoer { return new(form.Undoer) },
	undo.Document:     func() undo.Undoer { return new(document.Undoer) },
	undo.Create:       func() undo.Undoer { return new(create.Undoer) },
	undo.ByRule:       func() undo.Undoer { return new(rule.Undoer) },
	undo.Subscription: func() undo.Undoer { return new(subscription.Undoer) },
	undo.InGo:         func() undo.Undoer { return new(gorecord.Undoer) },
}

// document returns the entry as a JSON object.
func (e Entry) document() (doc jsondoc.Object, err error) {
	s := stored{Entry: e}
	if w := e.Write; w != nil {
		s.Write = &storedWrite{Write: w, Asked: w.Asked}
		for _, step := range w.Steps {
			undoer, err := json.Marshal(step.Undoer)
			if err != nil {
				return nil, err
			}
			s.Write.Steps = append(s.Write.Steps, storedStep{step.Kind(), undoer, step.Before})
		}
	}
	data, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return doc, jsondoc.Unmarshal(data, &doc)
}

// Contents is what a journal says.
type Contents struct {
	Writes []*undo.Write
	// Kept says that the test asked for its data to stay.
	Kept bool
}

// Read rebuilds the writes from a journal's entries. Without the key, their secrets stay masked.
func Read(entries []json.RawMessage, key store.Key) (Contents, error) {
	var contents Contents
	lines := reader{key: key, writes: map[string]any{}}
	byNumber := map[int]*undo.Write{}
	for i, data := range entries {
		doc, err := lines.read(data)
		if err == nil {
			err = contents.add(doc, byNumber)
		}
		if err != nil {
			return Contents{}, fmt.Errorf("entry %d is damaged: %w", i+1, err)
		}
	}
	return contents, nil
}

var errUnknown = errors.New("it is no write, and no news of one")

func (c *Contents) add(doc jsondoc.Object, byNumber map[int]*undo.Write) error {
	var e stored
	upgraded := upgrade(doc, byNumber)
	if err := jsondoc.Unmarshal(jsondoc.Encode(doc), &e); err != nil {
		return err
	}
	switch w := byNumber[e.N]; {
	case e.Write != nil:
		w, err := e.Write.rebuilt()
		if err != nil {
			return err
		}
		w.Undoing = upgraded // version 1 does not say
		c.Writes, byNumber[w.N] = append(c.Writes, w), w
	case e.Kept:
		c.Kept = true
	case w == nil || e.Shown != nil && len(e.Shown) != len(w.Steps):
		return errUnknown
	case e.Result != nil:
		w.Result = e.Result
		for i, shown := range e.Shown {
			w.Steps[i].Shown = shown
		}
	case e.Undoing:
		w.Undoing = true
	case e.Finished != nil:
		w.Finished = e.Finished
	default:
		return errUnknown
	}
	return nil
}

func (s *storedWrite) rebuilt() (*undo.Write, error) {
	w := s.Write
	if w == nil || w.URL == "" {
		return nil, errUnknown
	}
	if w.Asked = s.Asked; w.Header == nil {
		w.Header = http.Header{}
	}
	for _, step := range s.Steps {
		if undoers[step.Kind] == nil {
			return nil, fmt.Errorf("it has a step of the unknown kind %q", step.Kind)
		}
		undoer := undoers[step.Kind]()
		if err := jsondoc.Unmarshal(step.Undoer, undoer); err != nil {
			return nil, err
		}
		if r, ok := undoer.(*rule.Undoer); ok && slices.Contains(r.Watches, nil) {
			return nil, errUnknown
		}
		w.Steps = append(w.Steps, &undo.Step{Undoer: undoer, Before: step.Before})
	}
	return w, nil
}
