package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/scaffold"
)

func initCommand(c *console.Console) *cobra.Command {
	var project scaffold.Project
	var database func() (*scaffold.Database, error)
	command := &cobra.Command{
		Use:   "init URL",
		Short: "Write a loaner.yaml and a first test for your application",
		Long: `Init opens the application read-only in your paired browser, finds its login page and where it
shows the account's name, and writes loaner.yaml and loaner_test.go in the current folder.
In a Playwright Test project, it writes a first spec in place of the Go test.
URL is a page that needs the login, and shows who is logged in. With no paired browser, it logs
a managed one in with the password in QA_PASSWORD.
Where it cannot get in, it writes the policy with the gaps marked.
Repair its login, and init fills in the rest when it runs again.`,
		Example: `  loaner init https://staging.example.com --account qa-alice
  loaner init http://localhost:8000 --account qa-alice --database file:db.sqlite3
  loaner init http://localhost:3000 --account qa@example.com --origin http://localhost:8080`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			start, err := parseAppURL(args[0])
			if err != nil {
				return err
			}
			if project.Database, err = database(); err != nil {
				return err
			}
			return initProject(command.Context(), c, project, start)
		},
	}
	command.Flags().StringVar(&project.Account, "account", "", "the test account's `name`, as the application shows it")
	command.Flags().StringVar(&project.LoginName, "login", "", "the `name` that logs it in, if that is another")
	command.Flags().StringSliceVar(&project.Origins, "origin", nil,
		"another `origin` of the application, such as its API")
	command.Flags().StringSliceVar(&project.Assets, "asset", nil,
		"an `origin` that its pages load scripts or styles from")
	database = databaseFlags(c, command)
	return command
}

func initProject(ctx context.Context, c *console.Console, project scaffold.Project, start *url.URL) (err error) {
	if err := scaffold.CheckFree("."); err != nil {
		return err
	}
	if project.Account == "" && c.Interactive() {
		if project.Account, err = c.Ask(ctx, "The test account's name, as the application shows it:"); err != nil {
			return err
		}
	}
	if project.Account = strings.TrimSpace(project.Account); project.Account == "" {
		return usageError("name the test account with --account")
	}
	done := c.Progress("Looking at " + scaffold.Origin(start))
	if explore := func() error { return project.Explore(ctx, start) }; project.Database == nil {
		err = explore()
	} else {
		err = project.Database.Examine(ctx, explore)
	}
	done()
	if err != nil {
		return err
	}
	project.FindFolders(start, ".")
	if err := project.Write("."); err != nil {
		return err
	}

	c.Out.Markf(console.Good, "Wrote", "%s and %s", scaffold.PolicyFile, scaffold.FirstTest("."))
	if gap := project.Gap; gap != nil {
		if errors.Is(gap, scaffold.ErrNoBrowser) || errors.Is(gap, scaffold.ErrNoLoginPage) {
			sites := strings.Join(append([]string{scaffold.Origin(start)}, project.Origins...), " ")
			advice := "Run `loaner pair " + sites + "` first"
			if errors.Is(gap, scaffold.ErrNoLoginPage) {
				advice = "Behind single sign-on, run `loaner pair " + sites + "` first"
			}
			gap = fmt.Errorf("%w\n%s", gap, advice)
		}
		return fmt.Errorf("%w\n%s has gaps, marked TODO. Fill them in, or run init again", gap, scaffold.PolicyFile)
	}
	probe := project.Identity
	identity := fmt.Sprintf("%s%s on %s reads %q", probe.CSS, probe.JSON, probe.From, project.Account)
	rows := [][]string{{"identity", identity}}
	if project.Login.Page != "" {
		rows = append(rows, []string{"login page", project.Login.Page})
	}
	for _, folder := range project.Files {
		rows = append(rows, []string{"files", folder + " is put back after each writing test"})
	}
	if d := project.Database; len(project.Files) == 0 && d != nil && d.Private && len(d.FileNames) > 0 {
		rows = append(rows, []string{"to do", "rows name files, whose folder was not found; list it under files if it is here"})
	}
	for _, pattern := range project.Pass {
		rows = append(rows, []string{"pass", pattern + " is sent with no undo; make sure that it only reads"})
	}
	for _, pattern := range project.Drop {
		rows = append(rows, []string{"drop", pattern})
	}
	for _, origin := range project.Elsewhere {
		rows = append(rows, []string{"blocked", origin})
	}
	for _, pattern := range project.Undecided {
		rows = append(rows, []string{"to decide", pattern + " fails the test until it is under pass or drop"})
	}
	c.Out.Table(append(rows, databaseAdvice(project.Database)...))
	c.Out.Linef("\nCheck that the probe shows who is logged in, and is not just a mention of that account. Then:\n")
	for _, command := range scaffold.NextSteps(".") {
		c.Out.Linef("  %s", command)
	}
	c.Out.Linef("  loaner learn    # before a test that edits")
	if os.Getenv("LOANER_CONFIG") != "" {
		c.Err.Tonef(console.Warn, "LOANER_CONFIG is set, so tests will not use the new policy until you unset it.")
	}
	return nil
}
