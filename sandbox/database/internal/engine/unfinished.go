package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/guess"
)

// ourJobs returns the jobs that the test has queued, whether or not their rows are its own to remove.
func (a *attribution) ourJobs() []*job {
	return slices.DeleteFunc(slices.Clone(a.jobs), func(j *job) bool {
		c := j.first()
		return c.Old != nil || a.stuck[j.name()] ||
			c.owner != seen && c.owner != assumed && (!c.open || c.write == nil || !c.write.answered())
	})
}

// unfinishedJobs returns the test's jobs that a worker has, and reports whether other work may be under way.
func (a *attribution) unfinishedJobs(ctx context.Context, now int64) (running []*job, likely bool, err error) {
	for _, j := range a.ourJobs() {
		last, progress := j.last(), j.progress()
		recent := elapsed(last.Time, now) < clock.LikelyJob
		switch stage := stageOf(j.table, last.New); {
		case j.unfinished != "" && last.New != nil:
			var args []any
			where := "WHERE " + a.Equal(&args, j.table, []schema.Row{last.New}) + " AND (" + j.unfinished + "\n)"
			found, err := a.Rows(ctx, j.table, where, args)
			if err != nil {
				return nil, false, err
			} else if len(found) > 0 && len(progress) > 0 && (stage != guess.Waiting || a.declares(j.table)) {
				running = append(running, j)
			} else if len(found) > 0 {
				likely = likely || elapsed(last.Time, now) < clock.JobPickup
			}
		case j.unfinished != "":
		case inHand(j.table, last.New) && len(progress) > 0 && (j.worked() || last.write == j.first().write):
			running = append(running, j)
		case stage == guess.Working, stage != guess.Finished && j.taken():
			likely = likely || recent
		case stage == guess.Waiting && len(j.changes) == 1:
			likely = likely || elapsed(last.Time, now) < j.silence()
		case len(progress) == 1 && last.New == nil && j.worked() && j.Queue == guess.QueueByColumns:
			likely = likely || recent && !a.resultOf(last) // some workers take a job by deleting it
		}
	}
	return running, likely || a.processing(now), nil
}

// taken reports whether a job has been moved on once, in terms that say nothing of where to. A worker that is woken at
// once may do that before the write which queued the job is answered.
func (j *job) taken() bool {
	updates := j.changes[1:]
	if moves := slices.DeleteFunc(slices.Clone(updates), func(c *change) bool { return !c.progresses() }); len(moves) > 0 {
		updates = moves
	}
	if len(updates) != 1 {
		return false
	}
	c := updates[0]
	return !c.requested() ||
		c.write == j.first().write && !c.sameTransaction(j.first()) && (c.progresses() || j.Queue == guess.QueueByColumns)
}

// silence is how long a worker may have a job that looks untouched, since some mark one only when it is done.
func (j *job) silence() time.Duration {
	switch columns := columnNames(j.table); {
	case j.Queue == guess.QueueByColumns && !slices.ContainsFunc(columns, guess.JobClaim):
		return clock.LikelyJob
	case slices.ContainsFunc(columns, guess.JobProgress):
		return clock.JobPickup
	}
	return 0
}

// declares reports whether the policy's condition for a queue is one of its own, whose states Loaner cannot read.
func (a *attribution) declares(t *schema.Table) bool {
	return a.queue(t).unfinished != guess.UnfinishedJobs(t.Root, columnNames(t))
}

// resultOf reports whether something was written, outside any request, with a job's removal or after it.
func (a *attribution) resultOf(removal *change) bool {
	return slices.ContainsFunc(a.changes, func(c *change) bool {
		return c.open && !c.requested() && !a.isQueue(c.table) && (c.Seq > removal.Seq || c.leadsTo(removal))
	})
}

// processing reports whether something besides the request has just said, in a row that the test has written, that it
// is at work. That is all that shows of a queue which is kept elsewhere.
func (a *attribution) processing(now int64) bool {
	written, working := map[place]*change{}, map[place]bool{}
	for _, c := range a.changes {
		if !c.open || !c.owner.mayBeTest() {
			continue
		}
		p := c.places[0]
		by := written[p]
		apart := by != nil && (!c.requested() || c.write == by.write && !c.sameTransaction(by))
		if apart && elapsed(c.Time, now) < clock.LikelyJob && stageOf(c.table, c.New) == guess.Working &&
			(!c.requested() || stageOf(c.table, c.Old) == guess.Waiting) {
			working[p] = true
		} else if delete(working, p); c.requested() {
			written[p] = c
		}
	}
	return len(working) > 0
}

var errJobMoved = errors.New("a worker took one of the test's jobs during the undo")

// jobsMoved reports whether one of the test's jobs has changed since the wait ended.
func (u *undo) jobsMoved() bool {
	return u.settled != nil && slices.ContainsFunc(u.log.ourJobs(), func(j *job) bool { return !u.settled[j.last().Seq] })
}
