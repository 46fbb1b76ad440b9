// Package gorecord undoes a write with the functions of a record that is defined in Go.
package gorecord

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/guess"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Undoer's state is what the record's Snapshot returns.
type Undoer struct {
	Record string            `json:"record"`
	Vars   map[string]string `json:"vars,omitempty"`
	// Code is nil in a journal's step, until a test that has the record sets it.
	Code *record.Custom `json:"-"`
}

// Take calls the record's Snapshot.
func Take(ctx context.Context, record undo.Record) (*undo.Step, error) {
	u := &Undoer{Record: record.Name, Vars: map[string]string{}, Code: record.Custom}
	for _, c := range payload.SentChanges(record.Request) {
		u.Vars["sent."+c.Field] = c.Values[0]
	}
	maps.Copy(u.Vars, record.Vars)
	before, err := u.Read(ctx, nil)
	return &undo.Step{Undoer: u, Before: before.State}, err
}

// Supply gives a record's steps in a journal their code.
func Supply(writes []*undo.Write, record string, code *record.Custom) {
	for _, w := range writes {
		for _, step := range w.Steps {
			if u, ok := step.Undoer.(*Undoer); ok && u.Record == record {
				u.Code = code
			}
		}
	}
}

// Kind is undo.InGo.
func (*Undoer) Kind() undo.Kind { return undo.InGo }

// Subject names the record, and the variables of its pattern.
func (u *Undoer) Subject(*undo.Write) string {
	subject := "the Snapshot of record " + u.Record
	for _, name := range slices.Sorted(maps.Keys(u.Vars)) {
		if !strings.HasPrefix(name, "sent.") {
			subject += fmt.Sprintf(" (%s=%s)", name, u.Vars[name])
		}
	}
	return subject
}

// Changes is empty: only the state afterwards shows what the write does.
func (*Undoer) Changes() []payload.Change { return nil }

// Describe names a difference by its path.
func (*Undoer) Describe(_ *undo.Job, _ any, d jsondoc.Change) undo.Leftover { return undo.ByPath(d) }

// guarded keeps a panic in a record's code from taking the rest of the rollback with it.
func (u *Undoer) guarded(what string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("the %s of record %s failed: %w", what, u.Record, err)
		}
	}()
	return call()
}

// Read calls the record's Snapshot.
func (u *Undoer) Read(ctx context.Context, _ *undo.Job) (now undo.Reading, err error) {
	if u.Code == nil {
		return now, fmt.Errorf("record %s is defined in Go: run a test that has it, which finishes this journal first",
			u.Record)
	}
	err = u.guarded("Snapshot", func() error {
		value, err := u.Code.Snapshot(ctx, u.Vars)
		if err != nil {
			return err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return jsondoc.Unmarshal(data, &now.State)
	})
	return now, err
}

// Echo reads the state right after the write, which a page cannot notice.
func (u *Undoer) Echo(ctx context.Context, j *undo.Job, _ *undo.Answer) (any, bool) {
	now, err := u.Read(ctx, j)
	return now.State, err == nil && (j.Write.Rejected() || !jsondoc.Equal(now.State, j.Step.Before))
}

// Relation relations what the state showed right after the write or, where nobody saw that, what the request explains.
func (u *Undoer) Relate(j *undo.Job, _ any, differences []jsondoc.Change) []undo.Relation {
	relations := make([]undo.Relation, len(differences))
	var shown jsondoc.Places
	if j.Step.Shown != nil {
		shown = jsondoc.PlacesOf(j.Step.Shown.Changes...)
	}
	for i, d := range differences {
		switch seen, ok := shown.Over(d); {
		case ok && seen.Kind == d.Kind && jsondoc.Equal(seen.New, d.New):
			relations[i] = undo.Own
		case j.Step.Shown != nil:
		case u.explains(d):
			relations[i] = undo.Likely
		default:
			relations[i] = undo.Other
		}
	}
	return relations
}

// explains guesses whether the request accounts for a change that nobody saw it make.
func (u *Undoer) explains(d jsondoc.Change) bool {
	name := d.Path.String()
	found := d.Kind == jsondoc.Removed && len(u.Vars) == 0 || guess.IsBookkeeping(name)
	for key, sent := range u.Vars {
		found = found || d.Kind == jsondoc.Removed && strings.Contains(name+jsondoc.Text(d.Old), sent)
		jsondoc.Leaves("", d.New, func(_ string, value any) {
			found = found || strings.HasPrefix(key, "sent.") && (sent != "" || jsondoc.IsScalar(d.New)) &&
				guess.StoredJSON(sent, value)
		})
	}
	return found
}

// Unseen reports a state that is as before, unless it already held every value that the request sent.
func (u *Undoer) Unseen(_ context.Context, j *undo.Job, now undo.Reading) []undo.Unseen {
	held := map[string]bool{"": true}
	jsondoc.Leaves("", j.Step.Before, func(_ string, value any) { held[jsondoc.Text(value)] = true })
	sent, news := 0, 0
	for name, value := range u.Vars {
		if strings.HasPrefix(name, "sent.") {
			if sent++; !held[value] {
				news++
			}
		}
	}
	if sent > 0 && news == 0 || !jsondoc.Equal(j.Step.Before, now.State) {
		return nil
	}
	return []undo.Unseen{{Visibility: undo.Hidden}}
}

// Plan calls the record's Restore, once.
func (u *Undoer) Plan(_ context.Context, _ *undo.Job, a undo.Attempt) (*undo.Plan, error) {
	if len(a.Back) == 0 || len(a.Earlier) > 0 {
		return nil, nil
	}
	want := jsondoc.Doc{Root: jsondoc.Clone(a.Now.State)}
	for _, d := range a.Back {
		want.Revert(d)
	}
	return &undo.Plan{Back: a.Back, Send: func(ctx context.Context) (*undo.Answer, error) {
		return nil, u.guarded("Restore", func() error {
			return u.Code.Restore(ctx, u.Vars, jsondoc.Encode(a.Now.State), jsondoc.Encode(want.Root))
		})
	}}, nil
}
