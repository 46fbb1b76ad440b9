package guard

import (
	"context"
	"fmt"
	"strings"

	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/internal/dbplace"
	"github.com/loaner/loaner/sandbox/internal/folder"
	"github.com/loaner/loaner/sandbox/internal/place"
	"github.com/loaner/loaner/sandbox/internal/store"
)

// Taken is what one undo took without having seen the test write it.
type Taken = store.Taken

// redoers has, for each kind of Taken, the function that gives its data back. That returns what it could not, and why.
var redoers = map[string]func(context.Context, *place.Loan, []byte) (left []string, err error){
	dbplace.Kind: dbplace.Redo,
	folder.Kind:  folder.Redo,
}

// Taken lists what the application's undos have taken in the last seven days, newest first.
func (s *Sandbox) Taken() ([]Taken, error) {
	home, err := sandbox.Home()
	if err != nil {
		return nil, err
	}
	return store.TakenFolder{Home: home}.List(s.Name)
}

// Redo gives back what an undo took, and reads it back. It overwrites no later change, and keeps the entry unless all
// of it is back.
func (s *Sandbox) Redo(ctx context.Context, t Taken) error {
	l, err := s.recoveryLoan(ctx, nil, nil)
	if err != nil {
		return err
	}
	entries, redo := store.TakenFolder{Home: l.State.Home}, redoers[t.Kind]
	data, err := entries.Open(t)
	if err != nil {
		return err
	} else if redo == nil {
		return fmt.Errorf("this Loaner cannot give back the kind %q; upgrade it", t.Kind)
	}
	if left, err := redo(ctx, l, data); err != nil {
		return err
	} else if len(left) > 0 {
		return fmt.Errorf("all is back but %s", strings.Join(left, "; "))
	}
	return entries.Keep(t, nil)
}
