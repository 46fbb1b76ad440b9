package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/sandbox/database/internal/schema"
	"github.com/loaner/loaner/sandbox/internal/clock"
)

// owner says whose a change is, from the side of the test that is being undone.
type owner int

const (
	outsider owner = iota // no test's: it stays
	seen                  // a write of the test's carried it
	assumed               // the test's for want of another owner: it is named, and kept for a redo
	unclear               // the test's or a running one's: it goes back after both
	rival                 // another test's
)

func (o owner) mayBeTest() bool { return o == seen || o == assumed || o == unclear }

// change is an entry of the log, with what is known of its origin.
type change struct {
	schema.Entry
	table  *schema.Table
	places []place
	// began is the first entry of its transaction.
	began int64
	// write is the test's request that was in flight, and rivals are the running tests that had one.
	write  *write
	rivals []*record
	// open says that the test may have made it, and that its owner is decided by evidence. named has it listed if it
	// stays.
	open, named bool
	owner       owner
}

// requested reports whether any test's write is known to have been in flight.
func (c *change) requested() bool {
	return c.write != nil && c.write.answered() || slices.ContainsFunc(c.rivals, func(r *record) bool {
		return slices.ContainsFunc(r.Writes, func(w *write) bool { return w.covers(c.began) && !w.Unanswered })
	})
}

// sameTransaction goes by the statement in MySQL, and knows of none in SQLite.
func (c *change) sameTransaction(other *change) bool {
	return c.Conn != 0 && c.Conn == other.Conn && c.Tx == other.Tx && (c.Tx != 0 || c.Time == other.Time)
}

// leadsTo reports whether a later change seems to be part of the same piece of work.
func (c *change) leadsTo(later *change) bool {
	return c.sameTransaction(later) || c.Conn == later.Conn && elapsed(c.Time, later.Time) <= clock.Burst
}

func elapsed(from, to int64) time.Duration { return time.Duration(to-from) * time.Microsecond }

// attribution gives each change an owner.
type attribution struct {
	*undo
	changes []*change
	// others are the tests that are writing, or that may have seeded before their turn.
	others []*record
	// deferred records hold what ended tests have left for later. adopted is all of them, or none.
	deferred, adopted []*record
	jobs              []*job
	// mixed are the test's writes during which rows changed in several pieces of work.
	mixed map[*write]bool
}

func (a *attribution) all() []*change {
	if a == nil {
		return nil
	}
	return a.changes
}

func (u *undo) attribute(ctx context.Context) (*attribution, error) {
	a := &attribution{undo: u, mixed: map[*write]bool{}}
	if err := a.load(ctx); err != nil {
		return nil, err
	}
	last := map[*write]*change{}
	for _, c := range a.changes {
		if c.write != nil && c.open && !a.isQueue(c.table) {
			beside := func(w *write) bool { return w != c.write && w.answered() && w.covers(c.began) }
			if before := last[c.write]; before != nil && !before.leadsTo(c) && !slices.ContainsFunc(a.Writes, beside) {
				a.mixed[c.write] = true
			}
			last[c.write] = c
		}
	}
	a.findJobs()
	if a.Config.Owned != nil {
		if err := a.byConditions(ctx); err != nil {
			return nil, err
		}
	} else {
		a.byRequests()
	}
	a.followJobs()
	if !a.Test.Writes && a.Phase == running {
		a.spareSharedRows()
		return a, nil
	}
	a.spareSeeds()
	return a, a.spareCleanups(ctx)
}

// load reads the log from the start of the oldest test that matters, and settles what needs no evidence.
func (a *attribution) load(ctx context.Context) error {
	if err := a.loadOthers(ctx); err != nil {
		return err
	}
	since := a.From
	for _, r := range slices.Concat(a.others, a.deferred) {
		if r.writing() {
			since = min(since, r.From)
		}
		for _, listed := range []ranges{r.Seen, r.Assumed} {
			if len(listed) > 0 {
				since = min(since, listed[0][0]-1)
			}
		}
	}
	entries, err := a.entries(ctx, since)
	if err == nil && len(a.others) > 0 && len(entries) > 0 {
		err = a.loadOthers(ctx) // a write is stored before it leaves, so now all are known that the entries came of
	}
	began := map[int64]int64{}
	for _, e := range entries {
		t := a.tables[e.Table]
		if t == nil || e.Old == nil && e.New == nil || !fits(t, e) {
			continue
		}
		c := &change{Entry: e, table: t, places: placesOf(t, e), began: e.Seq}
		if e.Tx != 0 {
			began[e.Tx] = cmp.Or(began[e.Tx], e.Seq)
			c.began = began[e.Tx]
		}
		a.changes = append(a.changes, c)
		a.place(c)
	}
	return err
}

