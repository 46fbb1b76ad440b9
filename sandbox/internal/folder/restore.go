package folder

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/judge"
)

// outcome is what became of one path.
type outcome struct {
	// old is what should be there, and taken what the test had left.
	old, taken *entry
	// reason says why it is not back.
	reason string
}

// restore puts old entries back, reads them back, and has the judge compare them. The copy must be up to date.
func (c *Copy) restore(old []*entry) ([]outcome, error) {
	slices.SortFunc(old, func(a, b *entry) int { return cmp.Compare(depth(a.Path), depth(b.Path)) })
	outcomes, errs := make([]outcome, len(old)), map[name]error{}
	for i, e := range old {
		outcomes[i] = outcome{old: e, taken: c.at(e.Path)}
	}
	if len(old) == 0 {
		return nil, nil
	}
	if err := os.MkdirAll(c.root, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(c.root) // through which no link leads out
	if err != nil {
		return nil, err
	}
	defer root.Close()
	movable := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool {
		return o.old.Kind == database || o.taken.Kind == database
	})
	closed := c.openUp(root, movable)
	for _, o := range slices.Backward(movable) {
		if o.taken.Kind != absent && o.taken.Kind != o.old.Kind && o.old.Path != "." {
			errs[o.old.Path] = root.Remove(string(o.old.Path))
		}
	}
	for _, o := range movable {
		errs[o.old.Path] = cmp.Or(errs[o.old.Path], c.put(root, o.old, o.taken))
	}
	for _, e := range closed {
		_ = root.Chmod(string(e.Path), e.Mode) // the next look finds one that stays open
	}
	for _, o := range slices.Backward(movable) {
		if o.old.Kind == directory {
			errs[o.old.Path] = cmp.Or(errs[o.old.Path], root.Chmod(string(o.old.Path), o.old.Mode))
		}
	}
	if old[0].Path == "." && old[0].Kind == absent {
		errs["."] = os.Remove(c.root)
	}
	return outcomes, c.readBack(root, outcomes, errs)
}

func depth(path name) int {
	if path == "." {
		return -1
	}
	return strings.Count(string(path), "/")
}

// openUp lets this user write in the folders of the paths, and returns those that it had to change.
func (c *Copy) openUp(root *os.Root, outcomes []outcome) (closed []*entry) {
	for _, o := range outcomes {
		parent := c.at(name(path.Dir(string(o.old.Path))))
		if parent.Kind == directory && parent.Mode&0o700 != 0o700 && !slices.Contains(closed, parent) &&
			root.Chmod(string(parent.Path), parent.Mode|0o700) == nil {
			closed = append(closed, parent)
		}
	}
	return closed
}

// put makes an entry. A file is replaced as a whole, so that nobody reads half of it and no other name of it changes.
// One that the application has written in place is written in place too, since it may hold that one open.
func (c *Copy) put(root *os.Root, e, now *entry) (err error) {
	target := string(e.Path)
	if info, err := root.Lstat(target); err == nil && e.Kind == file && info.Mode().IsRegular() && hasOneName(info) &&
		e.Stamp.Inode == now.Stamp.Inode && (e.Content == now.Content || c.write(root, target, e, os.O_TRUNC) == nil) {
		return root.Chmod(target, e.Mode)
	}
	made := path.Join(path.Dir(target), ".loaner-"+rand.Text())
	switch e.Kind {
	case directory:
		if made, err = target, root.MkdirAll(target, 0o700); err != nil {
			return err
		}
		_ = root.Lchown(made, e.Stamp.User, e.Stamp.Group) // which only root may, and only root needs
		return nil
	case link:
		err = root.Symlink(string(e.Target), made)
	case file:
		err = c.write(root, made, e, os.O_CREATE|os.O_EXCL)
	default:
		return nil
	}
	if _ = root.Lchown(made, e.Stamp.User, e.Stamp.Group); err == nil && e.Kind == file {
		err = root.Chmod(made, e.Mode)
	}
	if err == nil {
		err = root.Rename(made, target)
	}
	if err != nil {
		_ = root.Remove(made)
	}
	return err
}

func (c *Copy) write(root *os.Root, path string, e *entry, how int) error {
	kept, err := os.Open(c.contentPath(e.Content))
	if err != nil {
		return err
	}
	defer kept.Close()
	f, err := root.OpenFile(path, os.O_WRONLY|how, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, kept)
	return errors.Join(err, f.Close(), root.Chtimes(path, time.Time{}, time.Unix(0, e.Stamp.Modified)))
}

func (c *Copy) readBack(root *os.Root, outcomes []outcome, errs map[name]error) error {
	var lines []line
	started, gone := time.Now(), map[name]bool{}
	for i, o := range outcomes {
		now := &entry{Path: o.old.Path}
		info, err := os.Lstat(filepath.Join(c.root, string(now.Path)))
		if gone[name(path.Dir(string(now.Path)))] {
			err = nil // whatever is there lies behind a link
		} else if err == nil {
			now, err = c.read(root, found{now.Path, info}, started)
		}
		gone[now.Path] = now.Kind != directory
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			outcomes[i].reason = "it could not be read back: " + cmp.Or(errs[now.Path], err).Error()
			continue
		}
		if lines = append(lines, line{Set: now}); !judge.Exactly(o.old.state(), now.state()).Restored() {
			outcomes[i].reason = cmp.Or(errs[now.Path], errNotBack).Error()
		}
	}
	return c.record(lines...)
}

var errNotBack = errors.New("it did not come back after the undo")
