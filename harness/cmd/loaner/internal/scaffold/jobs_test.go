package scaffold

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/loaner/loaner/sandbox"
	_ "github.com/loaner/loaner/sandbox/database"
	"github.com/loaner/loaner/sandbox/database/testdata/dbtest"
	"github.com/loaner/loaner/sandbox/rows"
)

func TestAQueueIsWrittenIntoThePolicy(t *testing.T) {
	db := dbtest.New(t, dbtest.SQLite)
	db.Run(`CREATE TABLE oban_jobs (id INTEGER PRIMARY KEY, state); CREATE TABLE oban_peers (name);
		CREATE TABLE jobs (id INTEGER PRIMARY KEY, attempts, reserved_at, available_at, created_at);
		CREATE TABLE delayed_jobs (id INTEGER PRIMARY KEY, attempts, locked_at, failed_at);
		CREATE TABLE solid_queue_claimed_executions (id INTEGER PRIMARY KEY, job_id)`)
	d := &Database{Given: db.URL, URL: db.URL, Private: true}
	require.NoError(t, d.Examine(t.Context(), func() error { return nil }))
	var policy sandbox.Policy
	require.NoError(t, yaml.Unmarshal([]byte(d.YAML()), &policy))
	require.Len(t, policy.Database.Jobs, 4)
	require.EqualValues(t, []string{"oban_peers"}, policy.Database.Keep)
	database, err := rows.Open(rows.Config{URL: db.URL, Jobs: policy.Database.Jobs})
	require.NoError(t, err)
	require.NoError(t, database.Check(t.Context()))
}
