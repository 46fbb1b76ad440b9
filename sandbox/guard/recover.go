package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/internal/place"
)

// PendingJournal is the rollback of a test that is no longer running, and whose data is not known to be restored.
type PendingJournal = place.Pending

// Pending lists the rollbacks that no running test owns: the journals of all applications, oldest first, and then what
// the policy's other places hold.
func (s *Sandbox) Pending(ctx context.Context) (all []PendingJournal, _ error) {
	l, err := s.recoveryLoan(ctx, nil, nil)
	if err != nil {
		return nil, err
	}
	for _, backlog := range slices.Backward(s.backlogs()) {
		pending, listErr := backlog.Pending(ctx, l)
		all, err = append(all, pending...), errors.Join(err, listErr)
	}
	return all, err
}

// Recover finishes a pending rollback, and tries its leftovers again. It is safe to repeat.
// custom holds the records defined in Go that the test had.
func (s *Sandbox) Recover(
	ctx context.Context, id string, b Browser, custom ...sandbox.CustomRecord,
) (*sandbox.Evidence, error) {
	l, err := s.recoveryLoan(ctx, b, custom)
	if err != nil {
		return nil, err
	}
	return s.backlogOf(id).Recover(ctx, l, id)
}

// Discard forgets a pending rollback, and leaves its data as it is.
func (s *Sandbox) Discard(ctx context.Context, id string) error {
	l, err := s.recoveryLoan(ctx, nil, nil)
	if err != nil {
		return err
	}
	return s.backlogOf(id).Discard(ctx, l, id)
}

// Recovering returns a Sandbox that also knows an account by the name that this journal's test gave it.
func (s *Sandbox) Recovering(id string) *Sandbox {
	recovering := *s
	recovering.journals.Recovering = id
	return &recovering
}

func (s *Sandbox) recoveryLoan(ctx context.Context, b Browser, custom []sandbox.CustomRecord) (*place.Loan, error) {
	st, err := openState(ctx)
	if err != nil {
		return nil, err
	}
	return s.newLoan(st, b, "", Scope{Custom: custom}.withDefaults())
}

func (s *Sandbox) backlogOf(id string) place.Backlog {
	all := s.backlogs()
	return all[slices.IndexFunc(all, func(b place.Backlog) bool { return b.Has(id) })]
}
