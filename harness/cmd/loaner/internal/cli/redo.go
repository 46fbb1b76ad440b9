package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/sandbox/guard"
)

func redoCommand(c *console.Console) *cobra.Command {
	var yes, list bool
	command := &cobra.Command{
		Use:   "redo [RUN|ENTRY...]",
		Short: "Give back what an undo took that was not the test's",
		Long: `An undo also takes changes that no write of the test's was seen to make: its own SQL, or what
a person saved meanwhile. Redo gives back those of the last run that took any, and reads them back.
It overwrites no later change. They are kept for seven days. It exits with 4 if any is not back.`,
		Example: `  loaner redo
  loaner redo --list
  loaner redo --yes ENTRY`,
		RunE: func(command *cobra.Command, ids []string) error {
			policy, _, err := nearestPolicy()
			if err != nil {
				return err
			}
			box, err := guard.New(policy)
			if err != nil {
				return err
			}
			taken, err := box.Taken()
			if err == nil && !list {
				taken, err = pickTaken(taken, ids)
			}
			taken = slices.DeleteFunc(taken, func(t guard.Taken) bool { return t.Sealed == "" })
			if err != nil {
				return err
			} else if len(taken) == 0 {
				c.Out.Linef("There is nothing to give back.")
				return nil
			}
			for _, t := range taken {
				c.Out.Markf(console.Bold, t.ID, "%s, at %s in run %s", t.Test, t.Time.Local().Format(time.DateTime), t.Run)
				c.Out.Linef("  %s", strings.Join(t.Names, ", "))
			}
			switch ctx := command.Context(); {
			case list:
			case yes || c.Interactive() && c.Confirm(ctx, "Give these back?"):
				return giveBack(ctx, c, box, taken)
			default:
				c.Out.Linef("Nothing was changed. `loaner redo --yes` gives these back.")
			}
			return nil
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVar(&list, "list", false, "list what all runs have taken, and change nothing")
	command.MarkFlagsMutuallyExclusive("yes", "list")
	return command
}

// pickTaken returns the entries and runs with these ids, or else the newest run.
func pickTaken(all []guard.Taken, ids []string) ([]guard.Taken, error) {
	for _, id := range ids {
		if !slices.ContainsFunc(all, func(t guard.Taken) bool { return t.ID == id || t.Run == id }) {
			return nil, fmt.Errorf("nothing is kept of %q; `loaner redo --list` shows what is", id)
		}
	}
	if len(ids) == 0 && len(all) > 0 {
		ids = []string{all[0].Run}
	}
	return slices.DeleteFunc(all, func(t guard.Taken) bool {
		return !slices.Contains(ids, t.ID) && !slices.Contains(ids, t.Run)
	}), nil
}

// giveBack begins with the newest, so that of two saves of one value the later one stays.
func giveBack(ctx context.Context, c *console.Console, box *guard.Sandbox, taken []guard.Taken) error {
	failed := 0
	for _, t := range taken {
		if err := box.Redo(ctx, t); err != nil {
			failed++
			c.Err.Markf(console.Bad, "Not given back:", "%s: %v", t.ID, err)
		} else {
			c.Out.Markf(console.Good, "Gave back", "%s, and read it back", strings.Join(t.Names, ", "))
		}
	}
	if failed > 0 {
		return exitError{exitUnrestored, fmt.Errorf("%d of %d entries are not wholly back", failed, len(taken))}
	}
	return nil
}
