package folder

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// version is that of a copy's log.
const version = 1

// Copy is Loaner's one copy of a folder, which outlasts tests and processes. Under the state folder it keeps:
//
//	files/HASH/log.jsonl    what the folder held when it was last looked at, and what tests have changed
//	files/HASH/HH/CONTENT   each file's bytes, named by their SHA-256
//
// Only the holder of the folder's lock uses it.
type Copy struct {
	root, dir string
	// home is the state folder, and database the name of the SQLite file that the policy names, if any.
	home, database string

	// entries has the folder as it was last looked at, and uses how often each content is needed.
	entries map[name]*entry
	uses    map[string]int
	// open is the loan that has begun and not ended, and replaced has what each change since then replaced.
	open     *loan
	replaced []*entry
	left     []*loan

	// first, offset and lines say which log has been read, and how much of it.
	first  line
	offset int64
	lines  int
	looks  int
	unused []string
}

// loan is a test that has held the folder.
type loan struct {
	ID, App, Account, Test string
	Started                time.Time
	// Old has what a loan that has ended did not put back. Kept says that it was asked not to.
	Old  []*entry `json:",omitempty"`
	Kept bool     `json:",omitempty"`
}

// line is one line of the log.
type line struct {
	// Version and Log begin a log. Log tells it from the one that it was rewritten from.
	Version int    `json:"version,omitempty"`
	Log     string `json:"log,omitempty"`
	Set     *entry `json:"set,omitempty"`
	Begin   *loan  `json:"begin,omitempty"`
	// Back is how many of the loan's changes are still to be undone, once the later ones have been.
	Back *int `json:"back,omitempty"`
	// End ends the open loan, or replaces what an earlier one left.
	End *loan `json:"end,omitempty"`
}

// copies holds this process's *Copy of each folder, so that a test reads only what others have added to the log.
var copies sync.Map

func newCopy(home, root, database string) *Copy {
	sum := sha256.Sum256([]byte(root))
	return &Copy{root: root, home: home, database: database, dir: filepath.Join(home, "files", hex.EncodeToString(sum[:8]))}
}

func copyOf(home, root, database string) *Copy {
	c, _ := copies.LoadOrStore([3]string{home, root, database}, newCopy(home, root, database))
	return c.(*Copy)
}

func (c *Copy) logPath() string { return filepath.Join(c.dir, "log.jsonl") }

func (c *Copy) contentPath(content string) string { return filepath.Join(c.dir, content[:2], content) }

// load reads what has been added to the log. A last line that a kill cut short does not count.
func (c *Copy) load() error {
	var first line
	f, err := os.Open(c.logPath())
	if err == nil {
		defer f.Close()
		_ = json.NewDecoder(f).Decode(&first) // the loop reports a damaged one
	}
	if first.Log == "" || first.Log != c.first.Log {
		c.entries, c.uses, c.open, c.replaced, c.left = map[name]*entry{}, map[string]int{}, nil, nil, nil
		c.first, c.offset, c.lines = first, 0, 0
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for reader := bufio.NewReader(io.NewSectionReader(f, c.offset, math.MaxInt64-c.offset)); ; {
		text, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			c.unused = nil // whoever wrote those lines has seen to them
			return nil
		}
		var l line
		if err = cmp.Or(err, json.Unmarshal(text, &l)); err == nil && l.Version > version {
			err = errors.New("a later version of Loaner wrote it")
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w; to start afresh, remove its folder", c.logPath(), err)
		}
		c.apply(l)
		c.offset += int64(len(text))
	}
}

// record adds lines to the log, durably.
func (c *Copy) record(lines ...line) error {
	if len(lines) == 0 {
		return nil
	} else if c.offset == 0 {
		c.first = line{Version: version, Log: rand.Text()}
		lines = slices.Insert(lines, 0, c.first)
	}
	size, err := writeLines(c.logPath(), c.offset, lines)
	if err != nil {
		return fmt.Errorf("cannot keep a copy of %s: %w; make room, or set LOANER_HOME", c.root, err)
	}
	for _, l := range lines {
		c.apply(l)
	}
	c.offset += size
	return nil
}

func writeLines(path string, at int64, lines []line) (size int64, _ error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	for _, l := range lines {
		if err := encoder.Encode(l); err != nil {
			return 0, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	if err = f.Truncate(at); err == nil {
		_, err = f.WriteAt(data.Bytes(), at)
	}
	return int64(data.Len()), errors.Join(err, f.Sync(), f.Close())
}

func (c *Copy) apply(l line) {
	switch c.lines++; {
	case l.Set != nil:
		old := c.at(l.Set.Path)
		if c.use(1, l.Set); c.open != nil && !old.same(l.Set) {
			c.replaced = append(c.replaced, old)
		} else {
			c.use(-1, old)
		}
		if c.entries[l.Set.Path] = l.Set; l.Set.Kind == absent {
			delete(c.entries, l.Set.Path)
		}
	case l.Begin != nil:
		c.open = l.Begin
	case l.Back != nil:
		c.use(-1, c.replaced[*l.Back:]...)
		c.replaced = c.replaced[:*l.Back]
	case l.End != nil:
		c.use(1, l.End.Old...)
		if i := slices.IndexFunc(c.left, func(other *loan) bool { return other.ID == l.End.ID }); i >= 0 {
			c.use(-1, c.left[i].Old...)
			c.left = slices.Delete(c.left, i, i+1)
		} else {
			c.use(-1, c.replaced...)
			c.open, c.replaced = nil, nil
		}
		if len(l.End.Old) > 0 {
			c.left = append(c.left, l.End)
		}
	}
}

func (c *Copy) at(path name) *entry { return cmp.Or(c.entries[path], &entry{Path: path}) }

func (c *Copy) use(n int, entries ...*entry) {
	for _, e := range entries {
		if e.Kind != file {
			continue
		}
		if c.uses[e.Content] += n; c.uses[e.Content] == 0 {
			delete(c.uses, e.Content)
			c.unused = append(c.unused, e.Content)
		}
	}
}

// changedSince returns what was at each path at a mark of the open loan, where something else is now.
func (c *Copy) changedSince(mark int) (old []*entry) {
	seen := map[name]bool{}
	for _, e := range c.replaced[mark:] {
		if !seen[e.Path] && !e.same(c.at(e.Path)) {
			old = append(old, e)
		}
		seen[e.Path] = true
	}
	return old
}

// tidy removes the bytes that nothing needs, and rewrites a log that is mostly history. No loan may be open.
func (c *Copy) tidy() error {
	for _, content := range c.unused {
		if c.uses[content] == 0 {
			_ = os.Remove(c.contentPath(content)) // it may have been listed twice
		}
	}
	if c.unused = nil; c.lines < 2*len(c.entries)+1000 {
		return nil
	}
	lines := []line{{Version: version, Log: rand.Text()}}
	for _, e := range c.entries {
		lines = append(lines, line{Set: e})
	}
	for _, l := range c.left {
		lines = append(lines, line{End: l})
	}
	size, err := writeLines(c.logPath()+".new", 0, lines)
	if err == nil {
		err = os.Rename(c.logPath()+".new", c.logPath())
	}
	if err == nil {
		c.first, c.offset, c.lines = lines[0], size, len(lines)
	}
	return err
}
