package dbplace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/served"
	"github.com/loaner/loaner/sandbox/rows"
)

// Backlog is the old rows that earlier tests have left in the policy's database.
type Backlog struct{}

func (Backlog) Has(id string) bool { return strings.HasPrefix(id, rows.IDPrefix) }

// Pending lists the tests that have left something in the database. Each row stands for a write.
func (Backlog) Pending(ctx context.Context, l *place.Loan) (journals []place.Pending, _ error) {
	status, err := l.Rules.Database.Status(ctx)
	if err != nil {
		return []place.Pending{
			{ID: rows.IDPrefix + "unread", App: l.Rules.Name, Test: "a killed test, if any", Problem: err.Error()},
		}, nil
	}
	for _, r := range status.Tests {
		if r.State == rows.Running {
			continue
		}
		j := place.Pending{
			ID: r.ID, App: l.Rules.Name, Account: r.Test.Account, Test: r.Test.Name, Host: r.Host, Started: r.Started,
			Kept: r.State == rows.Kept,
		}
		masker := l.Rules.NewMasker()
		for _, row := range r.Leftovers {
			shown := evidence.ShowRow(masker, row, evidence.RecoveryPending)
			w := evidence.WriteEvidence{
				Verb: shown.Change, URL: shown.Name(), Sent: true, Changes: shown.Changes, Recovery: shown.Recovery,
			}
			if w.Verb == "" {
				w.Verb, w.URL = "lost", w.URL+": "+masker.Text(row.Reason)
			}
			j.Writes = append(j.Writes, w)
		}
		journals = append(journals, j)
	}
	return journals, nil
}

func (Backlog) Discard(ctx context.Context, l *place.Loan, id string) error {
	return l.Rules.Database.Discard(ctx, id)
}

// Recover uses the browser only for the policy's then.
func (Backlog) Recover(ctx context.Context, l *place.Loan, id string) (*evidence.Evidence, error) {
	waiting, cancel := context.WithTimeout(ctx, l.Wait)
	defer cancel()
	report, err := l.Rules.Database.Recover(waiting, id)
	if err != nil {
		return nil, fmt.Errorf("cannot recover %s: %w", id, err)
	}
	return reportRecovery(ctx, l, report)
}

// reportRecovery ends the recovery of a test's rows, and saves its evidence.
func reportRecovery(ctx context.Context, l *place.Loan, r rows.Report) (*evidence.Evidence, error) {
	l = l.RecoveryOf(r.Test.Name, r.Test.Account)
	found := &place.Result{Changed: len(r.Undone) > 0}
	found.Recovery.Journal = r.ID
	evidence.AddRows(&found.Evidence, l.Masker, r, nil)
	served.Recovered(ctx, l, found)
	e, err := l.Conclude(&found.Evidence)
	return e, errors.Join(err, evidence.Save(e, l.State.Home))
}
