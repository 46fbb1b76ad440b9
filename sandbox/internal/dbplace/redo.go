package dbplace

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/policy"
	"github.com/loaner/loaner/sandbox/internal/store"
	"github.com/loaner/loaner/sandbox/rows"
)

// Kind is that of the database's entries for a redo.
const Kind = "database"

// Open returns the policy's database for a run of tests. Its capture outlasts each of them, and what its undos take
// on an assumption is kept in the state folder.
func Open(rules *policy.Rules, home func() (string, error)) (rows.Database, error) {
	config := rules.Database.Config
	config.Linger, config.Store = true, func(taken rows.Taken) error {
		dir, err := home()
		if err != nil {
			return err
		}
		return store.TakenFolder{Home: dir}.Keep(store.Taken{
			ID: taken.ID, Kind: Kind, App: rules.Name, Run: taken.Test.Run, Test: taken.Test.Name, Time: time.Now(),
			Names: evidence.RowNames(rules.NewMasker(), taken.Rows),
		}, taken.Data)
	}
	return rows.Open(config)
}

// Redo gives rows back.
func Redo(ctx context.Context, l *place.Loan, data []byte) (left []string, err error) {
	rules := l.Rules
	if rules.Database == nil {
		return nil, errors.New("the policy has no database; run this with the policy of the tests")
	}
	report, err := rules.Database.Redo(ctx, data)
	masker := rules.NewMasker()
	for i, name := range evidence.RowNames(masker, report.Leftovers) {
		left = append(left, name+": "+masker.Text(report.Leftovers[i].Reason))
	}
	return left, cmp.Or(err, report.Err)
}
