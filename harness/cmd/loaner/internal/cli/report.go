package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

func reportCommand(c *console.Console) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Write one HTML page about a run",
		Long: `Report writes a self-contained page about the newest run, or the one named: each test's account,
level, writes, refusals, approvals, recovery and screenshot. Data that is not restored comes first,
with every pending journal: a test that was killed leaves nothing else.
One "go test" command is one run; set LOANER_RUN to give several commands the same name.`,
		Example: `  loaner report
  loaner report nightly-42 -o artifacts/loaner.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			evidence, err := readRun(strings.Join(args, ""))
			journals, pendingErr := pending(command.Context(), nil)
			if err != nil && (!errors.Is(err, fs.ErrNotExist) || len(journals) == 0) {
				return err
			}
			if pendingErr != nil {
				unread := guard.PendingJournal{Test: "a killed test, if any", Problem: pendingErr.Error()}
				journals = append(journals, unread)
			}
			var page bytes.Buffer
			if err := report.Write(&page, evidence, journals...); err != nil {
				return err
			}
			if output == "-" {
				_, err := page.WriteTo(os.Stdout)
				return err
			}
			if err := os.WriteFile(output, page.Bytes(), 0o600); err != nil {
				return fmt.Errorf("%w; choose another file with -o", err)
			}
			if len(evidence) > 0 {
				output += " for run " + evidence[0].Run
			}
			c.Out.Markf(console.Good, "Wrote", "%s", output)
			for _, e := range evidence {
				if report.Unrestored(e) {
					c.Out.Tonef(console.Bad, "%s left data that was not restored.", e.Test)
				}
			}
			if len(journals) > 0 {
				c.Out.Tonef(console.Bad,
					"These journals are pending, so their data is not restored; run `loaner recover`.")
				c.Out.Table(journalRows(journals))
			}
			return nil
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "loaner-report.html",
		"the `file` to write, or - for standard output")
	return command
}

// readRun returns the evidence of a run, or with "" of the newest.
func readRun(run string) ([]*sandbox.Evidence, error) {
	home, err := sandbox.Home()
	if err != nil {
		return nil, err
	}
	return sandbox.ReadEvidence(home, run)
}
