package engine

import (
	"cmp"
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
		}
		return c.New != nil && j.Queue != guess.QueueByColumns && !c.progresses()
	})
}

// progresses reports whether a change is an update of a column that a worker sets.
func (c *change) progresses() bool {
	for i, column := range c.table.Columns {
		if c.Old != nil && c.New != nil && c.Old[i] != c.New[i] && guess.JobProgress(column.Name) {
			return true
		}
	}
	return false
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
		a.followParts()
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

// jobOf returns the row of a sure queue that a changed row refers to, as an attempt or a place in line does.
func (a *attribution) jobOf(c *change) (_ place, ok bool) {
	for _, key := range c.table.Foreign {
		parent := a.tables[key.Parent.Name]
		if parent != nil && parent != c.table && slices.Equal(key.Referred, parent.Key) &&
			a.queue(parent).Queue == guess.QueueByColumns && guess.JobPart(c.table.Root) {
			values := origin(c.Entry).Pick(key.Columns)
			return place{parent, values.ID()}, !slices.Contains(values, schema.Null)
		}
	}
	return place{}, false
}

// followParts gives the rows that a worker keeps about a job to whoever queued it.
func (a *attribution) followParts() {
	parts, added := map[place][]*change{}, map[place]*change{}
	for _, c := range a.changes {
		if p, ok := a.jobOf(c); ok && c.open {
			parts[p] = append(parts[p], c)
		}
	}
	for _, j := range a.jobs {
		if j.first().Old == nil {
			added[j.place] = j.first()
		}
	}
	for p, changes := range parts {
		byWorker := slices.ContainsFunc(changes, func(c *change) bool { return !c.requested() })
		for _, c := range changes {
			if first := added[p]; first != nil && first.owner != outsider {
				if !c.requested() {
					c.owner = first.owner
				}
			} else if byWorker {
				c.leave()
			}
		}
	}
}

// leave takes a change out of the undo, and has it named if it would have gone back.
func (c *change) leave() { c.owner, c.named = outsider, c.open && (c.named || c.owner.mayBeTest()) }

// leaveJob takes a job that no test has queued, and what it has written, out of the undo.
func (a *attribution) leaveJob(j *job, ours []func(*change) bool) {
	progress, during, made := j.progress(), j.during(), map[place]bool{}
	for _, c := range a.changes {
		if c.Old == nil && c.owner == seen && !slices.ContainsFunc(progress, c.sameTransaction) {
			made[c.places[0]] = true
		}
		// A worker writes its results, and then says that it is done. One that touches a job only once may begin so.
		ends := func(p *change) bool {
			pooled := elapsed(c.Time, p.Time) <= clock.Burst && !a.follows(a.record, c, clock.LateRow)
			return !inHand(j.table, p.New) &&
				(c.Seq < p.Seq && (c.leadsTo(p) || pooled) || c.Seq > p.Seq && len(progress) == 1 && p.leadsTo(c))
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
		c.leave()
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
