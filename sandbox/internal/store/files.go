package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// files is the Backend for one machine. Under home it keeps:
//
//	locks/mutex                     flocked for the length of one Update
//	locks/SESSION.session           flocked for as long as its process lives
//	locks/KEYHASH.SESSION.ID.ticket one Ticket
//	locks/HH/….ticket               the same for an object, of which a test may hold thousands; HH begins KEYHASH
//	journals/ID.jsonl               one journal
//
// Whoever meets the files of a dead session removes them. A live one puts its own back if the folder is removed.
type files struct {
	locks, journals string
	session         string
	turn            chan struct{} // orders this process's goroutines ahead of the mutex file

	mu     sync.Mutex
	alive  *flock.Flock      // nil until the session's file is there
	own    map[string]Ticket // by ID
	closed bool
}

func openFiles(ctx context.Context, home string) (*files, error) {
	f := &files{
		locks:    filepath.Join(home, "locks"),
		journals: filepath.Join(home, "journals"),
		session:  rand.Text(),
		turn:     make(chan struct{}, 1),
		own:      map[string]Ticket{},
	}
	return f, f.exclusively(ctx, f.sweep)
}

func (f *files) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	err := f.alive.Close()
	_ = os.Remove(f.alive.Path()) // else the next sweep does
	return err
}

// exclusively runs do with the folders and the session's files in place, while no other process looks.
func (f *files) exclusively(ctx context.Context, do func() error) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := errors.Join(os.MkdirAll(f.locks, 0o700), os.MkdirAll(f.journals, 0o700)); err != nil {
		return err
	}
	mutex := flock.New(filepath.Join(f.locks, "mutex"))
	if _, err := mutex.TryLockContext(ctx, 200*time.Microsecond); err != nil {
		return fmt.Errorf("cannot lock %s: %w", mutex.Path(), err)
	}
	err := f.appear()
	if err == nil {
		err = do()
	}
	return errors.Join(err, mutex.Close())
}

// appear makes the session's file if it is missing, and then its tickets too, but for those that another process
// has come to stand in the way of.
func (f *files) appear() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return errors.New("the store is closed")
	}
	if _, err := os.Stat(f.sessionPath(f.session)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.alive != nil {
		_ = f.alive.Close() // its file is gone
	}
	f.alive = flock.New(f.sessionPath(f.session))
	if err := f.alive.Lock(); err != nil {
		return err
	}
	live, err := f.liveTickets(nil)
	for _, t := range f.own {
		taken := slices.ContainsFunc(live, func(other Ticket) bool {
			_, own := f.own[other.ID]
			return !own && other.Key == t.Key && !other.Waiting && (other.Exclusive || t.Exclusive)
		})
		if err == nil && (t.Waiting || !taken) {
			err = f.write(t)
		}
	}
	return err
}

func (f *files) write(t Ticket) error {
	data, err := json.Marshal(t)
	if err = errors.Join(err, os.MkdirAll(f.folder(t.Key), 0o700)); err == nil {
		err = os.WriteFile(f.ticketPath(t), data, 0o600)
	}
	return err
}

func (f *files) Update(ctx context.Context, keys []string, decide func([]Ticket) []Ticket) error {
	return f.exclusively(ctx, func() error {
		live, err := f.liveTickets(keys)
		if err != nil {
			return err
		}
		for _, t := range decide(live) {
			f.mu.Lock()
			f.own[t.ID] = t
			f.mu.Unlock()
			if err := f.write(t); err != nil {
				f.Drop(t)
				return fmt.Errorf("cannot record a lease: %w", explainFull(err))
			}
		}
		return nil
	})
}

func (f *files) Check(ctx context.Context, t Ticket) error {
	stored := func() error {
		_, err := os.Stat(f.ticketPath(t))
		return err
	}
	f.mu.Lock()
	closed := f.closed
	f.mu.Unlock()
	if closed || stored() != nil && f.exclusively(ctx, stored) != nil {
		return fmt.Errorf("%w: %s was released, or its file in %s was removed", ErrLost, t.Key, f.locks)
	}
	return nil
}

func (f *files) Drop(tickets ...Ticket) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range tickets {
		delete(f.own, t.ID)
		// Windows refuses while another process is reading the file.
		for range 100 {
			if err := os.Remove(f.ticketPath(t)); err == nil || errors.Is(err, fs.ErrNotExist) {
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// ticketPaths returns the files of the tickets for some keys, or with nil for all.
func (f *files) ticketPaths(keys []string) (paths []string, _ error) {
	wanted, folders := map[string]bool{}, []string(nil)
	for _, key := range keys {
		if wanted[hashKey(key)] = true; !slices.Contains(folders, f.folder(key)) {
			folders = append(folders, f.folder(key))
		}
	}
	if keys == nil {
		folders = []string{f.locks}
	}
	for i := 0; i < len(folders); i++ {
		entries, err := os.ReadDir(folders[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			name := strings.Split(entry.Name(), ".")
			if keys == nil && entry.IsDir() {
				folders = append(folders, filepath.Join(folders[i], entry.Name()))
			} else if len(name) == 4 && name[3] == "ticket" && (keys == nil || wanted[name[0]]) {
				paths = append(paths, filepath.Join(folders[i], entry.Name()))
			}
		}
	}
	return paths, nil
}

func (f *files) liveTickets(keys []string) ([]Ticket, error) {
	paths, err := f.ticketPaths(keys)
	if err != nil {
		return nil, err
	}
	var live []Ticket
	lives := map[string]bool{f.session: true}
	for _, path := range paths {
		session := strings.Split(filepath.Base(path), ".")[1]
		if _, known := lives[session]; !known {
			if lives[session], err = f.lives(session); err != nil {
				return nil, err
			}
		}
		if !lives[session] {
			_ = os.Remove(path) // it no longer counts either way
			continue
		}
		var t Ticket
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue // just dropped
		}
		if err == nil {
			err = json.Unmarshal(data, &t)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the lease in %s: %w", path, err)
		}
		live = append(live, t)
	}
	return live, nil
}

// lives reports whether a session's process still holds its file, and removes the file if not.
func (f *files) lives(session string) (bool, error) {
	probe := flock.New(f.sessionPath(session), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if free {
		err = probe.Close()
		_ = os.Remove(probe.Path()) // else the next sweep does
	}
	return !free, err
}

// sweep removes what dead processes left, so that the folder stays as small as the live set.
func (f *files) sweep() error {
	entries, err := os.ReadDir(f.locks)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if session, ok := strings.CutSuffix(entry.Name(), ".session"); ok {
			if _, err := f.lives(session); err != nil {
				return err
			}
		}
	}
	_, err = f.liveTickets(nil)
	return err
}

func (f *files) sessionPath(session string) string {
	return filepath.Join(f.locks, session+".session")
}

func (f *files) ticketPath(t Ticket) string {
	return filepath.Join(f.folder(t.Key), hashKey(t.Key)+"."+f.session+"."+t.ID+".ticket")
}

func (f *files) folder(key string) string {
	if kind, _, _ := SplitKey(key); kind == ObjectLock {
		return filepath.Join(f.locks, hashKey(key)[:2])
	}
	return f.locks
}

func hashKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:12])
}
