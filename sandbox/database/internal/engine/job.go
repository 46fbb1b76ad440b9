package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
	"github.com/loaner/loaner/sandbox/internal/guess"
)

// queue is what is known of a table of jobs.
type queue struct {
	guess.Queue
	// unfinished is SQL for the jobs that are due or running, from the policy or for a common library.
	unfinished string
}

func columnNames(t *schema.Table) []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

func (u *undo) queue(t *schema.Table) queue {
	q, known := u.queues[t.Name]
	if !known && len(t.Key) > 0 {
		columns := columnNames(t)
		q.Queue = guess.JobQueue(t.Root, columns)
		q.unfinished = cmp.Or(u.Config.Jobs[t.Name], u.Config.Jobs[t.Root], guess.UnfinishedJobs(t.Root, columns))
		if q.unfinished != "" {
			q.Queue = guess.QueueByColumns
		}
		u.queues[t.Name] = q
	}
	return q
}

func (u *undo) isQueue(t *schema.Table) bool { return u.queue(t).Queue != guess.NoQueue }

func stageOf(t *schema.Table, row schema.Row) guess.Stage {
	if row == nil {
		return guess.Finished
	}
	values := make([]string, len(row))
	for i, v := range row {
		if v != schema.Null {
			values[i] = v.Content()
		}
	}
	return guess.JobStage(t.Root, columnNames(t), values)
}

func inHand(t *schema.Table, row schema.Row) bool {
	stage := stageOf(t, row)
	return stage == guess.Active || stage == guess.Working
}

// job is the changes to one row of a queue.
type job struct {
	place
	queue
	changes []*change
}

func (j *job) first() *change { return j.changes[0] }
func (j *job) last() *change  { return j.changes[len(j.changes)-1] }

func (a *attribution) findJobs() {
	byPlace := map[place]*job{}
	for _, c := range a.changes {
		if c.Undoer != "" || !a.isQueue(c.table) {
			continue
		}
		j := byPlace[c.places[0]]
		if j == nil {
			j = &job{place: c.places[0], queue: a.queue(c.table)}
			a.jobs, byPlace[j.place] = append(a.jobs, j), j
		}
		j.changes = append(j.changes, c)
	}
}

// progress returns the changes that are of the kind that a worker makes.
func (j *job) progress() []*change {
	return slices.DeleteFunc(slices.Clone(j.changes), func(c *change) bool {
		if c.Old == nil {
			return j.Queue != guess.QueueByColumns || stageOf(j.table, c.New) != guess.Working
		} else if c.New == nil || j.Queue == guess.QueueByColumns {
			return false
		}
		for i, column := range j.table.Columns {
			if c.Old[i] != c.New[i] && guess.JobProgress(column.Name) {
				return false
			}
		}
		return true
	})
}

// worked reports whether a worker has touched the job. While a request is in flight, that takes a sure queue.
func (j *job) worked() bool {
	return slices.ContainsFunc(j.progress(), func(c *change) bool {
		return !c.requested() || j.Queue == guess.QueueByColumns && inHand(j.table, c.New)
	})
}

// during reports whether a worker had the job when a change was made.
func (j *job) during() func(*change) bool {
	progress, from, to := j.progress(), int64(0), int64(0)
	if len(progress) > 0 {
		from, to = progress[0].Seq, progress[len(progress)-1].Seq
		if before := progress[0].Old; before != nil && inHand(j.table, before) {
			from = 0
		}
		if inHand(j.table, j.last().New) {
			to = forever
		}
	}
	return func(c *change) bool { return from < c.Seq && c.Seq < to }
}

