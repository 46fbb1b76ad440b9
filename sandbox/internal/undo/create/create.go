// Package create undoes a JSON create by deleting the new object.
package create

import (
	"context"
	"net/http"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Undoer's state lists the objects that the write may have to do with, each under its id:
// those that it could update in place of creating, with their "fields", and what it made, with a "url".
// It also has an entry for each of the Rivals.
type Undoer struct {
	Sent jsondoc.Object `json:"sent"`
	// Body is the request's.
	Body payload.Body `json:"body,omitzero"`
	Baseline
	// Summaries says that the list lacks fields which its objects have.
	Summaries bool `json:"summaries,omitempty"`
	// Put says that the write's own URL is the new object.
	Put bool `json:"put,omitempty"`
	// Rivals are the fields of other objects that may lose their value to the new one.
	Rivals []Slot `json:"rivals,omitempty"`

	before  List       // until the write is answered
	made    *candidate // once it is found
	late    []string   // the twins that the list showed only after the answer
	refused bool       // the delete was answered with an error
}

// Kind is undo.Create.
func (*Undoer) Kind() undo.Kind { return undo.Create }

// Creates is true.
func (*Undoer) Creates() bool { return true }

// Subject names the collection.
func (u *Undoer) Subject(w *undo.Write) string {
	if u.Put {
		return "the absence of " + w.URL
	}
	return "the absence of the new object from " + w.URL
}

// Changes lists what was sent.
func (u *Undoer) Changes() []payload.Change {
	return payload.SentChanges(&payload.Request{Body: payload.Body{Encoding: payload.JSON, Doc: u.Sent}})
}

// Rebuild returns a state without the new object.
func (*Undoer) Rebuild(any) any { return []any{} }

// Created returns the place of the object that the answer named, unless that may have existed.
func (u *Undoer) Created(ctx context.Context, j *undo.Job) string {
	if address, id := u.named(j.Write); address != nil && u.existing(j.Write, id) == "" &&
		(u.Put || u.IsNew(j.Write, id, List{}) || u.showsLate(ctx, j, id)) {
		return payload.ObjectAt(address).Place()
	}
	return ""
}

func (u *Undoer) showsLate(ctx context.Context, j *undo.Job, id string) bool {
	if !u.Listed {
		return false
	}
	list, err := u.ReadList(ctx, j)
	return err == nil && u.IsNew(j.Write, id, list)
}

// Echo notes what the answer says of the new object. It is no state.
func (u *Undoer) Echo(ctx context.Context, j *undo.Job, a *undo.Answer) (any, bool) {
	result, before := j.Write.Result, u.before
	u.before = List{}
	if doc, isJSON := a.JSON(); isJSON && a.OK() {
		shown, same := u.resembles(doc)
		result.Echoed = shown && same
	}
	_, id := u.named(j.Write)
	if existing := u.existing(j.Write, id); existing != "" {
		result.Existed = before.Find(existing)
	}
	if after, ok := u.Weigh(ctx, j, a, u.Sent, id); ok {
		u.sightRivals(j, before, after)
	}
	if result.Echoed && id != "" {
		u.Known = slices.DeleteFunc(slices.Clone(u.Known), func(known string) bool {
			return known != id && known != result.ID
		})
		u.Known = slices.Clip(append([]string(nil), u.Known...)) // lets go of the long list
	}
	return nil, false
}

// existing returns the id by which the collection had the object that the answer named, or "".
func (u *Undoer) existing(w *undo.Write, id string) string {
	if id != "" && slices.Contains(u.Known, id) {
		return id
	}
	if w.Result != nil && w.Result.ID != "" && slices.Contains(u.Known, w.Result.ID) {
		return w.Result.ID
	}
	return ""
}

// Relation relations the new object, and what the write set in one that existed.
func (u *Undoer) Relate(j *undo.Job, _ any, differences []jsondoc.Change) []undo.Relation {
	_, id := u.named(j.Write)
	existing := u.existing(j.Write, id)
	relations := make([]undo.Relation, len(differences))
	for i, d := range differences {
		entry, _ := d.New.(jsondoc.Object)
		switch {
		case d.Element() && (entry["doubt"] != nil || d.Path[0].ID == existing):
			relations[i] = undo.Other
		case d.Element() && entry["url"] != nil:
			relations[i] = undo.Own
		case len(d.Path) > 2 && (d.Path[0].ID == existing || id == "" && !j.Write.Rejected()):
			if sent, ok := (&jsondoc.Doc{Root: u.Sent}).Get(d.Path[2:]); ok && existing != "" {
				relations[i] = undo.Compare(d.Old, sent, d.New)
			} else if ok && guess.StoredJSON(sent, d.New) {
				relations[i] = undo.Other // no answer says that this object was the write's
			}
		}
	}
	return relations
}

// Describe names the new object, or the field of one that existed.
func (u *Undoer) Describe(j *undo.Job, state any, d jsondoc.Change) undo.Leftover {
	entry, _ := d.New.(jsondoc.Object)
	switch {
	case len(d.Path) > 0 && u.rival(d.Path[0].ID) >= 0:
		return u.Rivals[u.rival(d.Path[0].ID)].describe(j, state)
	case len(d.Path) > 2:
		address := Member(j.Write.Target(), d.Path[0].ID)
		d.Path = d.Path[2:]
		left := undo.ByPath(d)
		left.Reason = address.String() + " existed before the test, so it was not deleted, and this did not come back"
		return left
	case entry["doubt"] != nil:
		return undo.Leftover{Now: "the object " + jsondoc.Text(entry["url"]), Reason: jsondoc.Text(entry["doubt"])}
	case entry["url"] != nil:
		return undo.Leftover{Now: "the new object " + jsondoc.Text(entry["url"]), Reason: undo.ReasonRemains}
	}
	return undo.ByPath(d)
}

// Unseen reports a write that has made nothing that can be found.
func (u *Undoer) Unseen(_ context.Context, j *undo.Job, now undo.Reading) []undo.Unseen {
	w, detail := j.Write, now.Detail.(finding)
	unseen := undo.Unseen{Sent: jsondoc.Text(u.Sent), Reason: detail.lost}
	_, id := u.named(w)
	switch existing := u.existing(w, id); {
	case detail.entries != nil || w.Result != nil && w.Result.Deleted:
		return nil
	case detail.lost != "", detail.strangers && w.Unsettled():
		unseen.Visibility = undo.Hidden
	case existing != "" && u.vouched(w):
		if compared(j.Step.Before, existing) || u.heldAll(w.Result.Existed) {
			return nil
		}
		unseen.Old, unseen.Visibility = jsondoc.Text(w.Result.Existed), undo.Hidden
		unseen.Reason = Member(w.Target(), existing).String() +
			" existed before the test, so it was not deleted, and the write may have changed it"
	default:
		unseen.Visibility = undo.WriteOnly
	}
	return []undo.Unseen{unseen}
}

func compared(before any, id string) bool {
	_, ok := (&jsondoc.Doc{Root: before}).Get(jsondoc.Path{{Key: "id", ID: id}})
	return ok
}

// heldAll reports whether an object had every value that was sent.
func (u *Undoer) heldAll(item any) bool {
	fields := undo.JSONFields(item)
	differs := func(key string) bool { return !jsondoc.Equal(u.Sent[key], fields[key]) }
	return fields != nil && !slices.ContainsFunc(jsondoc.Keys(u.Sent), differs)
}

// Plan deletes the new object, or posts the old values to one that existed.
func (u *Undoer) Plan(ctx context.Context, j *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	switch _, id := u.named(j.Write); {
	case len(a.Back) == 0:
		return nil, nil
	case len(a.Back[0].Path) > 2 && len(a.Earlier) == 0 && a.Back[0].Path[0].ID == u.existing(j.Write, id):
		return u.planUpdate(ctx, j, a)
	case u.made == nil || !a.Back[0].Element() || a.Back[0].Kind != jsondoc.Added || a.Back[0].Path[0].ID != u.made.id:
		return nil, nil
	}
	w, address := j.Write, u.made.address
	q := undo.Request{Method: http.MethodDelete, URL: address, Header: w.ReadHeader(address)}
	for name, values := range w.Header {
		if guess.IsCSRF(name) {
			q.Header[name] = values
		}
	}
	if len(a.Earlier) == 1 && a.Earlier[0].Status == http.StatusPreconditionRequired && u.made.etag != "" {
		q.Header.Set("If-Match", u.made.etag)
	} else if len(a.Earlier) > 0 {
		return nil, nil
	}
	plan, err := j.Sending(ctx, q, a.Back)
	return plan.Noting(&u.refused), err
}

// planUpdate repeats a POST that turned out to update an object, with that object's old values.
func (u *Undoer) planUpdate(ctx context.Context, j *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	body := u.Body
	body.Doc = jsondoc.Clone(body.Doc)
	sent := jsondoc.Doc{Root: undo.JSONFields(body.Doc)}
	before := jsondoc.Doc{Root: j.Step.Before}
	for _, d := range a.Back {
		if _, wasSent := sent.Get(d.Path[min(2, len(d.Path)):]); len(d.Path) < 3 || !wasSent {
			return nil, nil
		}
		sent.Set(d.Path[2:], d.Old, "")
	}
	// Unless a value that stays picks the object, the same POST could make another.
	fields, _ := before.Get(a.Back[0].Path[:2])
	stays := func(key string) bool {
		text, _ := u.Sent[key].(string)
		return text != "" && undo.JSONFields(fields)[key] == text
	}
	if body.Encoding != payload.JSON || !slices.ContainsFunc(jsondoc.Keys(u.Sent), stays) {
		return nil, nil
	}
	return j.Sending(ctx, j.Write.AsHeld(j.Write.Target(), body), a.Back)
}
