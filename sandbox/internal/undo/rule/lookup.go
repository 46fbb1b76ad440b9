package rule

import (
	"cmp"
	"context"
	"fmt"

	"github.com/loaner/loaner/sandbox/internal/record"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

// Lookup is a watch that the rule takes as {now.name}, such as the token in a new object's own link.
// It is read just before the undo, and is no part of the state.
type Lookup struct {
	Name string `json:"name"`
	// Probe still has its templates.
	Probe record.Probe `json:"probe"`
}

// lookUp adds the values of the lookups to vars.
func (u *Undoer) lookUp(ctx context.Context, j *undo.Job, vars record.Vars) error {
	for _, l := range u.Lookups {
		p, err := vars.Probe(l.Probe)
		if err != nil {
			return cannotMake(err)
		}
		p.From = cmp.Or(p.From, j.Write.PageOrURL())
		found, _, err := j.Probe(ctx, p, j.Write.ReadHeader)
		if err != nil {
			return err
		}
		values := distinct(found.Values)
		if len(values) != 1 {
			return cannotMake(fmt.Errorf("watch %s finds %d values in %s, and the undo needs one; "+
				"give it a page that shows the object, or put the edit back by hand", l.Name, len(values), p.From))
		}
		vars["now."+l.Name] = values[0]
	}
	return nil
}
