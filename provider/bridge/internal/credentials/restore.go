package credentials

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
)

// ScriptChange is what a page's script did to a cookie. A nil value stands for no cookie.
type ScriptChange struct {
	URL      string
	Old, Now *string
}

// undone returns c with the value that it had before the change, which the server may have set since the start.
func (change ScriptChange) undone(c cookie) cookie {
	if change.Old != nil {
		c.Value = *change.Old
	}
	return c
}

// ScriptSet notes that a page changed a cookie.
func (j *Jar) ScriptSet(name string, change ScriptChange) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if first, ok := j.scripted[name]; ok {
		change.Old = first.Old
	}
	j.scripted[name] = change
}

// Restore removes the test's cookies and puts back those that it or its pages changed. judged has those that
// the helper tab knows of, each with the value that the server renewed it to, or nil.
func (j *Jar) Restore(ctx context.Context, judged map[string]*string) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	scripted, replaced := maps.Clone(j.scripted), maps.Clone(j.replaced)
	j.mu.Unlock()
	var failures []error
	for name, change := range scripted {
		renewed, known := judged[name]
		change.Old = cmp.Or(renewed, change.Old)
		failures = append(failures, j.restoreScripted(ctx, name, change, known))
	}
	failures = append(failures, j.remove(ctx, ""))
	for _, c := range replaced {
		failures = append(failures, j.write(ctx, c))
	}
	return errors.Join(failures...)
}

// restoreScripted undoes a script's change while the cookie is still as the script left it. A login cookie that the
// helper tab has not judged may have been rotated, so it only comes back if it was deleted.
func (j *Jar) restoreScripted(ctx context.Context, name string, change ScriptChange, judged bool) error {
	current, err := j.read(ctx, change.URL)
	if err != nil {
		return err
	}
	current = slices.DeleteFunc(current, func(c cookie) bool { return c.Name != name })
	var failures []error
	for _, old := range j.atStart {
		if old.Name == name && change.Now == nil && len(current) == 0 {
			failures = append(failures, j.write(ctx, change.undone(old)))
		}
	}
	for _, c := range current {
		if c.HTTPOnly || c.holdsLogin() && !judged || change.Now == nil || c.Value != *change.Now {
			continue
		}
		switch i := slices.IndexFunc(j.atStart, func(old cookie) bool { return old.key() == c.key() }); {
		case i >= 0:
			err = j.write(ctx, change.undone(j.atStart[i]))
		case change.Old != nil && !slices.ContainsFunc(j.atStart, func(old cookie) bool { return old.Name == name }):
			c.Value = *change.Old // it lives on a deeper path than those read at the start
			err = j.write(ctx, c)
		default:
			err = j.erase(ctx, c.key())
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// Refill puts back those cookies of the loan's start that are gone.
func (j *Jar) Refill(ctx context.Context) error {
	if j == nil {
		return nil
	}
	var failures []error
	for _, old := range j.atStart {
		current, err := j.read(ctx, old.address())
		if err == nil && !slices.ContainsFunc(current, func(c cookie) bool { return c.key() == old.key() }) {
			err = j.write(ctx, old)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
