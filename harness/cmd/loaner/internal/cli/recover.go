package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/rows"
)

var errNotPending = errors.New("is not pending: it is finished, or its test still runs; see `loaner recover --list`")

func recoverCommand(c *console.Console) *cobra.Command {
	var list, preview, discard bool
	command := &cobra.Command{
		Use:   "recover [JOURNAL...]",
		Short: "Finish the rollbacks of killed tests, and try leftovers again",
		Long: `Recover undoes the writes in the pending journals of the policy's application, newest first,
and reads the data back. It never touches the journal of a running test, and is safe to repeat.
It exits with 4 if any data is not restored.`,
		Example: `  loaner recover
  loaner recover --preview
  loaner recover --discard JOURNAL`,
		ValidArgsFunction: func(
			command *cobra.Command, _ []string, _ string,
		) (ids []string, _ cobra.ShellCompDirective) {
			journals, _ := pending(command.Context(), nil) // nothing to offer
			for _, j := range journals {
				ids = append(ids, j.ID+"\t"+j.Test)
			}
			return ids, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, ids []string) error {
			if discard && len(ids) == 0 {
				return usageError("name the journals to discard; `loaner recover --list` shows them")
			}
			ctx := command.Context()
			done := c.Progress("Reading the journals")
			journals, err := pending(ctx, ids)
			box, unread := nearestApp()
			if err == nil && !list && !preview && !slices.ContainsFunc(journals, databaseIsUnread) {
				err = tidyDatabase(ctx, box)
			}
			done()
			switch {
			case unread != nil && len(journals) == 0:
				return exitError{exitUnrestored, unread}
			case err != nil:
				return err
			case len(journals) == 0:
				c.Out.Linef("No rollback is pending.")
			case list:
				c.Out.Table(journalRows(journals))
			case preview:
				for _, j := range journals {
					previewJournal(c, j)
				}
			case discard:
				return discardJournals(ctx, c, journals)
			default:
				return recoverJournals(ctx, c, journals, len(ids) > 0)
			}
			if unread != nil {
				c.Err.Tonef(console.Warn, "%v", unread)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&list, "list", false, "list the pending journals of all applications")
	command.Flags().BoolVar(&preview, "preview", false, "show the values that would be put back, and change nothing")
	command.Flags().BoolVar(&discard, "discard", false, "delete the named journals, and leave their data as it is")
	command.MarkFlagsMutuallyExclusive("list", "preview", "discard")
	return command
}

// anyApp returns a sandbox for looking at the store. With a policy, it also knows that policy's secret fields.
func anyApp() *guard.Sandbox {
	box, _ := nearestApp() // the store needs no policy
	return box
}

// nearestApp is anyApp with an error for a policy that is there and cannot be read, which may name a database.
func nearestApp() (*guard.Sandbox, error) {
	policy, path, err := nearestPolicy()
	if path == "" && os.Getenv("LOANER_CONFIG") == "" {
		return guard.WithoutPolicy(), nil
	}
	var box *guard.Sandbox
	if err == nil {
		box, err = guard.New(policy)
	}
	if err != nil {
		err = fmt.Errorf("cannot tell what is pending in the policy's database, if it has one: %w", err)
		return guard.WithoutPolicy(), err
	}
	return box, nil
}

// pending returns the journals with these ids, or all, oldest first.
func pending(ctx context.Context, ids []string) ([]guard.PendingJournal, error) {
	journals, err := anyApp().Pending(ctx)
	if err != nil || len(ids) == 0 {
		return journals, err
	}
	for _, id := range ids {
		if !slices.ContainsFunc(journals, func(j guard.PendingJournal) bool { return j.ID == id }) {
			if i := slices.IndexFunc(journals, databaseIsUnread); i >= 0 && strings.HasPrefix(id, rows.IDPrefix) {
				return nil, exitError{exitUnrestored, errors.New(journals[i].Problem)}
			}
			return nil, fmt.Errorf("journal %q %w", id, errNotPending)
		}
	}
	return slices.DeleteFunc(journals, func(j guard.PendingJournal) bool { return !slices.Contains(ids, j.ID) }), nil
}

func databaseIsUnread(j guard.PendingJournal) bool {
	return j.Problem != "" && strings.HasPrefix(j.ID, rows.IDPrefix)
}

func journalRows(journals []guard.PendingJournal) (rows [][]string) {
	for _, j := range journals {
		state := fmt.Sprintf("%d to undo", len(j.Writes))
		if len(j.Leftovers) > 0 {
			state = "not restored: " + leftoverFields(j.Leftovers)
		}
		if j.Kept {
			state += ", kept for inspection"
		}
		started := j.Started.Local().Format(time.DateTime)
		rows = append(rows, []string{j.ID, j.Test, j.Account, j.App, started, cmp.Or(j.Problem, state)})
	}
	return rows
}

// leftoverFields names the first few values that are not back.
func leftoverFields(leftovers []sandbox.Leftover) string {
	const shown = 3
	var names []string
	for _, l := range leftovers[:min(len(leftovers), shown)] {
		names = append(names, cmp.Or(l.Field, l.Object))
	}
	if len(leftovers) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(leftovers)-shown))
	}
	return strings.Join(names, ", ")
}

