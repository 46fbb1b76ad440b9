package soak

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness/soak/internal/job"
	"github.com/loaner/loaner/sandbox/postgres/testdata/pgtest"
)

// The site's database notes every update of an account's row and of a customer's.
const keepHistory = `
CREATE TABLE history (object TEXT, old TEXT, new TEXT);
CREATE TRIGGER note_user AFTER UPDATE ON users BEGIN
  INSERT INTO history VALUES (old.name, old.display_name || ' ' || old.status, new.display_name || ' ' || new.status);
END;
CREATE TRIGGER note_customer AFTER UPDATE ON customers BEGIN
  INSERT INTO history VALUES (old.name, old.note || ' ' || old.tier, new.note || ' ' || new.tier);
END`

func TestShards(t *testing.T) {
	if testing.Short() {
		t.Skip("make shards runs it")
	}
	postgres := pgtest.Start(t)
	r := newRig(t).with("LOANER_STORE=" + postgres.NewDatabase(t))
	_, err := r.DB().Exec(keepHistory)
	require.NoError(t, err)

	jobs, killEvery := size(8, 200), size(6, 23)
	f := &fleet{jobs: jobs}
	// A killed runner takes its disk with it.
	f.rig = func() *rig { return r.with("LOANER_HOME=" + t.TempDir()) }
	f.job = func(n int) job.Job {
		if n%3 == 0 {
			return job.Job{N: n, Edits: []string{job.Profile, job.Customer}}
		}
		return job.Job{N: n, Edits: []string{job.Profile, job.Status}}
	}
	f.point = func(p *process, at job.Point) job.Order {
		switch {
		case at.Name != job.Edited:
		case at.N%killEvery == 0:
			p.kill()
		case at.N == jobs/2-1:
			f.shake(func() {
				postgres.Stop()
				postgres.Resume()
			})
		}
		return job.Order{}
	}
	start := time.Now()
	f.run(t, size(2, 4))

	f.rig().requireRestored(t, f.rig().loaner(t, "recover"))
	assert.NotZero(t, f.replaced)
	assert.NotZero(t, f.failed, "the job that lost its connection in mid-test must not pass")
	updates, objects := requireOneWriterAtATime(t, r)
	t.Logf("%d jobs in %s: %d passed, %d killed, %d failed by the restart; %d updates of %q, never by two writers",
		jobs, time.Since(start).Round(time.Second), f.passed, f.replaced, f.failed, updates, objects)
}

// requireOneWriterAtATime checks that no job wrote to a row that bore another's mark, and that no undo was sent twice.
func requireOneWriterAtATime(t *testing.T, r *rig) (updates int, objects []string) {
	rows, err := r.DB().Query("SELECT object, old, new FROM history ORDER BY rowid")
	require.NoError(t, err)
	defer rows.Close()
	mark := regexp.MustCompile(`job-\d+`)
	for ; rows.Next(); updates++ {
		var object, old, now string
		require.NoError(t, rows.Scan(&object, &old, &now))
		change := fmt.Sprintf("%s went from %q to %q", object, old, now)
		assert.LessOrEqual(t, len(slices.Compact(mark.FindAllString(old+" "+now, -1))), 1, "two writers: %s", change)
		assert.NotEqual(t, old, now, "a repeated write: %s", change)
		objects = append(objects, object)
	}
	require.NoError(t, rows.Err())
	require.NotZero(t, updates)
	slices.Sort(objects)
	return updates, slices.Compact(objects)
}
