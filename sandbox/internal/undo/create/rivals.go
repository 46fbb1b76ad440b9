package create

import (
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// maxFlagged bounds the objects that may have a flag, one in each group, for it to be taken as exclusive.
const maxFlagged = 10

// Slot is a field of an object that existed. A create may take its value, as a new default address takes the flag
// from the old one, and deleting the new object need not give it back.
type Slot struct {
	ID    string `json:"id"`
	Field string `json:"field"`
}

// entry returns the slot as it is in an item, for a state.
func (s Slot) entry(item any) jsondoc.Object {
	return jsondoc.Object{"id": s.entryID(), s.Field: undo.JSONFields(item)[s.Field]}
}

func (s Slot) entryID() string { return s.ID + " " + s.Field }

// findRivals returns the slots that hold a flag which was sent, or are alone in holding another value which was.
// Those of objects that the test made are left out, as these are deleted anyway.
func (u *Undoer) findRivals(h *undo.Held, items []any) (slots []Slot) {
	made := map[string]bool{}
	for _, w := range h.Earlier.All() {
		if step := w.Step(undo.Create); step != nil && w.URL == h.Write.URL {
			earlier := step.Undoer.(*Undoer)
			_, id := earlier.named(w)
			made[id] = earlier.existing(w, id) == ""
		}
	}
	ids, fields := make([]string, len(items)), make([]jsondoc.Object, len(items))
	for i, item := range items {
		ids[i], fields[i] = undo.ObjectID(item), undo.JSONFields(item)
	}
	for _, key := range jsondoc.Keys(u.Sent) {
		var holding []Slot
		isFlag := false
		for i, id := range ids {
			held := fields[i][key]
			if key != "id" && !made[id] && held != false && jsondoc.IsScalar(held) && !jsondoc.Empty(held) &&
				guess.StoredJSON(u.Sent[key], held) {
				holding, isFlag = append(holding, Slot{id, key}), held == true
			}
		}
		if isFlag && len(holding) <= maxFlagged || len(holding) == 1 {
			slots = append(slots, holding...)
		}
	}
	return slots
}

// readRivals returns the state's entries for the rivals.
func (u *Undoer) readRivals(list List) (state []any) {
	for _, s := range u.Rivals {
		if item := list.Find(s.ID); item != nil {
			state = append(state, s.entry(item))
		}
	}
	return state
}

// sightRivals notes which rivals have lost their value by the time of the write's answer.
// Only so short a time tells that from a colleague's edit.
func (u *Undoer) sightRivals(j *undo.Job, before, after List) {
	lost := slices.DeleteFunc(jsondoc.Diff(u.readRivals(before), u.readRivals(after)), func(d jsondoc.Change) bool {
		return len(d.Path) < 2 // the object has only left the page
	})
	if len(lost) > 0 {
		j.Step.Shown = &undo.Sighting{In: undo.InNextPage, Changes: lost}
	}
}

// rival returns the index of the rival that has this id in a state, or -1.
func (u *Undoer) rival(entryID string) int {
	return slices.IndexFunc(u.Rivals, func(s Slot) bool { return s.entryID() == entryID })
}

func (s Slot) describe(j *undo.Job, state any) undo.Leftover {
	text := func(state any) string {
		value, _ := (&jsondoc.Doc{Root: state}).Get(jsondoc.Path{{Key: "id", ID: s.entryID()}, {Key: s.Field}})
		return jsondoc.Text(value)
	}
	owner := Member(j.Write.Target(), s.ID)
	return undo.Leftover{
		Field: s.Field, Old: text(j.Step.Before), Now: text(state),
		Reason: "the new object took this from " + owner.String() + ", which did not get it back",
	}
}