func (a *attribution) loadOthers(ctx context.Context) error {
	records, err := a.records(ctx)
	a.others, a.deferred = nil, nil
	for _, r := range records {
		switch kin := r.Host == a.Host && strings.HasPrefix(r.Test.Name+"/", a.Test.Name+"/"); {
		case r.Phase == deferred:
			a.deferred = append(a.deferred, r)
		case r.id == a.id:
			a.crowded = r.crowded
		case r.writing() || r.unfinished() && r.Arrived != 0 && !kin:
			a.others = append(a.others, r)
		}
	}
	if a.adopts {
		a.adopted = a.deferred
	}
	return err
}

// place finds the requests that were in flight, and the owner of a change that is not open.
func (a *attribution) place(c *change) {
	c.write = writeAt(a.Writes, c.began)
	for _, other := range a.others {
		if writeAt(other.Writes, c.began) != nil {
			c.rivals = append(c.rivals, other)
		}
	}
	for _, r := range a.deferred {
		switch sure := r.Seen.has(c.Seq); {
		case !sure && !r.Assumed.has(c.Seq):
			continue
		case !a.adopts:
			c.owner = rival
		case sure:
			c.owner = seen
		case a.Config.Owned == nil && a.duringOthers(c):
			c.owner = unclear
		default:
			c.owner = assumed
		}
		c.write = nil
		return
	}
	switch {
	case c.Undoer == a.id:
		c.owner = seen
	case c.Undoer != "":
		if find(a.others, c.Undoer) != nil {
			c.owner = rival
		}
	case c.Seq > a.From && c.Time <= a.until && !a.Reopened && a.Phase != deferred:
		c.open = true
	case len(c.rivals) > 0 || a.Config.Owned == nil && a.duringOthers(c):
		c.owner = rival
	default:
		c.named = c.Seq > a.From && a.Config.Owned == nil && a.Phase == running && !a.Reopened
	}
}

// duringOthers reports whether a writing test that is still running had begun.
func (a *attribution) duringOthers(c *change) bool {
	return slices.ContainsFunc(a.others, func(r *record) bool { return r.writing() && r.From < c.Seq })
}

// byRequests decides for a private database.
func (a *attribution) byRequests() {
	for _, c := range a.changes {
		switch answered := c.write != nil && c.write.answered(); {
		case !c.open:
		case !a.Test.Writes && a.duringOthers(c), !answered && c.write == nil && c.requested():
			c.owner = rival
		case !a.Test.Writes:
			// Beside another test, a row may be that one's seed.
			if c.named = true; !a.crowded && slices.ContainsFunc(a.reads, func(r read) bool { return r.covers(c.Time) }) {
				c.owner = assumed
			}
		case answered && len(c.rivals) == 0:
			c.owner = a.sureness(c.write)
		case a.duringOthers(c):
			c.owner = unclear
		default:
			c.owner = assumed
		}
	}
}

// sureness is the owner of a change that only this write of the test's can account for.
func (a *attribution) sureness(w *write) owner {
	if w == nil || !w.answered() || a.mixed[w] {
		return assumed
	}
	return seen
}

// spareSharedRows has a reading test leave the rows that someone else has changed too.
func (a *attribution) spareSharedRows() {
	shared := map[place]bool{}
	for _, c := range a.changes {
		for _, p := range c.places {
			shared[p] = shared[p] || !c.owner.mayBeTest()
		}
	}
	for _, c := range a.changes {
		if c.open && c.owner == assumed && slices.ContainsFunc(c.places, func(p place) bool { return shared[p] }) {
			c.owner = outsider
		}
	}
}
