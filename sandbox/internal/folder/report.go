package folder

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/printable"
)

// Evidence lists so many files.
const maxListed = 1000

// tell adds a restore's outcomes to a result, and returns what is still to be put back.
func tell(l *place.Loan, c *Copy, id string, outcomes []outcome, err error, r *place.Result) (left []*entry) {
	var recovery evidence.Recovery
	restored := 0
	for _, o := range outcomes {
		shown := evidence.File{Path: c.show(o.old), Change: o.old.change(o.taken), Recovery: evidence.RecoveryRestored}
		switch isDatabase := o.old.Kind == database || o.taken.Kind == database; {
		case o.old.Kind == database && o.taken.Kind == absent && withoutJournal(shown.Path) == shown.Path:
			o.reason = "it is gone, and was never copied, since it is a database"
		case isDatabase && l.Rules.Database != nil:
			if !c.isDatabase(string(o.old.Path)) {
				l.Log.Note("not put back, since it is a database: " + withoutJournal(shown.Path))
			}
			continue
		case isDatabase:
			o.reason = "it is a database, which is never copied; name it under database.url"
		case o.reason != "":
			left = append(left, o.old)
		default:
			restored++
		}
		if o.reason != "" {
			shown.Recovery, recovery.State = evidence.RecoveryUnrestored, evidence.RecoveryUnrestored
			recovery.Leftovers = append(recovery.Leftovers, leftovers(c, []*entry{o.old}, o.reason)...)
		}
		if len(r.Files) < maxListed {
			r.Files = append(r.Files, shown)
		}
	}
	if restored > 0 {
		r.Changed, recovery.State = true, cmp.Or(recovery.State, evidence.RecoveryRestored)
		recovery.ReadBack = []string{fmt.Sprintf("%d of the files in %s", restored, l.Rules.Relative(c.root))}
	}
	if err != nil {
		recovery.State = evidence.RecoveryPending
		recovery.Leftovers = append(recovery.Leftovers, evidence.Leftover{Record: "files", Object: c.root, Reason: err.Error()})
	}
	if err != nil || len(left) > 0 {
		recovery.Journal = id
	}
	r.Recovery.Add(recovery)
	return left
}

func (c *Copy) show(e *entry) string { return printable.Line(filepath.Join(c.root, string(e.Path))) }

func leftovers(c *Copy, old []*entry, reason string) (left []evidence.Leftover) {
	for _, e := range old[:min(len(old), maxListed)] {
		left = append(left, evidence.Leftover{
			Record: "files", Object: c.show(e), Old: e.state(), Now: c.at(e.Path).state(), Reason: reason,
		})
	}
	return left
}
