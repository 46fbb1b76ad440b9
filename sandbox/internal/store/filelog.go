package store

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// A journal file is JSON lines: the Meta, then one line for each entry.
const journalExt = ".jsonl"

func (f *files) journalPath(id string) string { return filepath.Join(f.journals, id+journalExt) }

func (f *files) Journals(context.Context) ([]string, error) {
	entries, err := os.ReadDir(f.journals)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), journalExt); ok && validID.MatchString(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func (f *files) ReadMeta(_ context.Context, id string) (Meta, error) {
	path := f.journalPath(id)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Meta{}, ErrGone
	}
	if err != nil {
		return Meta{}, err
	}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	_ = file.Close() // read only
	if errors.Is(err, io.EOF) {
		return Meta{}, ErrGone // its owner died while creating it, so it never covered a write
	}
	var meta Meta
	if err == nil {
		err = json.Unmarshal(line, &meta)
	}
	if err != nil {
		return Meta{}, damaged(path, 1)
	}
	meta.ID = id
	return meta, nil
}

func (f *files) ReadEntries(_ context.Context, id string) ([]json.RawMessage, error) {
	data, err := os.ReadFile(f.journalPath(id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrGone
	}
	if err != nil {
		return nil, err
	}
	_, data, _ = bytes.Cut(data[:wholeLines(data)], []byte("\n"))
	var entries []json.RawMessage
	for line := range bytes.Lines(data) {
		if !json.Valid(line) {
			return nil, damaged(f.journalPath(id), len(entries)+2)
		}
		entries = append(entries, bytes.TrimSpace(line))
	}
	return entries, nil
}

// CreateLog leaves the syncing to the first Append: an empty journal protects nothing.
func (f *files) CreateLog(_ context.Context, _ Ticket, meta Meta) (Log, error) {
	header, err := json.Marshal(meta)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.journalPath(meta.ID), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, explainFull(err)
	}
	if _, err := file.Write(append(header, '\n')); err != nil {
		return nil, errors.Join(explainFull(err), file.Close(), os.Remove(file.Name()))
	}
	return &fileLog{files: f, file: file, size: int64(len(header) + 1)}, nil
}

func (f *files) OpenLog(_ context.Context, _ Ticket, id string) (Log, error) {
	data, err := os.ReadFile(f.journalPath(id))
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(f.journalPath(id), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	size := wholeLines(data)
	return &fileLog{files: f, file: file, size: int64(size), torn: size < len(data)}, nil
}

// wholeLines returns the length of data without its last line, if that is torn.
// After a power cut a torn line can have its line break and lack its middle.
func wholeLines(data []byte) int {
	last := bytes.LastIndexByte(bytes.TrimSuffix(data, []byte("\n")), '\n') + 1
	if bytes.HasSuffix(data, []byte("\n")) && json.Valid(data[last:]) {
		return len(data)
	}
	return last
}

type fileLog struct {
	files  *files
	file   *os.File
	size   int64 // of the whole lines
	torn   bool  // there may be bytes after size
	linked bool  // the folder has been synced
}

func (l *fileLog) Append(ctx context.Context, entry []byte) error {
	line := append(entry, '\n')
	err := l.write(line)
	if errors.Is(err, fs.ErrNotExist) {
		if err = l.files.exclusively(ctx, l.recreate); err == nil {
			err = l.write(line)
		}
	}
	if err != nil {
		l.torn = l.file.Truncate(l.size) != nil
		return explainFull(err)
	}
	l.size += int64(len(entry) + 1)
	return nil
}

// recreate puts a journal that was removed back, from the file that is still open.
func (l *fileLog) recreate() error {
	file, err := os.OpenFile(l.file.Name(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, io.NewSectionReader(l.file, 0, l.size)); err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	_ = l.file.Close() // all that it held is in the new one
	l.file, l.linked = file, false
	return nil
}

func (l *fileLog) write(line []byte) error {
	if l.torn {
		if err := l.file.Truncate(l.size); err != nil {
			return err
		}
		l.torn = false
	}
	if _, err := l.file.WriteAt(line, l.size); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	if !l.linked {
		if err := syncFolder(filepath.Dir(l.file.Name())); err != nil {
			return err
		}
		l.linked = true
	}
	// A journal that was deleted while open takes writes, and recovers nothing.
	_, err := os.Stat(l.file.Name())
	return err
}

// Remove does not sync: a journal that a power cut brings back is recovered again, which is safe.
func (l *fileLog) Remove(context.Context) error {
	return errors.Join(l.Close(), os.RemoveAll(l.file.Name()))
}

func (l *fileLog) Close() error {
	if err := l.file.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // folders cannot be synced there
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func damaged(path string, line int) error {
	return fmt.Errorf("%s is damaged at line %d: restore the old values in it by hand, then delete it", path, line)
}

func explainFull(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		return fmt.Errorf("%w (the disk is full: free some space, or set LOANER_HOME to another disk)", err)
	}
	return err
}
