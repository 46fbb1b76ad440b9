package folder

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
)

// The limits on one folder.
const (
	maxEntries = 250_000
	maxBytes   = 4 << 30
)

// found is a path that may not be as the copy has it.
type found struct {
	path name
	info fs.FileInfo // nil if it is gone
}

// update brings the copy up to date, and returns when the newest change that it found was made.
func (c *Copy) update(ctx context.Context) (newest time.Time, _ error) {
	started := time.Now()
	differing, err := c.look(ctx)
	if err != nil || len(differing) == 0 {
		return newest, err
	}
	root, err := os.OpenRoot(c.root)
	if err == nil {
		defer root.Close()
	}
	var lines []line
	for _, f := range differing {
		e := &entry{Path: f.path}
		if f.info != nil && root != nil {
			e, err = c.read(root, f, started)
		}
		if err = cmp.Or(ctx.Err(), err); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return newest, fmt.Errorf("cannot copy %s: %w; let this user read and write the folder",
				filepath.Join(c.root, string(f.path)), err)
		}
		if changed := time.Unix(0, e.Stamp.Changed); e.Kind != database && changed.After(newest) {
			newest = changed
		}
		lines = append(lines, line{Set: e})
	}
	return newest, c.record(lines...)
}

// look walks the folder once. It follows no link, and reads no file.
func (c *Copy) look(ctx context.Context) (differing []found, err error) {
	c.looks++
	var count, size int64
	err = filepath.WalkDir(c.root, func(path string, d fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = d.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // just removed, or a folder that the application has yet to make
			return nil
		case err != nil:
			return fmt.Errorf("%w; let this user read and write the folder", err)
		case info.IsDir() && (path == c.home || isDataFolder(path)):
			return fs.SkipDir
		case info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || strings.HasSuffix(path, "-shm"):
			return nil // a socket, a pipe, or SQLite's shared memory
		}
		if count++; !c.isDatabase(path) {
			size += info.Size()
		}
		if count > maxEntries || size > maxBytes {
			return fmt.Errorf("%s holds more than the limit of %d files or %d GiB; list the folders in it that tests write to",
				c.root, maxEntries, maxBytes>>30)
		}
		relative := name(strings.TrimPrefix("."+filepath.ToSlash(path[len(c.root):]), "./"))
		known := c.entries[relative]
		if known != nil {
			known.look = c.looks
		}
		if known == nil || known.Fresh || known.Stamp != stampOf(info) || known.Mode != info.Mode()&modeBits {
			differing = append(differing, found{relative, info})
		}
		return ctx.Err()
	})
	for path, e := range c.entries {
		if e.look != c.looks {
			differing = append(differing, found{path: path})
		}
	}
	return differing, err
}

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// isDataFolder recognises that of PostgreSQL and MySQL.
func isDataFolder(path string) bool {
	return exists(filepath.Join(path, "PG_VERSION")) || exists(filepath.Join(path, "ibdata1"))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// isDatabase reports whether a path is the policy's SQLite database, or one of its journals.
func (c *Copy) isDatabase(path string) bool { return filepath.Base(withoutJournal(path)) == c.database }

func withoutJournal(path string) string {
	return strings.TrimSuffix(strings.TrimSuffix(path, "-wal"), "-journal")
}

// read returns what is at a path, and keeps a file's bytes. One that has just gone is absent.
func (c *Copy) read(root *os.Root, f found, started time.Time) (_ *entry, err error) {
	path := string(f.path)
	e := &entry{Path: f.path, Mode: f.info.Mode() & modeBits, Stamp: stampOf(f.info)}
	tick := clock.FileTick
	if e.Stamp.Changed%int64(time.Second) == 0 {
		tick = clock.CoarseFileTick
	}
	e.Fresh = e.Stamp.Changed > started.Add(-tick).UnixNano()
	full, stem := filepath.Join(c.root, path), withoutJournal(path)
	switch {
	case f.info.IsDir():
		e.Kind = directory
	case !f.info.Mode().IsRegular():
		var target string
		target, err = root.Readlink(path)
		e.Kind, e.Target = link, name(target)
	case c.isDatabase(path), c.at(name(stem)).Kind == database, exists(full + "-wal"), exists(full + "-journal"),
		stem != path && exists(filepath.Join(c.root, stem)):
		e.Kind = database
	default:
		e.Kind, e.Content, err = c.keep(root, path)
	}
	if err != nil {
		return &entry{Path: f.path}, err
	}
	return e, nil
}

// keep copies a file, unless it is an SQLite database that no test has made.
func (c *Copy) keep(root *os.Root, path string) (_ kind, content string, _ error) {
	source, err := root.Open(path)
	if err != nil {
		return absent, "", err
	}
	defer source.Close()
	reader := bufio.NewReader(source)
	const sqliteHeader = "SQLite format 3\x00"
	if header, _ := reader.Peek(len(sqliteHeader)); string(header) == sqliteHeader && c.open == nil {
		return database, "", nil
	}
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return absent, "", err
	}
	temporary, hash := filepath.Join(c.dir, "incoming"), sha256.New()
	kept, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return absent, "", err
	}
	_, err = reader.WriteTo(io.MultiWriter(kept, hash))
	content = hex.EncodeToString(hash.Sum(nil))
	if err = errors.Join(err, kept.Close(), os.MkdirAll(filepath.Dir(c.contentPath(content)), 0o700)); err == nil {
		err = os.Rename(temporary, c.contentPath(content))
	}
	return file, content, err
}
