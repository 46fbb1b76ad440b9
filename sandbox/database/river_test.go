package database_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/rows"
)

// report is a job of River's that works for a while, and then writes a session.
type report struct {
	ID    int
	Takes time.Duration
}

func (report) Kind() string { return "report" }

func TestRiversJobs(t *testing.T) {
	t.Parallel()
	a, ctx := newApp(t, postgres, notes), t.Context()
	pool, err := pgxpool.New(ctx, a.URL)
	require.NoError(t, err)
	defer pool.Close()
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: quiet})
	require.NoError(t, err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	require.NoError(t, err)

	var runs atomic.Int32
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[report]) error {
		runs.Add(1)
		time.Sleep(job.Args.Takes)
		_, err := pool.Exec(ctx, "INSERT INTO sessions VALUES ($1, 'by the job')", job.Args.ID)
		return err
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Workers: workers, Logger: quiet, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2}},
	})
	require.NoError(t, err)
	completed, unsubscribe := client.Subscribe(river.EventKindJobCompleted)
	defer unsubscribe()

	status := a.status() // which is what init writes into the policy
	require.Contains(t, status.Jobs, "river_job")
	require.Contains(t, status.Workers, "river_leader")
	a.config.Jobs, a.config.Keep = status.Jobs, status.Workers
	queue := func(job report, opts *river.InsertOpts) {
		_, err := client.Insert(ctx, job, opts)
		require.NoError(t, err)
	}

	// The worker starts during a test, and finds a job from before it.
	queue(report{ID: 2}, nil)
	capture := a.beginAs(writer)
	require.NoError(t, client.Start(ctx))
	defer func() { require.NoError(t, client.Stop(ctx)) }()
	<-completed
	a.write(capture, "DELETE FROM notes")
	a.is(rows.Restored, capture.End(ctx, rows.Ending{}))

	capture = a.beginAs(writer)
	answered, err := capture.Sending(ctx, "POST /reports")
	require.NoError(t, err)
	queue(report{ID: 3, Takes: 3 * time.Second}, nil)
	queue(report{ID: 4}, &river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour)})
	answered(200)
	undone := capture.End(ctx, rows.Ending{})
	a.is(rows.Restored, undone)
	require.Contains(t, named(undone.Undone), "sessions 3")

	require.EqualValues(t, 2, runs.Load())
	require.Equal(t, []string{"completed"}, a.Column("SELECT state::text FROM river_job"))
	require.Equal(t, []string{"1", "2"}, a.Column("SELECT id FROM sessions ORDER BY id"))
}
