package engine

import (
	"context"
	"slices"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// evidence is how much speaks for a change being one test's, in a shared database.
type evidence int

const (
	noEvidence evidence = iota
	// byCondition is a row that met the condition, and names the account or followed a write.
	byCondition
	// byWrite is a row that met the condition while a write was in flight.
	byWrite
)

// byConditions decides for a shared database.
func (a *attribution) byConditions(ctx context.Context) error {
	met, err := a.meetConditions(ctx, a.record)
	if err != nil {
		return err
	}
	ours, best := a.weigh(a.record, met), map[*change]evidence{}
	a.extend(ours, met)
	for _, other := range a.others {
		if !other.writing() {
			continue
		}
		met, err := a.meetConditions(ctx, other)
		if err != nil {
			return err
		}
		for c, theirs := range a.weigh(other, met) {
			best[c] = max(best[c], theirs)
		}
	}
	for _, c := range a.changes {
		switch {
		case !c.open:
		case best[c] > ours[c], ours[c] == noEvidence && len(c.rivals) > 0:
			c.owner = rival
		case ours[c] == noEvidence:
			c.named = c.write != nil || met[c]
		case best[c] == ours[c], ours[c] == byCondition && len(c.rivals) > 0:
			c.owner = unclear
		default:
			c.owner = a.sureness(c.write)
		}
	}
	return nil
}

// weigh returns the evidence for one test. A row that is owned only through other tables may be a colleague's too,
// so the condition alone does not make a change to it the test's.
func (a *attribution) weigh(r *record, met map[*change]bool) map[*change]evidence {
	var jobs []func(*change) bool
	for _, j := range a.jobs {
		if j.first().Old == nil && writeAt(r.Writes, j.first().began) != nil {
			jobs = append(jobs, j.during())
		}
	}
	weights, written, last := map[*change]evidence{}, map[place]bool{}, int64(0)
	for _, c := range a.changes {
		if !met[c] {
			continue
		}
		inJob := slices.ContainsFunc(jobs, func(during func(*change) bool) bool { return during(c) })
		soon := clock.LateRow
		if written[c.places[0]] || elapsed(last, c.Time) <= soon {
			soon = clock.Grace
		}
		if w := writeAt(r.Writes, c.began); w != nil && !w.Unanswered {
			weights[c], written[c.places[0]] = byWrite, true
		} else if !subquery.MatchString(r.condition(c.table)) || w != nil || inJob || a.follows(r, c, soon) {
			weights[c], last = byCondition, c.Time
		}
	}
	return weights
}

// follows reports whether a change came soon after one of a test's writes, or while late rows are waited for.
// A message is told of after it has left.
func (*attribution) follows(r *record, c *change, soon time.Duration) bool {
	return slices.ContainsFunc(r.Writes, func(w *write) bool {
		if w.Unanswered {
			return elapsed(w.Ended, c.Time).Abs() <= max(soon, w.lateRows())
		}
		return c.Seq > w.From && elapsed(w.Ended, c.Time) <= max(soon, w.lateRows(), r.Config.Settle)
	})
}

// reference is some values at one foreign key.
type reference struct {
	key    *schema.ForeignKey
	values string
}

// links holds the test's changes by what ties other changes to them.
type links struct {
	children map[*schema.Table][]*schema.ForeignKey
	places   map[place]*change
	// removed and added are values that have left a parent or arrived there, and used those that a new child refers to.
	removed, added, used map[reference]*change
	// deleted and changed are by transaction and by request.
	deleted, changed map[work]bool
}

// work is one transaction, or what one connection did during one write.
type work struct {
	conn, tx int64
	write    *write
}

func (c *change) work() work { return work{c.Conn, c.Tx, c.write} }

func moved(key *schema.ForeignKey, columns []int, row, other schema.Row) reference {
	return reference{key, gives(stateOf(row, 1), stateOf(other, 1), columns).ID()}
}

func (l *links) add(c *change) {
	note := func(in map[reference]*change, r reference) {
		if r.values != "" {
			in[r] = c
		}
	}
	for _, key := range l.children[c.table] {
		note(l.removed, moved(key, key.Referred, c.Old, c.New))
		note(l.added, moved(key, key.Referred, c.New, c.Old))
	}
	for i := range c.table.Foreign {
		key := &c.table.Foreign[i]
		note(l.used, moved(key, key.Columns, c.New, c.Old))
	}
	for _, p := range c.places {
		if l.places[p] == nil {
			l.places[p] = c
		}
	}
	if c.Conn != 0 && (c.Tx != 0 || c.write != nil) {
		l.changed[c.work()], l.deleted[c.work()] = true, l.deleted[c.work()] || c.New == nil
	}
}

// extend adds to the test's changes those that belong with them, whatever the conditions say: cascades, the other
// rows of a new object, later writes to the same rows, and the jobs that were queued.
func (a *attribution) extend(ours map[*change]evidence, met map[*change]bool) {
	l := &links{
		children: map[*schema.Table][]*schema.ForeignKey{}, places: map[place]*change{},
		removed: map[reference]*change{}, added: map[reference]*change{}, used: map[reference]*change{},
		deleted: map[work]bool{}, changed: map[work]bool{},
	}
	for _, t := range a.tables {
		for i, key := range t.Foreign {
			l.children[key.Parent] = append(l.children[key.Parent], &t.Foreign[i])
		}
	}
	for _, c := range a.changes {
		if ours[c] != noEvidence {
			l.add(c)
		}
	}
	for again := len(ours) > 0; again; {
		again = false
		for _, c := range a.changes {
			if !c.open || ours[c] != noEvidence || !a.belongs(c, l, met[c]) && !a.queuedBy(c, ours) {
				continue
			}
			if ours[c], again = byCondition, true; c.write != nil && c.write.answered() {
				ours[c] = byWrite
			}
			l.add(c)
		}
	}
}

// queuedBy reports whether a change adds a job during one of the test's writes, in the same piece of work as a change
// of the test's, or with one as its result. A job is often queued after the commit, and by another connection.
func (a *attribution) queuedBy(c *change, ours map[*change]evidence) bool {
	if c.Old != nil || c.write == nil || !c.write.answered() || a.condition(c.table) != "" || !a.isQueue(c.table) {
		return false
	}
	during := a.jobs[slices.IndexFunc(a.jobs, func(j *job) bool { return j.place == c.places[0] })].during()
	for _, other := range a.changes {
		leads := other.write == c.write && other.Seq < c.Seq && other.leadsTo(c)
		if ours[other] != noEvidence && leads || ours[other] == byCondition && during(other) {
			// Without a connection to go by, it may be a colleague's, so it is named.
			a.mixed[c.write] = a.mixed[c.write] || c.Conn == 0 || c.Conn != other.Conn
			return true
		}
	}
	return false
}

func (a *attribution) belongs(c *change, l *links, met bool) bool {
	requested := c.write != nil && c.write.answered()
	with := func(other *change) bool {
		return other != nil && (requested && c.write == other.write || c.sameTransaction(other))
	}
	for i := range c.table.Foreign {
		key := &c.table.Foreign[i]
		// A cascade has the time of its statement.
		if parent := l.removed[moved(key, key.Columns, c.Old, c.New)]; with(parent) || parent != nil && parent.Time == c.Time {
			return true
		}
		if parent := l.added[moved(key, key.Columns, c.New, c.Old)]; with(parent) ||
			parent != nil && (met || c.write == nil && parent.write == nil && parent.Seq < c.Seq && parent.leadsTo(c)) {
			return true
		}
	}
	for _, key := range l.children[c.table] {
		if c.Old == nil && with(l.used[moved(key, key.Referred, c.New, nil)]) {
			return true
		}
	}
	if earlier := l.places[c.places[0]]; earlier != nil && earlier.Seq < c.Seq && (requested || earlier.Old == nil && met) {
		return true
	}
	return a.condition(c.table) == "" &&
		(c.New == nil && l.deleted[c.work()] || c.Old == nil && a.isQueue(c.table) && l.changed[c.work()])
}
