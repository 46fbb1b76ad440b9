package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// A journal's owner is whoever holds the exclusive lock on journalPrefix + id.
const journalPrefix = "loaner-journal:"

var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

func (s *store) Create(ctx context.Context, meta Meta) (Journal, error) {
	if meta.Started.IsZero() {
		meta.Started = time.Now().UTC()
	}
	meta.Version = cmp.Or(meta.Version, Version)
	meta.Host = cmp.Or(meta.Host, hostname())
	meta.ID = cmp.Or(meta.ID, meta.Started.UTC().Format("20060102-150405-")+strings.ToLower(rand.Text()[:8]))
	if !validID.MatchString(meta.ID) {
		return nil, fmt.Errorf("journal id %q: use only letters, digits, dots and dashes", meta.ID)
	}
	owner, err := s.own(ctx, meta.ID, meta.Test)
	if err != nil {
		return nil, err
	}
	log, err := s.backend.CreateLog(ctx, owner.ticket, meta)
	if err != nil {
		owner.Release()
		return nil, fmt.Errorf("cannot start a journal: %w", err)
	}
	return &journal{meta: meta, owner: owner, log: log}, nil
}

func (s *store) Adopt(ctx context.Context, id string) (_ Journal, err error) {
	if !validID.MatchString(id) {
		return nil, ErrGone
	}
	owner, err := s.own(ctx, id, "recovery")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			owner.Release()
		}
	}()
	meta, err := s.readable(ctx, id)
	if err != nil {
		return nil, err
	}
	log, err := s.backend.OpenLog(ctx, owner.ticket, id)
	if err != nil {
		return nil, err
	}
	return &journal{meta: meta, owner: owner, log: log}, nil
}

func (s *store) Peek(ctx context.Context, id string) ([]json.RawMessage, error) {
	if !validID.MatchString(id) {
		return nil, ErrGone
	}
	if _, err := s.readable(ctx, id); err != nil {
		return nil, err
	}
	return s.backend.ReadEntries(ctx, id)
}

// readable returns a journal's Meta, unless its format is too new.
func (s *store) readable(ctx context.Context, id string) (Meta, error) {
	meta, err := s.backend.ReadMeta(ctx, id)
	if err == nil && meta.Version > Version {
		err = fmt.Errorf(
			"journal %s has format version %d, and this Loaner reads up to %d: upgrade Loaner to finish it",
			id, meta.Version, Version)
	}
	return meta, err
}

func (s *store) own(ctx context.Context, id, test string) (*lock, error) {
	owner, err := s.acquire(ctx, []string{journalPrefix + id}, Holder{Test: test}, true, false)
	if busy := new(BusyError); errors.As(err, &busy) {
		return nil, ErrLive
	}
	return owner, err
}

// Pending looks at ids, then owners, then contents. An owner takes its lock
// before it creates a journal and frees it after removing one, so in this order
// a live journal is never taken for a pending one.
func (s *store) Pending(ctx context.Context) ([]Meta, error) {
	ids, err := s.backend.Journals(ctx)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = journalPrefix + id
	}
	owners, err := s.tickets(ctx, keys)
	if err != nil {
		return nil, err
	}
	var pending []Meta
	for i, id := range ids {
		if slices.ContainsFunc(owners, func(t Ticket) bool { return t.Key == keys[i] }) {
			continue
		}
		meta, err := s.backend.ReadMeta(ctx, id)
		if errors.Is(err, ErrGone) {
			continue
		}
		if err != nil {
			return nil, err
		}
		pending = append(pending, meta)
	}
	slices.SortFunc(pending, func(a, b Meta) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	return pending, nil
}

type journal struct {
	meta  Meta
	owner *lock

	mu  sync.Mutex
	log Log // nil once closed
}

func (j *journal) Meta() Meta { return j.meta }

func (j *journal) with(verb string, do func() error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	err := errors.New("it is closed")
	if j.log != nil {
		err = do()
	}
	if err != nil {
		return fmt.Errorf("cannot %s journal %s: %w", verb, j.meta.ID, err)
	}
	return nil
}

func (j *journal) Append(ctx context.Context, entry json.RawMessage) error {
	return j.with("write to", func() error {
		var line bytes.Buffer
		if err := json.Compact(&line, entry); err != nil {
			return err
		}
		return j.log.Append(ctx, line.Bytes())
	})
}

func (j *journal) Entries(ctx context.Context) (entries []json.RawMessage, err error) {
	err = j.with("read", func() (err error) {
		entries, err = j.owner.backend.ReadEntries(ctx, j.meta.ID)
		return err
	})
	return entries, err
}

func (j *journal) Remove(ctx context.Context) error {
	return errors.Join(j.with("remove", func() error { return j.log.Remove(ctx) }), j.Close())
}

func (j *journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.log == nil {
		return nil
	}
	err := j.log.Close()
	j.log = nil
	j.owner.Release()
	return err
}
