package postgres_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/store"
	_ "github.com/loaner/loaner/sandbox/postgres"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

const (
	shared, exclusive = false, true
	patient, tick     = time.Minute, 5 * time.Millisecond
)

// place is where a store lives. Each open stands for another process.
type place struct{ home, url string }

func (p place) open(t *testing.T) store.Store {
	s, err := store.Open(t.Context(), p.home, p.url)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func try(t *testing.T, s store.Store, test string, mode bool, keys ...string) (store.Lock, error) {
	return s.Acquire(t.Context(), keys, store.Holder{Test: test}, mode, false)
}

func take(t *testing.T, s store.Store, test string, mode bool, keys ...string) store.Lock {
	t.Helper()
	lock, err := try(t, s, test, mode, keys...)
	require.NoError(t, err)
	return lock
}

func requireBusy(t *testing.T, s store.Store, mode bool, key, holder string) {
	t.Helper()
	_, err := try(t, s, "Latecomer", mode, key)
	var busy *store.BusyError
	require.ErrorAs(t, err, &busy)
	require.ErrorContains(t, err, holder)
}

func journal(t *testing.T, s store.Store, entries ...string) store.Journal {
	t.Helper()
	j, err := s.Create(t.Context(), store.Meta{App: "http://app.test", Account: "alice", Test: "TestEdit"})
	require.NoError(t, err)
	for _, entry := range entries {
		require.NoError(t, j.Append(t.Context(), json.RawMessage(entry)))
	}
	return j
}

func entries(t *testing.T, j store.Journal) (texts []string) {
	t.Helper()
	all, err := j.Entries(t.Context())
	require.NoError(t, err)
	for _, entry := range all {
		texts = append(texts, string(entry))
	}
	return texts
}

func pending(t *testing.T, s store.Store) []store.Meta {
	t.Helper()
	metas, err := s.Pending(t.Context())
	require.NoError(t, err)
	return metas
}

// TestContract holds both stores to the same behaviour.
func TestContract(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, check := range map[string]func(*testing.T, place){
		"readers share and writers exclude":  readersShare,
		"a pool gives the first free key":    poolGivesFirstFree,
		"a wait is bounded":                  waitIsBounded,
		"readers cannot starve a writer":     readersCannotStarve,
		"writers never overlap":              writersNeverOverlap,
		"one wait in a circle fails at once": circleOfWaits,
		"a journal's life":                   journalLife,
		"one adopter wins":                   oneAdopterWins,
		"a newer journal is refused":         newerJournalIsRefused,
		"a killed process frees everything":  killedProcessFrees,
	} {
		t.Run("files/"+name, func(t *testing.T) { check(t, place{home: t.TempDir()}) })
		t.Run("postgres/"+name, func(t *testing.T) { check(t, place{url: server.NewDatabase(t)}) })
	}
}

func circleOfWaits(t *testing.T, p place) {
	const size = 3
	ctx, cancel := context.WithTimeout(t.Context(), patient)
	defer cancel()
	var held sync.WaitGroup
	held.Add(size)
	results := make(chan error)
	for i := range size {
		s, holder := p.open(t), store.Holder{Test: fmt.Sprint("Test", i), Owner: fmt.Sprint(i)}
		first, err := s.Acquire(ctx, []string{fmt.Sprint("key", i)}, holder, exclusive, false)
		require.NoError(t, err)
		go func() {
			held.Done()
			held.Wait()
			second, err := s.Acquire(ctx, []string{fmt.Sprint("key", (i+1)%size)}, holder, exclusive, true)
			if first.Release(); err == nil {
				second.Release()
			}
			results <- err
		}()
	}
	var failures []error
	for range size {
		if err := <-results; err != nil {
			failures = append(failures, err)
		}
	}
	require.Len(t, failures, 1)
	var deadlock *store.DeadlockError
	require.ErrorAs(t, failures[0], &deadlock)
	require.Len(t, deadlock.Circle, size)
}

func readersShare(t *testing.T, p place) {
	const key = "odd/../key\x00 with 'quotes'"
	a, b := p.open(t), p.open(t)
	first, second := take(t, a, "TestA", shared, key), take(t, b, "TestB", shared, key)
	held, err := b.Holders(t.Context())
	require.NoError(t, err)
	require.Len(t, held, 2)
	assert.Equal(t, key, held[0].Key)
	assert.Equal(t, os.Getpid(), held[0].Holder.PID)

	first.Release()
	first.Release()
	require.ErrorIs(t, first.Check(t.Context()), store.ErrLost)
	require.NoError(t, second.Check(t.Context()))
	requireBusy(t, a, exclusive, key, "TestB")
	second.Release()

	take(t, a, "TestC", exclusive, key)
	requireBusy(t, a, shared, key, "TestC")
	requireBusy(t, b, exclusive, key, "TestC")
	require.NoError(t, a.Close())
	take(t, b, "TestD", exclusive, key)
}

func poolGivesFirstFree(t *testing.T, p place) {
	s := p.open(t)
	assert.Equal(t, "alice", take(t, s, "TestA", exclusive, "alice", "bob").Key())
	bob := take(t, s, "TestB", exclusive, "alice", "bob")
	assert.Equal(t, "bob", bob.Key())
	_, err := try(t, s, "TestC", exclusive, "alice", "bob")
	assert.Regexp(t, "alice is held by TestA .*; bob is held by TestB", err)

	go bob.Release()
	lock, err := s.Acquire(t.Context(), []string{"alice", "bob"}, store.Holder{}, exclusive, true)
	require.NoError(t, err)
	assert.Equal(t, "bob", lock.Key())
}

func waitIsBounded(t *testing.T, p place) {
	s := p.open(t)
	reader := take(t, s, "TestSlow", shared, "alice")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := s.Acquire(ctx, []string{"alice"}, store.Holder{}, exclusive, true)
	require.ErrorContains(t, err, "alice is held by TestSlow")
	require.NoError(t, reader.Check(t.Context()), "giving up costs nobody else their lock")
	take(t, s, "TestNext", shared, "alice") // and leaves no place in the queue
}

func readersCannotStarve(t *testing.T, p place) {
	a, b := p.open(t), p.open(t)
	reader := take(t, a, "TestParent", shared, "alice")
	got := make(chan error, 1)
	go func() {
		_, err := b.Acquire(t.Context(), []string{"alice"}, store.Holder{Test: "TestWriter"}, exclusive, true)
		got <- err
	}()
	require.Eventually(t, func() bool {
		lock, err := try(t, a, "TestReader", shared, "alice")
		if err == nil {
			lock.Release()
		}
		return errors.As(err, new(*store.BusyError))
	}, patient, tick, "a new reader queues behind the writer")
	take(t, a, "TestParent/child", shared, "alice").Release() // but a holder's subtest does not
	reader.Release()
	require.NoError(t, <-got)
}

func writersNeverOverlap(t *testing.T, p place) {
	inside := map[string]*atomic.Int32{"alice": {}, "bob": {}}
	stores := []store.Store{p.open(t), p.open(t), p.open(t)}
	var wg sync.WaitGroup
	for i := range 6 {
		wg.Go(func() {
			for range 15 {
				lock, err := stores[i%3].Acquire(t.Context(), []string{"alice", "bob"}, store.Holder{}, exclusive, true)
				if !assert.NoError(t, err) {
					return
				}
				assert.EqualValues(t, 1, inside[lock.Key()].Add(1))
				assert.NoError(t, lock.Check(t.Context()))
				inside[lock.Key()].Add(-1)
				lock.Release()
			}
		})
	}
	wg.Wait()
}

func journalLife(t *testing.T, p place) {
	ctx, a, b := t.Context(), p.open(t), p.open(t)
	j := journal(t, a, "{\n \"old\": \"a\\u0000\\n<b>\"\n}", "2")
	id := j.Meta().ID
	require.Error(t, j.Append(ctx, json.RawMessage("{not JSON")))
	for _, s := range []store.Store{a, b} {
		assert.Empty(t, pending(t, s))
		_, err := s.Adopt(ctx, id)
		require.ErrorIs(t, err, store.ErrLive)
		peeked, err := s.Peek(ctx, id)
		require.NoError(t, err)
		assert.Len(t, peeked, 2)
	}
	held, err := b.Holders(ctx)
	require.NoError(t, err)
	assert.Empty(t, held)

	require.NoError(t, j.Close())
	require.Error(t, j.Append(ctx, json.RawMessage("3")))
	require.Error(t, j.Remove(ctx))
	require.Equal(t, []store.Meta{j.Meta()}, pending(t, b))

	j, err = b.Adopt(ctx, id)
	require.NoError(t, err)
	require.NoError(t, j.Append(ctx, json.RawMessage("4")))
	assert.Equal(t, []string{`{"old":"a\u0000\n<b>"}`, "2", "4"}, entries(t, j))
	require.NoError(t, j.Remove(ctx))
	assert.Empty(t, pending(t, a))
	for _, id := range []string{id, "../locks/mutex", ""} {
		_, err = a.Adopt(ctx, id)
		require.ErrorIs(t, err, store.ErrGone)
		_, err = a.Peek(ctx, id)
		require.ErrorIs(t, err, store.ErrGone)
	}
}

func oneAdopterWins(t *testing.T, p place) {
	j := journal(t, p.open(t), "1")
	require.NoError(t, j.Close())
	var wins atomic.Int32
	var wg sync.WaitGroup
	for _, s := range []store.Store{p.open(t), p.open(t), p.open(t), p.open(t)} {
		wg.Go(func() {
			if _, err := s.Adopt(t.Context(), j.Meta().ID); err == nil {
				wins.Add(1)
			} else {
				assert.ErrorIs(t, err, store.ErrLive)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, wins.Load())
}

func newerJournalIsRefused(t *testing.T, p place) {
	s := p.open(t)
	j, err := s.Create(t.Context(), store.Meta{Version: store.Version + 1})
	require.NoError(t, err)
	require.NoError(t, j.Close())
	_, err = s.Adopt(t.Context(), j.Meta().ID)
	require.ErrorContains(t, err, "upgrade Loaner")
	_, err = s.Peek(t.Context(), j.Meta().ID)
	require.ErrorContains(t, err, "upgrade Loaner")
	assert.Len(t, pending(t, s), 1)
}

func killedProcessFrees(t *testing.T, p place) {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), "VICTIM=1", "VICTIM_HOME="+p.home, "VICTIM_URL="+p.url)
	child.Stderr = os.Stderr
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	defer stdin.Close()
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	s := p.open(t)
	requireBusy(t, s, shared, "alice", fmt.Sprintf("TestVictim (pid %d", child.Process.Pid))
	assert.Empty(t, pending(t, s))
	require.NoError(t, child.Process.Kill())
	_, err = s.Acquire(t.Context(), []string{"alice"}, store.Holder{}, exclusive, true)
	require.NoError(t, err)
	left := pending(t, s)
	require.Len(t, left, 1, "whoever gets the account sees its journal")
	j, err := s.Adopt(t.Context(), left[0].ID)
	require.NoError(t, err)
	assert.Equal(t, []string{`"before"`}, entries(t, j))
	require.Error(t, child.Wait())
}

func TestMain(m *testing.M) {
	if os.Getenv("VICTIM") == "" {
		m.Run()
	} else if err := victim(context.Background()); err != nil {
		panic(err)
	}
}

// victim holds a lock and a journal until it is killed.
func victim(ctx context.Context) error {
	s, err := store.Open(ctx, os.Getenv("VICTIM_HOME"), os.Getenv("VICTIM_URL"))
	if err != nil {
		return err
	}
	if _, err := s.Acquire(ctx, []string{"alice"}, store.Holder{Test: "TestVictim"}, exclusive, false); err != nil {
		return err
	}
	j, err := s.Create(ctx, store.Meta{Account: "alice"})
	if err != nil {
		return err
	}
	if err := j.Append(ctx, json.RawMessage(`"before"`)); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err = io.Copy(io.Discard, os.Stdin)
	return errors.Join(err, s.Close())
}
