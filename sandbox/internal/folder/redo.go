package folder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// Kind is that of a folder's entries for a redo.
const Kind = "files"

// taken is what a redo needs of one folder.
type taken struct {
	Root string
	// Found has what the undo found at each path, and Left what it left there. Bytes has the files' by their hashes.
	Found, Left []*entry
	Bytes       map[string][]byte
}

// A test's output names so many files.
const maxNamed = 20

// flight is the time from a write's release to its answer. What changes then is the test's.
type flight struct{ sent, answered time.Time }

// undo is restore, once what it takes on an assumption has been kept for a redo. A redo deletes nothing.
func (c *Copy) undo(l *place.Loan, test string, old []*entry, flights []flight) ([]outcome, error) {
	t := taken{Root: c.root, Bytes: map[string][]byte{}}
	var names []string
	// A file keeps its times when its folder is renamed, and its bytes go back to where they were.
	origins := map[stamp]bool{}
	for _, left := range old {
		origins[left.Stamp] = left.Kind != absent && c.at(left.Path).Kind == absent
	}
	for _, left := range old {
		found := c.at(left.Path)
		changed := time.Unix(0, found.Stamp.Changed)
		inFlight := func(f flight) bool { // a file's clock lags
			return changed.After(f.sent.Add(-clock.FileTick)) && changed.Before(f.answered)
		}
		if found.Kind == absent || found.Kind == database || left.Kind == database || origins[found.Stamp] ||
			found.Kind != directory && slices.ContainsFunc(flights, inFlight) {
			continue
		}
		if t.Found, t.Left = append(t.Found, found), append(t.Left, left); found.Kind != directory {
			names = append(names, l.Rules.Relative(c.show(found)))
		}
		if found.Kind == file {
			var err error
			if t.Bytes[found.Content], err = os.ReadFile(c.contentPath(found.Content)); err != nil {
				return nil, err
			}
		}
	}
	if len(names) > 0 {
		data, err := json.Marshal(t)
		if err == nil {
			err = store.TakenFolder{Home: l.State.Home}.Keep(store.Taken{
				ID: newID(), Kind: Kind, App: l.Rules.Name, Run: l.Log.Evidence().Run, Test: test, Time: time.Now(),
				Names: names[:min(len(names), maxListed)],
			}, data)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot keep what the undo would take: %w", err)
		}
		if more := len(names) - maxNamed; more > 0 {
			names = append(names[:maxNamed], fmt.Sprintf("and %d more", more))
		}
		l.Log.Notice(evidence.Took(names...))
	}
	return c.restore(old)
}

// Redo gives files back, and returns those that it could not.
func Redo(ctx context.Context, l *place.Loan, data []byte) (left []string, _ error) {
	var t taken
	if err := json.Unmarshal(data, &t); err != nil {
		return nil, err
	}
	c := copyOf(l.State.Home, t.Root, l.Rules.SQLiteFile())
	lock, err := l.Taker().Folder(ctx, c.root, true)
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	if err = c.load(); err == nil && c.open != nil {
		err = fmt.Errorf("%s was killed while it had %s; run `loaner recover` first", c.open.Test, c.root)
	}
	if err == nil {
		_, err = c.update(ctx)
	}
	if err != nil {
		return nil, err
	}
	var wanted []*entry
	for i, e := range t.Found {
		if now := c.at(e.Path); now.same(t.Left[i]) {
			wanted = append(wanted, e)
		} else if !now.same(e) {
			left = append(left, c.show(e)+": it has been changed since")
		}
	}
	for content, data := range t.Bytes {
		path := c.contentPath(content)
		if c.unused = append(c.unused, content); c.uses[content] == 0 {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
		}
	}
	outcomes, restoreErr := c.restore(wanted)
	for _, o := range outcomes {
		if o.reason != "" {
			left = append(left, c.show(o.old)+": "+o.reason)
		}
	}
	return left, errors.Join(err, restoreErr, c.tidy())
}
