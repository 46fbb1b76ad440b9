// Package rule undoes a write as its record says: by the record's undo, or by a replay with the watched values.
package rule

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
	"github.com/loaner/loaner/sandbox/internal/undo/create"
)

// Undoer's state has the values of each watch under its name. Without a watch, it has the object that the rule deletes.
type Undoer struct {
	Record  string      `json:"record"`
	Vars    record.Vars `json:"vars,omitempty"`
	Watches []*Watch    `json:"watches,omitempty"`
	Lookups []Lookup    `json:"lookups,omitempty"`
	// Rule is nil when the held request is replayed.
	Rule *record.Rule `json:"rule,omitempty"`
	Body payload.Body `json:"body"`
	// Baseline is set where the rule deletes what the write's answer names.
	Baseline *create.Baseline `json:"baseline,omitempty"`
	// Linked has the ids of the collection's objects that its page linked to then, where it has no JSON.
	Linked []string `json:"linked,omitempty"`

	made    string // the place of the object that the write created, once known
	listed  bool   // its collection has shown that object
	refused bool   // the undo was answered with an error

	precondition undo.Precondition
}

// Watch is a probe, and what it found before the write.
type Watch struct {
	Name  string         `json:"name"`
	Probe record.Probe   `json:"probe"`
	Old   record.Reading `json:"old"`
	// Look describes its page, where it found nothing there.
	Look *Look `json:"look,omitempty"`
	// Text describes that page's words, where they may tell the write's object from another.
	Text *Text `json:"text,omitempty"`
	// Short is the same for the texts that are shorter than a word.
	Short *Text `json:"short,omitempty"`
	// Field is the request's field that sets the watched value, and Sent its values.
	Field string   `json:"field,omitempty"`
	Sent  []string `json:"sent,omitempty"`
	// Searches says that the probe finds only objects that have a text which the write sent. Bare says that its list
	// can show no such text.
	Searches bool `json:"searches,omitempty"`
	Bare     bool `json:"bare,omitempty"`
	// Object tells the document that has the value from another at its URL.
	Object jsondoc.Object `json:"object,omitempty"`

	rows map[string]string // by value, what the last read showed with it
}

// Kind is undo.ByRule.
func (*Undoer) Kind() undo.Kind { return undo.ByRule }

// Subject names the watches and their pages.
func (u *Undoer) Subject(w *undo.Write) string {
	if len(u.Watches) == 0 {
		return "the absence of the object that " + w.Verb + " " + w.URL + " made"
	}
	var watches []string
	for _, w := range u.Watches {
		selector := cmp.Or(w.Probe.CSS, w.Probe.JSON, w.Probe.Regex)
		source := strings.TrimSpace(w.Probe.From + " " + w.Probe.Query)
		watches = append(watches, w.Name+" ("+selector+" at "+source+")")
	}
	return "the watch " + strings.Join(watches, " and ")
}

// Changes lists the watched values that the request sets.
func (u *Undoer) Changes() (changes []payload.Change) {
	for _, w := range u.Watches {
		if w.Field != "" && !slices.Equal(w.Old.Values, w.Sent) && payload.IsData(w.Field, undo.List(w.Sent)) {
			changes = append(changes, payload.Change{
				Field: w.Field, Old: undo.List(w.Old.Values), New: undo.List(w.Sent), Values: w.Sent,
			})
		}
	}
	return changes
}

// ReadsQuietly reports whether all watches read JSON, or whether only a read at once could tell the new object.
func (u *Undoer) ReadsQuietly() bool {
	return len(u.Watches) > 0 && !slices.ContainsFunc(u.Watches, func(w *Watch) bool { return w.Probe.JSON == "" }) ||
		slices.ContainsFunc(u.Watches, func(w *Watch) bool { return w.Bare })
}

// Creates reports whether the rule deletes an object that the write creates.
func (u *Undoer) Creates() bool {
	if u.Rule == nil {
		return false
	}
	fresh := slices.ContainsFunc(record.Names(u.Rule.URL), func(name string) bool {
		return name == "location" || name == "new" || strings.HasPrefix(name, "new.")
	})
	path, _, _ := strings.Cut(u.Rule.URL, "?")
	path = strings.TrimRight(path, "/")
	action := path[strings.LastIndexAny(path, "/}")+1:]
	return fresh && (u.Rule.Verb == http.MethodDelete || guess.Deleting.In(action))
}

// FindsByValue reports whether a template has a value that the write sent.
func (u *Undoer) FindsByValue() bool {
	return slices.ContainsFunc(jsondoc.Keys(u.Vars), func(name string) bool { return strings.HasPrefix(name, "sent.") })
}

// uses reports whether the rule has {kind.name} for a watch, or {kind} for the only one.
func (u *Undoer) uses(kind string, w *Watch) bool {
	names := u.Rule.Names()
	return slices.Contains(names, kind+"."+w.Name) || slices.Contains(names, kind) && len(u.Watches) == 1
}

// SetsFields reports whether a replay would put a watched value into the request.
func (u *Undoer) SetsFields() bool {
	return slices.ContainsFunc(u.Watches, func(w *Watch) bool { return w.Field != "" })
}

// Covers reports whether the undo gives a field of the request its value.
func (u *Undoer) Covers(name string) bool {
	watched := slices.ContainsFunc(u.Watches, func(w *Watch) bool { return w.Field == name })
	return u.Rule != nil && u.Rule.Set[name] != nil || watched
}

func (u *Undoer) watch(name string) *Watch {
	if i := slices.IndexFunc(u.Watches, func(w *Watch) bool { return w.Name == name }); i >= 0 {
		return u.Watches[i]
	}
	return nil
}