// followJobs gives the rows of a job, and what its worker has written, to whoever queued it.
func (a *attribution) followJobs() {
	var ours []func(*change) bool
	queued := func(j *job) bool { return j.first().Old == nil && j.first().owner != outsider }
	for _, j := range a.jobs {
		if queued(j) && j.first().requested() {
			ours = append(ours, j.during())
		}
	}
	// An old job's worker may add rows to the queue, which are then old jobs too.
	for done, again := map[*job]bool{}, true; again; {
		again = false
		for _, j := range a.jobs {
			if !done[j] && !queued(j) && j.worked() {
				done[j], again = true, true
				a.leaveJob(j, ours)
			}
		}
	}
	for _, j := range a.jobs {
		if a.stuck[j.name()] {
			for _, c := range j.changes {
				c.owner, c.named = outsider, false
			}
		} else if queued(j) {
			a.giveJob(j)
		}
	}
}

// leaveJob takes a job that no test has queued, and what it has written, out of the undo.
func (a *attribution) leaveJob(j *job, ours []func(*change) bool) {
	progress, during, made := j.progress(), j.during(), map[place]bool{}
	for _, c := range a.changes {
		if c.Old == nil && c.owner == seen && !slices.ContainsFunc(progress, c.sameTransaction) {
			made[c.places[0]] = true
		}
		// A worker writes its results, and then says that it is done. One that touches a job only once may begin so.
		ends := func(p *change) bool {
			return !inHand(j.table, p.New) && (c.Seq < p.Seq && c.leadsTo(p) || c.Seq > p.Seq && len(progress) == 1 && p.leadsTo(c))
		}
		switch {
		case c.Undoer != "" || !c.open && c.owner != rival || made[c.places[0]]:
			continue
		case slices.ContainsFunc(progress, func(p *change) bool { return p == c || p.sameTransaction(c) }):
		case c.requested():
			continue
		case slices.ContainsFunc(progress, ends):
		case !during(c) || a.follows(a.record, c, clock.LateRow),
			slices.ContainsFunc(ours, func(ourJob func(*change) bool) bool { return ourJob(c) }):
			continue
		}
		c.owner, c.named = outsider, c.open && (c.named || c.owner.mayBeTest())
	}
}

// giveJob gives a job's later changes, and those in their transactions, the owner of its first.
func (a *attribution) giveJob(j *job) {
	by, during := j.first().owner, j.during()
	for _, c := range a.changes {
		switch same := c.Conn != 0 && !c.requested() && slices.ContainsFunc(j.changes, c.sameTransaction); {
		case !c.open || c.Seq < j.first().Seq:
		case c.places[0] == j.place, same && a.Config.Owned == nil:
			c.owner = by
		case !a.Test.Writes && by == assumed && c.owner == outsider && during(c):
			c.owner = assumed
		}
	}
}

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
		case stage == guess.Working, len(progress) == 1 && j.worked() && stage == guess.UnknownStage:
			likely = likely || recent
		case len(progress) == 1 && last.New == nil && j.worked() && j.Queue == guess.QueueByColumns:
			likely = likely || recent && !a.resultOf(last) // some workers take a job by deleting it
		}
	}
	return running, likely || a.processing(now), nil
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

// processing reports whether something outside any request has just said, in a row that the test has written, that it
// is at work. That is all that shows of a queue which is kept elsewhere.
func (a *attribution) processing(now int64) bool {
	written, working := map[place]bool{}, map[place]bool{}
	for _, c := range a.changes {
		switch p := c.places[0]; {
		case !c.open || !c.owner.mayBeTest():
		case c.requested():
			written[p] = true
			delete(working, p)
		case written[p] && elapsed(c.Time, now) < clock.LikelyJob && stageOf(c.table, c.New) == guess.Working:
			working[p] = true
		default:
			delete(working, p)
		}
	}
	return len(working) > 0
}

var errJobMoved = errors.New("a worker took one of the test's jobs during the undo")

// jobsMoved reports whether one of the test's jobs has changed since the wait ended.
func (u *undo) jobsMoved() bool {
	return u.settled != nil && slices.ContainsFunc(u.log.ourJobs(), func(j *job) bool { return !u.settled[j.last().Seq] })
}
