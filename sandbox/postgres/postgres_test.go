package postgres_test

import (
	"encoding/json"
	"net/url"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

func TestLostConnection(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	for name, cut := range map[string]func(t *testing.T, url string){
		"restart": func(*testing.T, string) {
			server.Stop()
			server.Resume()
		},
		"terminated session": func(t *testing.T, url string) {
			pgtest.Exec(t, url, "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name = 'loaner'")
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, p := t.Context(), place{url: server.NewDatabase(t)}
			runner, other := p.open(t), p.open(t)
			lock, j := take(t, runner, "TestLive", exclusive, "alice"), journal(t, runner, "1")
			cut(t, p.url)

			// The runner may have a write in flight, so the account and the journal stay its own.
			requireBusy(t, other, exclusive, "alice", "TestLive")
			assert.Empty(t, pending(t, other))
			// It can write no more, although it has reconnected.
			take(t, runner, "TestLater", exclusive, "bob")
			require.ErrorIs(t, lock.Check(ctx), store.ErrLost)
			require.ErrorIs(t, j.Append(ctx, json.RawMessage("2")), store.ErrLost)
			require.ErrorIs(t, j.Remove(ctx), store.ErrLost)
			lock.Release()

			take(t, other, "TestNext", exclusive, "alice")
			j, err := other.Adopt(ctx, j.Meta().ID)
			require.NoError(t, err)
			assert.Equal(t, []string{"1"}, entries(t, j))
		})
	}

	t.Run("while the server is down", func(t *testing.T) {
		ctx, p := t.Context(), place{url: server.NewDatabase(t)}
		runner := p.open(t)
		lock, j := take(t, runner, "TestLive", exclusive, "alice"), journal(t, runner)
		server.Stop()
		assert.ErrorIs(t, j.Append(ctx, json.RawMessage("1")), store.ErrLost)
		assert.ErrorIs(t, lock.Check(ctx), store.ErrLost)
		assert.NoError(t, j.Close())
		lock.Release()
		_, err := store.Open(ctx, "", p.url)
		assert.ErrorContains(t, err, "no write is sent without it")

		got := make(chan error)
		go func() {
			_, err := try(t, runner, "TestLater", exclusive, "alice")
			got <- err
		}()
		server.Resume()
		require.NoError(t, <-got, "a later test waits out the restart")
		assert.Len(t, pending(t, runner), 1)
	})
}

func TestOpen(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)

	t.Run("racing shards create the schema once", func(t *testing.T) {
		url := server.NewDatabase(t)
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() {
				if s, err := store.Open(t.Context(), "", url); assert.NoError(t, err) {
					assert.NoError(t, s.Close())
				}
			})
		}
		wg.Wait()
	})

	t.Run("version 1 is read and a newer one refused", func(t *testing.T) {
		p := place{url: server.NewDatabase(t)}
		fixture, err := os.ReadFile("testdata/v1.sql")
		require.NoError(t, err)
		pgtest.Exec(t, p.url, string(fixture))
		s := p.open(t)
		left := pending(t, s)
		require.Len(t, left, 1)
		assert.Equal(t, "qa-alice", left[0].Account)
		j, err := s.Adopt(t.Context(), left[0].ID)
		require.NoError(t, err)
		assert.Equal(t, []string{`{"step":1}`, `{"step":2}`}, entries(t, j))

		pgtest.Exec(t, p.url, "UPDATE loaner_schema SET version = 2")
		_, err = store.Open(t.Context(), "", p.url)
		assert.ErrorContains(t, err, "schema has version 2, and this Loaner reads up to 1: upgrade Loaner")
	})

	t.Run("errors hold no password", func(t *testing.T) {
		u, err := url.Parse(server.NewDatabase(t))
		require.NoError(t, err)
		for url, want := range map[string]string{
			"postgres://loaner:hunter2@" + u.Host + u.Path:                    "password authentication failed",
			"postgresql://" + u.Host + u.Path + "?user=x&password=hunter2":    "password authentication failed",
			"postgres://loaner:hunter2@" + u.Host + u.Path + "?sslmode=maybe": "not a usable PostgreSQL URL",
			"postgres://loaner:hunter2%zz@" + u.Host + u.Path:                 "percent-encode",
			"postgres://" + u.Host + "/hunter2@" + u.Host + u.Path:            "percent-encode",
			"mysql://loaner:hunter2@" + u.Host:                                "must be a postgres:// URL",
		} {
			_, err := store.Open(t.Context(), "", url)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	})
}
