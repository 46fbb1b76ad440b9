package permit

import (
	"fmt"
	"slices"

	"github.com/loaner/loaner/sandbox/internal/payload"
	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/remedy"
)

// Budget counts a test's writes and the objects that they touch.
type Budget struct {
	MaxObjects, MaxWrites int

	objects map[counted]bool
	writes  int
}

// counted is one object: a row of a form, one of a dispatcher's, or one that a write made.
type counted struct {
	id      payload.ObjectID
	row     string
	created int
}

// Cost is the objects that a write touches.
type Cost []counted

// Spent is the error for a write that the budget has no room for.
type Spent struct {
	// What names the limit, and Raise is the option that makes room.
	What  string
	Raise remedy.Option
}

func (s *Spent) Error() string { return "the budget of " + s.What + " is spent" }

// CheckWrite fails when there is no room for another write.
func (b *Budget) CheckWrite() error {
	if b.writes < b.MaxWrites {
		return nil
	}
	return &Spent{fmt.Sprintf("%d writes", b.MaxWrites), remedy.Budget.With(b.MaxObjects, 2*b.MaxWrites)}
}

// CostOfCreate returns the cost of a write that makes an object.
func (b *Budget) CostOfCreate() Cost { return Cost{{created: b.writes + 1}} }

// CostOfChange returns the cost of a write to the object id.
func (b *Budget) CostOfChange(id payload.ObjectID, matches []record.Match, changes []payload.Change) (cost Cost) {
	for _, c := range changes {
		if c.Row != "" {
			cost = append(cost, counted{id: id, row: c.Row})
		}
	}
	if len(cost) > 0 && !slices.ContainsFunc(changes, func(c payload.Change) bool { return c.Row == "" }) {
		return cost
	}
	for _, c := range matches {
		cost = append(cost, counted{id: id.Keyed(key(c))})
	}
	if len(matches) == 0 {
		cost = append(cost, counted{id: id})
	}
	return cost
}

// CheckObjects fails when there is no room for the objects that cost adds.
func (b *Budget) CheckObjects(cost Cost) error {
	added := map[counted]bool{}
	for _, c := range cost {
		if !b.objects[c] {
			added[c] = true
		}
	}
	needed := len(b.objects) + len(added)
	if needed <= b.MaxObjects {
		return nil
	}
	return &Spent{fmt.Sprintf("%d objects", b.MaxObjects), remedy.Budget.With(max(2*b.MaxObjects, needed), b.MaxWrites)}
}

// Spend counts one write.
func (b *Budget) Spend(cost Cost) {
	if b.writes++; b.objects == nil {
		b.objects = map[counted]bool{}
	}
	for _, c := range cost {
		b.objects[c] = true
	}
}
