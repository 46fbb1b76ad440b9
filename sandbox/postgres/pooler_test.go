package postgres_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, settings := range map[string][]string{
		"transaction mode":        {"pool_mode = transaction"},
		"statement mode":          {"pool_mode = statement"},
		"sessions taken in turn":  {"pool_mode = transaction", "server_round_robin = 1"},
		"two sessions, in turn":   {"pool_mode = transaction", "server_round_robin = 1", "default_pool_size = 2"},
		"a pool with one session": {"pool_mode = transaction", "default_pool_size = 1"},
	} {
		t.Run("refused with "+name, func(t *testing.T) {
			url := server.Pool(t, settings...)
			var fill sync.WaitGroup
			for range 4 {
				fill.Go(func() { pgtest.Exec(t, url, "SELECT pg_sleep(0.05)") })
			}
			fill.Wait()
			_, err := store.Open(t.Context(), "", url)
			require.ErrorContains(t, err, "PgBouncer")
			require.ErrorContains(t, err, "pool_mode=session")
		})
	}

	t.Run("session mode works, up to its last session", func(t *testing.T) {
		p := place{url: server.Pool(t, "pool_mode = session", "default_pool_size = 2")}
		runner, other := p.open(t), p.open(t)
		lock := take(t, runner, "TestLive", exclusive, "alice")
		requireBusy(t, other, exclusive, "alice", "TestLive")
		lock.Release()
		take(t, other, "TestNext", exclusive, "alice")
	})
}
