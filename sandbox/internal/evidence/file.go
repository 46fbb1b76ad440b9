package evidence

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Pruning keeps the newest runs, all from the last hour, and for a month those with unrestored data.
const (
	keptRuns       = 20
	keptFor        = time.Hour
	unrestoredFor  = 30 * 24 * time.Hour
	unrestoredMark = "UNRESTORED"
)

var (
	processRun = sync.OnceValue(func() string {
		return time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	})
	whoAndHost = sync.OnceValues(func() (name, host string) {
		if u, err := user.Current(); err == nil {
			name = u.Username
		}
		host, _ = os.Hostname() // only shown to people
		return name, host
	})
	pruned sync.Map // run folders whose neighbours this process has pruned
	unsafe = regexp.MustCompile(`^\.|[^A-Za-z0-9._-]+`)
)

func fileName(text string) string { return unsafe.ReplaceAllString(text[:min(len(text), 100)], "_") }

// IsRunName reports whether a run can have this name, which is also its folder's.
func IsRunName(name string) bool { return fileName(name) == name }

// New starts the evidence of a test in this run, or with "" in the process's own.
func New(run string) Evidence {
	e := Evidence{Version: version, Run: cmp.Or(run, processRun()), Started: time.Now(), Result: ResultPassed}
	e.User, e.Host = whoAndHost()
	return e
}

// Save writes the evidence under home, and sets its Path.
func Save(e *Evidence, home string) error {
	e.Ended = time.Now()
	dir := filepath.Join(home, "evidence", e.Run)
	path := filepath.Join(dir, fileName(e.Test)+"-"+strings.ToLower(rand.Text()[:8])+".json")
	data, err := json.MarshalIndent(e, "", "  ")
	if err == nil {
		// The rename keeps a reader from seeing half a file.
		err = errors.Join(
			os.MkdirAll(dir, 0o700),
			os.WriteFile(path+".part", data, 0o600),
			os.Rename(path+".part", path),
		)
	}
	if err == nil && len(e.Recovery.Leftovers) > 0 {
		err = os.WriteFile(filepath.Join(dir, unrestoredMark), nil, 0o600)
	}
	if err != nil {
		return fmt.Errorf("cannot write the evidence: %w", err)
	}
	e.Path = path
	if _, done := pruned.LoadOrStore(dir, true); !done {
		prune(filepath.Dir(dir))
	}
	return nil
}

// runs returns the folders of all runs, newest first.
func runs(root string) []fs.FileInfo {
	entries, _ := os.ReadDir(root) // none yet
	var dirs []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			dirs = append(dirs, info)
		}
	}
	slices.SortFunc(dirs, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return dirs
}

func prune(root string) {
	dirs := runs(root)
	for _, dir := range dirs[min(len(dirs), keptRuns):] {
		path, keep := filepath.Join(root, dir.Name()), keptFor
		if _, err := os.Stat(filepath.Join(path, unrestoredMark)); err == nil {
			keep = unrestoredFor
		}
		if time.Since(dir.ModTime()) > keep {
			_ = os.RemoveAll(path) // the next run tries again
		}
	}
}

// Read returns the evidence of one run, or with "" of the newest, in the order that its tests started.
func Read(home, run string) ([]*Evidence, error) {
	root := filepath.Join(home, "evidence")
	var all []*Evidence
	for _, dir := range runs(root) {
		if len(all) > 0 || run != "" && dir.Name() != run {
			continue
		}
		files, err := os.ReadDir(filepath.Join(root, dir.Name()))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if filepath.Ext(file.Name()) == ".json" {
				e, err := readFile(filepath.Join(root, dir.Name(), file.Name()))
				if err != nil {
					return nil, err
				}
				all = append(all, e)
			}
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no evidence; run a test first (%w)", filepath.Join(root, run), fs.ErrNotExist)
	}
	slices.SortStableFunc(all, func(a, b *Evidence) int { return a.Started.Compare(b.Started) })
	return all, nil
}

func readFile(path string) (*Evidence, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	e := &Evidence{Path: path}
	switch err := json.Unmarshal(data, e); {
	case e.Version > version:
		return nil, fmt.Errorf("%s has format version %d, and this Loaner reads up to %d: upgrade Loaner",
			path, e.Version, version)
	case err != nil || e.Version < 1:
		return nil, errors.Join(fmt.Errorf("%s is not Loaner's evidence; delete it", path), err)
	}
	return e, nil
}
