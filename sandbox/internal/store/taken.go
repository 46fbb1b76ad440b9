package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/internal/clock"
)

// takenVersion is the format of a Taken that this build writes, and the newest it reads.
const takenVersion = 1

// Taken is what one undo took that may have been someone else's. It is kept on this machine, for `loaner redo`.
type Taken struct {
	Version int `json:"version"`
	// ID is fit for a file's name. Kind says which place can give it back.
	ID   string    `json:"id"`
	Kind string    `json:"kind"`
	App  string    `json:"app"`
	Run  string    `json:"run"`
	Test string    `json:"test"`
	Time time.Time `json:"time"`
	// Names says what was taken, without secrets.
	Names []string `json:"names"`
	// Sealed holds the place's own data. It is empty once that has been given back.
	Sealed string `json:"sealed,omitempty"`
}

// TakenFolder is the state folder's part for them.
type TakenFolder struct{ Home string }

func (f TakenFolder) path(id string) string { return filepath.Join(f.Home, "redo", id+".json") }

// Keep stores an entry durably, in place of any with its ID. Without data, it only says that nothing is left of it.
func (f TakenFolder) Keep(t Taken, data []byte) error {
	key, err := LoadKey(f.Home, false)
	if err != nil {
		return err
	}
	if t.Version, t.Sealed = takenVersion, ""; data != nil {
		t.Sealed = key.Seal(data)
	}
	dir := filepath.Dir(f.path(t.ID))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	fresh, err := os.CreateTemp(dir, "new-*")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(fresh).Encode(t), fresh.Sync(), fresh.Close()); err != nil {
		return errors.Join(err, os.Remove(fresh.Name()))
	}
	return os.Rename(fresh.Name(), f.path(t.ID))
}

// Open returns an entry's data.
func (f TakenFolder) Open(t Taken) ([]byte, error) {
	if t.Version > takenVersion {
		return nil, fmt.Errorf("it has version %d, and this Loaner reads up to %d; upgrade it", t.Version, takenVersion)
	}
	key, err := LoadKey(f.Home, false)
	data, ok := key.Open(t.Sealed)
	if err == nil && !ok {
		err = fmt.Errorf("it was sealed with another key; set %s as it was then", KeyVariable)
	}
	return data, err
}

// Expire deletes the entries that are too old, and returns the paths of the others.
func (f TakenFolder) Expire() (kept []string) {
	dir := filepath.Dir(f.path(""))
	files, _ := os.ReadDir(dir) // there may be none yet
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > clock.Redo {
			_ = os.Remove(path) // the next run tries again
		} else if filepath.Ext(path) == ".json" {
			kept = append(kept, path)
		}
	}
	return kept
}

// List returns an application's entries, newest first.
func (f TakenFolder) List(app string) (all []Taken, err error) {
	for _, path := range f.Expire() {
		var t Taken
		text, err := os.ReadFile(path) //nolint:gosec // the path is under Loaner's own folder
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err := errors.Join(err, json.Unmarshal(text, &t)); err != nil {
			return nil, fmt.Errorf("cannot read %s; delete it: %w", path, err)
		} else if t.App == app {
			all = append(all, t)
		}
	}
	slices.SortFunc(all, func(a, b Taken) int { return b.Time.Compare(a.Time) })
	return all, nil
}