func previewJournal(c *console.Console, j guard.PendingJournal) {
	c.Out.Markf(console.Bold, j.ID, "%s as %s on %s", j.Test, j.Account, j.App)
	if j.Problem != "" {
		c.Out.Tonef(console.Bad, "  %s", j.Problem)
	}
	for _, write := range slices.Backward(j.Writes) {
		c.Out.Linef("  %s %s", write.Verb, write.URL)
		for _, change := range write.Changes {
			c.Out.Linef("    %s: was %q, and the test sent %q", change.Field, change.Old, change.New)
		}
	}
	for _, l := range j.Leftovers {
		c.Out.Tonef(console.Bad, "  not restored: %s was %q, now %q: %s",
			cmp.Or(l.Field, l.Object), l.Old, l.Now, l.Reason)
	}
}

func discardJournals(ctx context.Context, c *console.Console, journals []guard.PendingJournal) error {
	for _, j := range journals {
		previewJournal(c, j) // the last chance to see the old values
		if err := anyApp().Discard(ctx, j.ID); err != nil {
			return err
		}
		c.Out.Markf(console.Warn, "Discarded", "%s; its data stays as it is", j.ID)
	}
	return nil
}

func recoverJournals(ctx context.Context, c *console.Console, journals []guard.PendingJournal, named bool) error {
	lender, err := loan.NewLender(loan.Config{})
	if err != nil {
		return exitError{exitUnrestored, err}
	}
	failed, others := 0, 0
	for _, j := range slices.Backward(journals) {
		if !named && j.App != "" && j.App != lender.Sandbox.Name {
			others++
			c.Out.Linef("Left the journal of %s: %v.", j.Test, otherApp(j))
			continue
		}
		done := c.Progress("Rolling back " + j.Test)
		restored, err := recoverJournal(ctx, c, lender, j)
		done()
		if err != nil {
			failed++
			c.Err.Markf(console.Bad, "Not restored:", "%s as %s (journal %s): %v", j.Test, j.Account, j.ID, err)
		} else if restored {
			c.Out.Markf(console.Good, "Restored", "the data of %s as %s, and read it back", j.Test, j.Account)
		} else {
			c.Out.Linef("%s as %s had nothing left to undo.", j.Test, j.Account)
		}
	}
	if failed > 0 {
		err := fmt.Errorf("%d of %d rollbacks did not restore their data", failed, len(journals)-others)
		return exitError{exitUnrestored, err}
	}
	return nil
}

func otherApp(j guard.PendingJournal) error {
	return fmt.Errorf("it is for %s; run this where that application's policy is", j.App)
}

func recoverJournal(
	ctx context.Context, c *console.Console, lender *loan.Lender, j guard.PendingJournal,
) (restored bool, err error) {
	if j.Problem != "" {
		return false, errors.New(j.Problem)
	}
	if j.App != lender.Sandbox.Name {
		return false, otherApp(j)
	}
	if strings.HasPrefix(j.ID, rows.IDPrefix) {
		return recoverRows(ctx, c, lender, j)
	}
	lender.Sandbox = lender.Sandbox.Recovering(j.ID)
	browser, _, err := lender.Browser(ctx, j.Account)
	if err != nil {
		return false, err
	}
	evidence, err := lender.Sandbox.Recover(ctx, j.ID, lender.Reach(browser))
	if evidence == nil {
		if _, stillErr := pending(ctx, []string{j.ID}); errors.Is(stillErr, errNotPending) {
			return false, nil // another process has taken it, and reports on it
		}
	}
	if err == nil && report.Unrestored(evidence) {
		err = fmt.Errorf("its data is %s; see `loaner report`", evidence.Recovery.State)
	}
	return err == nil && evidence.Recovery.State == sandbox.RecoveryRestored, err
}
