package undo

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/field"
	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

// Custom is the code of a record defined in Go.
type Custom struct {
	Snapshot func(ctx context.Context, vars map[string]string) (any, error)
	Restore  func(ctx context.Context, vars map[string]string, current, want json.RawMessage) error
}

// customStep undoes a write with a record's Go functions.
type customStep struct {
	Record string            `json:"record"`
	Vars   map[string]string `json:"vars,omitempty"`
	Before any               `json:"before"`

	code *Custom
}

func (s *customStep) changes() []Change { return nil }

func (p *planner) planCustom(ctx context.Context, record Record) (err error) {
	s := &customStep{Record: record.Name, Vars: map[string]string{}, code: record.Custom}
	for _, c := range SentChanges(record.Request) {
		s.Vars["sent."+c.Field] = c.Values[0]
	}
	maps.Copy(s.Vars, record.Vars)
	s.Before, err = s.read(ctx)
	p.w.Custom = append(p.w.Custom, s)
	return err
}

// guarded keeps a panic in a record's code from taking the rest of the rollback with it.
func (s *customStep) guarded(what string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
		if err != nil {
			err = fmt.Errorf("the %s of record %s failed: %w", what, s.Record, err)
		}
	}()
	return call()
}

func (s *customStep) read(ctx context.Context) (state any, err error) {
	err = s.guarded("Snapshot", func() error {
		value, err := s.code.Snapshot(ctx, s.Vars)
		if err != nil {
			return err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return jsondoc.Unmarshal(data, &state)
	})
	return state, err
}

// observe reads the state right after the write, which a page cannot notice.
func (s *customStep) observe(ctx context.Context, r *Result) {
	if after, err := s.read(ctx); err == nil {
		if r.Custom == nil {
			r.Custom = map[string][]jsondoc.Change{}
		}
		r.Custom[s.Record] = jsondoc.Diff(s.Before, after)
	}
}

func (s *customStep) undo(ctx context.Context, r *attempt) error {
	if s.code == nil {
		if s.code = r.Custom[s.Record]; s.code == nil {
			return fmt.Errorf("record %s is defined in Go: run a test that has it, which finishes this journal first", s.Record)
		}
	}
	current, err := s.read(ctx)
	if err != nil {
		return err
	}
	var changes []jsondoc.Change
	observed := false
	if !r.w.unsettled() {
		changes, observed = r.w.Result.Custom[s.Record]
	}
	if !observed {
		changes = jsondoc.Diff(s.Before, jsondoc.Mask(current, func(key string) bool { return r.Recovering && field.IsSecret(key) }))
	}
	if len(changes) == 0 && !s.resaved() {
		r.unchanged("", "", "", true, true)
	}
	doc, want := jsondoc.Doc{Root: current}, jsondoc.Doc{Root: jsondoc.Clone(current)}
	var todo []jsondoc.Change
	for _, c := range changes {
		switch state, now := doc.Inspect(c); {
		case state == jsondoc.AsBefore:
		case jsondoc.HasMask(c.Old):
			r.leave(c.Path.String(), oldText(c), jsondoc.Text(now), reasonSecret)
		case isStamp(c) && !jsondoc.Equal(c.New, now):
		case state == jsondoc.Other || c.Kind == jsondoc.Replaced && !jsondoc.Equal(c.New, now) || !observed && !s.explains(c):
			r.conflict(c.Path.String(), oldText(c), jsondoc.Text(now))
		default:
			todo = append(todo, c)
			want.Revert(c)
		}
	}
	if len(todo) == 0 {
		return nil
	}
	r.saw, r.ruleSaw = true, true
	if r.halted = r.Allowed(ctx); r.halted != nil {
		return r.halted
	}
	restoreErr := s.guarded("Restore", func() error {
		return s.code.Restore(ctx, s.Vars, jsondoc.Encode(current), jsondoc.Encode(want.Root))
	})
	return r.verify(ctx, nil, restoreErr, func() (left []Leftover, err error) {
		after, err := s.read(ctx)
		doc := jsondoc.Doc{Root: after}
		for _, c := range todo {
			if state, now := doc.Inspect(c); state != jsondoc.AsBefore && !isStamp(c) {
				left = append(left, Leftover{Field: c.Path.String(), Old: oldText(c), Now: jsondoc.Text(now)})
			}
		}
		return left, err
	})
}

// isStamp reports whether a change is to a time of modification, which every write moves, an undo too.
func isStamp(c jsondoc.Change) bool {
	name := c.Path.String()
	return c.Kind == jsondoc.Replaced && field.IsLock(name) && field.HasWord(field.Leaf(name), "updated modified")
}

// resaved reports whether the state already held every value that the request sent.
func (s *customStep) resaved() bool {
	held := map[string]bool{"": true}
	jsondoc.Leaves("", s.Before, func(_ string, value any) { held[jsondoc.Text(value)] = true })
	sent := 0
	for name, value := range s.Vars {
		if strings.HasPrefix(name, "sent.") {
			if sent++; !held[value] {
				return false
			}
		}
	}
	return sent > 0
}

// explains reports whether the request accounts for a change that nobody saw it make.
func (s *customStep) explains(c jsondoc.Change) bool {
	name := c.Path.String()
	found := c.Kind == jsondoc.Removed && (len(s.Vars) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(s.Vars)), func(v string) bool {
		return strings.Contains(name+jsondoc.Text(c.Old), v)
	})) || field.IsBookkeeping(name)
	jsondoc.Leaves("", c.New, func(_ string, value any) {
		for key, sent := range s.Vars {
			found = found || strings.HasPrefix(key, "sent.") && (sent != "" || jsondoc.IsScalar(c.New)) && jsondoc.Stored(sent, value)
		}
	})
	return found
}
