package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/loaner/loaner/sandbox/internal/evidence"
	"github.com/loaner/loaner/sandbox/rows"
)

// inDatabase reports whether an id is that of a test whose old rows the policy's database has.
func (s *Sandbox) inDatabase(id string) bool {
	return s.database != nil && strings.HasPrefix(id, rows.IDPrefix)
}

// pendingRows lists the tests that have left something in the database. Each row stands for a write.
func (s *Sandbox) pendingRows(ctx context.Context) (journals []PendingJournal) {
	if s.database == nil {
		return nil
	}
	status, err := s.database.Status(ctx)
	if err != nil {
		return []PendingJournal{
			{ID: rows.IDPrefix + "unread", App: s.app.Name, Test: "a killed test, if any", Problem: err.Error()},
		}
	}
	for _, r := range status.Tests {
		if r.State == rows.Running {
			continue
		}
		j := PendingJournal{
			ID: r.ID, App: s.app.Name, Account: r.Test.Account, Test: r.Test.Name, Host: r.Host, Started: r.Started,
			Kept: r.State == rows.Kept,
		}
		masker := s.newMasker()
		for _, row := range r.Leftovers {
			shown := evidence.ShowRow(masker, row, RecoveryPending)
			w := WriteEvidence{
				Verb: shown.Change, URL: shown.Name(), Sent: true, Changes: shown.Changes, Recovery: shown.Recovery,
			}
			if w.Verb == "" {
				w.Verb, w.URL = "lost", w.URL+": "+masker.Text(row.Reason)
			}
			j.Writes = append(j.Writes, w)
		}
		journals = append(journals, j)
	}
	return journals
}

// recoverRows uses the browser only for the policy's then.
func (s *Sandbox) recoverRows(ctx context.Context, id string, b Browser) (*Evidence, error) {
	home, err := Home()
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, defaultWait)
	defer cancel()
	report, err := s.database.Recover(waiting, id)
	if err != nil {
		return nil, fmt.Errorf("cannot recover %s: %w", id, err)
	}
	return s.reportRecovery(ctx, report, b, home)
}

// reportRecovery ends the recovery of a test's rows, and saves its evidence.
func (s *Sandbox) reportRecovery(ctx context.Context, r rows.Report, b Browser, home string) (*Evidence, error) {
	var faults []Leftover
	if len(r.Undone) > 0 {
		faults = s.sendThen(ctx, b)
	}
	scope := Scope{Test: "recovery of " + r.Test.Name, Level: ControlledWrite}.withDefaults()
	e := new(s.newEvidence(r.Test.Account, scope))
	masker := s.newMasker()
	evidence.AddRows(e, masker, r, faults)
	e.Recovery.Journal = r.ID
	evidence.Scrub(e, masker)
	err := evidence.Problems(e)
	if err != nil {
		e.Result = ResultFailed
	}
	return e, errors.Join(err, evidence.Save(e, home))
}
