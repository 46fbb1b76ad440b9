package create

import (
	"context"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/undo"
)

// ReasonTwin is the reason for a second new object.
const ReasonTwin = "it appeared with the test's object and is like it, as when a browser sends a request again; " +
	"it may be someone else's, so it was left alone"

// Twins returns the ids of the other objects that appeared with the one that the write made, and are still listed.
func Twins(w *undo.Write, id string, list List) []string {
	if w.Result == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(w.Result.Gained), func(other string) bool {
		return other == id || other == w.Result.ID || list.Find(other) == nil
	})
}

// twins is Twins, and also has those that the list showed late, or has stopped showing and that may still exist.
func (u *Undoer) twins(ctx context.Context, j *undo.Job, id string, list List) (ids []string) {
	r := j.Write.Result
	if id == "" || r == nil {
		return nil
	}
	wasBehind := len(r.Gained) == 0 && u.made != nil && list.Find(id) != nil
	if wasBehind && (u.Whole || len(list.Items) > u.Size+1 && !u.hadAlike(list)) {
		known := setOf(u.Known)
		for _, item := range list.Items {
			if other := undo.ObjectID(item); !known[other] && isAsSent(u.Sent, item, list) && !slices.Contains(u.late, other) {
				u.late = append(u.late, other)
			}
		}
	}
	came := slices.Concat(r.Gained, u.late)
	return slices.DeleteFunc(slices.Clone(came), func(other string) bool {
		switch item := list.Find(other); {
		case other == id, other == r.ID && !slices.Contains(came, id): // its URL may have a slug
			return true
		case item != nil:
			return other == r.ID && !isAsSent(u.Sent, item, list) // the answer's id may be a job's
		}
		return !u.mayBeHidden(ctx, j, other)
	})
}

// mayBeHidden reports whether an object that has left the list may still exist. A 404 counts only where the write's
// own object was answered otherwise.
func (u *Undoer) mayBeHidden(ctx context.Context, j *undo.Job, id string) bool {
	address := Member(j.Write.Target(), id)
	a, err := j.Get(ctx, address, j.Write.ReadHeader(address))
	return err != nil || !a.Gone() || u.made != nil && !u.made.served
}
