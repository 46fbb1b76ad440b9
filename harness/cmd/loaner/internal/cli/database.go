package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/scaffold"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/rows"
)

// databaseFlags adds init's flags. The function returns the database that they name, or nil.
func databaseFlags(c *console.Console, command *cobra.Command) func() (*scaffold.Database, error) {
	d, flags := new(scaffold.Database), command.Flags()
	flags.StringVar(&d.Given, "database", "", "the `URL` of the application's database, or '${NAME}' for a variable's")
	flags.BoolVar(&d.Private, "private", false, "nobody else writes to that database (default: ask)")
	return func() (*scaffold.Database, error) {
		unset := d.Expand()
		switch {
		case !flags.Changed("database") && !flags.Changed("private"):
			return nil, nil
		case unset != "":
			return nil, usageError("--database names the variable %s, which is not set", unset)
		case d.URL == "":
			return nil, usageError("give the database's URL with --database")
		case flags.Changed("private"):
			return d, nil
		case !c.Interactive():
			return nil, usageError(
				"say whether the database is private with --private, or --private=false if others write to it")
		}
		for {
			answer, err := c.Ask(command.Context(),
				"Is the database private, so that all that changes during a test may be undone? [y/n]")
			answer = strings.ToLower(strings.TrimSpace(answer))
			d.Private = answer == "y" || answer == "yes"
			if err != nil || d.Private || answer == "n" || answer == "no" {
				return d, err
			}
		}
	}
}

// databaseAdvice returns the rows that init prints about a database.
func databaseAdvice(d *scaffold.Database) (advice [][]string) {
	if d == nil {
		return nil
	}
	for _, table := range slices.Sorted(maps.Keys(d.Keep)) {
		advice = append(advice, []string{"keep", table + ": " + d.Keep[table]})
	}
	if len(d.Keep) > 0 {
		advice = append(advice, []string{"", "what a test writes to a kept table stays; take out any that tests edit"})
	}
	for _, table := range slices.Sorted(maps.Keys(d.Jobs)) {
		advice = append(advice, []string{"jobs", table + ": an undo waits for the jobs that its test has queued here"})
	}
	if len(d.Changed) > 0 {
		changed := strings.Join(d.Changed, ", ") + ": changed while init looked, but may hold test data"
		advice = append(advice, []string{"not kept", changed})
	}
	if d.Problem != nil {
		advice = append(advice, []string{"to do", d.Problem.Error()})
	}
	if name := scaffold.DatabaseVariable; d.HasPassword() && os.Getenv(name) != d.URL {
		todo := "export " + name + " with the database's URL, whose password stays out of the policy"
		advice = append(advice, []string{"to do", todo})
	}
	if !d.Private {
		todo := "fill in owned in the policy's database lines, and take their # away"
		advice = append(advice, []string{"to do", todo})
	}
	return advice
}

// printDatabase shows what Loaner has installed in the policy's database, if there is one.
func printDatabase(ctx context.Context, c *console.Console) {
	box, err := nearestApp()
	if err != nil {
		c.Out.Tonef(console.Bad, "%v", err)
	}
	database := box.Database
	if database == nil {
		return
	}
	c.Out.Tonef(console.Bold, "Database")
	status, err := database.Status(ctx)
	if err != nil {
		c.Out.Tonef(console.Bad, "  %v", err)
		return
	}
	table := [][]string{{status.Name, status.Summary()}}
	for _, r := range status.Tests {
		if r.State == rows.Running {
			table = append(table, []string{r.Test.Name, fmt.Sprintf("running as %s on %s", r.Test.Account, r.Host)})
		}
	}
	c.Out.Table(table)
}

// tidyDatabase removes the triggers that the last test has left for the next.
func tidyDatabase(ctx context.Context, box *guard.Sandbox) error {
	if box.Database == nil {
		return nil
	}
	return box.Database.Tidy(ctx)
}

// recoveryBrowser borrows a browser at its first request. The rows of a database come back without one.
type recoveryBrowser struct {
	lender  *loan.Lender
	journal guard.PendingJournal
}

func (b recoveryBrowser) RoundTrip(r *http.Request) (*http.Response, error) {
	browser, _, err := b.lender.Browser(r.Context(), b.journal.Account)
	if err != nil {
		return nil, err
	}
	return browser.Transport(b.lender.App).RoundTrip(r)
}

func recoverRows(
	ctx context.Context, c *console.Console, lender *loan.Lender, j guard.PendingJournal,
) (restored bool, err error) {
	evidence, err := lender.Sandbox.Recover(ctx, j.ID, recoveryBrowser{lender, j})
	if evidence != nil {
		for _, notice := range evidence.Notices {
			c.Out.Linef("%s: %s", j.Test, notice)
		}
	}
	return err == nil && evidence.Recovery.State == sandbox.RecoveryRestored, err
}
