package credentials

import (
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

// Restore removes the test's cookies and puts back those that it or its pages changed.
func (j *Jar) Restore(ctx context.Context) error {
	if j == nil {
		return nil
	}
	j.mu.Lock()
	scripted, replaced := maps.Clone(j.scripted), maps.Clone(j.replaced)
	j.mu.Unlock()
	var failures []error
	for name, change := range scripted {
		failures = append(failures, j.restoreScripted(ctx, name, change))
	}
	failures = append(failures, j.remove(ctx, ""))
	for _, c := range replaced {
		failures = append(failures, j.write(ctx, c))
	}
	return errors.Join(failures...)
}

// restoreScripted undoes a script's change while the cookie is still as the script left it. A login cookie may have
// been rotated, so it only comes back if it was deleted.
func (j *Jar) restoreScripted(ctx context.Context, name string, change ScriptChange) error {
	current, err := j.read(ctx, change.URL)
	if err != nil {
		return err
	}
	current = slices.DeleteFunc(current, func(c cookie) bool { return c.Name != name })
	var failures []error
	for _, old := range j.atStart {
		if old.Name == name && change.Now == nil && len(current) == 0 {
			failures = append(failures, j.write(ctx, old))
		}
	}
	for _, c := range current {
		if c.holdsLogin() || change.Now == nil || c.Value != *change.Now {
			continue
		}
		switch i := slices.IndexFunc(j.atStart, func(old cookie) bool { return old.key() == c.key() }); {
		case i >= 0:
			err = j.write(ctx, j.atStart[i])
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
