package cli

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
)

func reportCommand(c *console.Console) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "report [RUN]",
		Short: "Write one HTML page about a run",
		Long: `Report writes a self-contained page about the newest run, or the one named: each test's account,
level, writes, refusals, approvals, recovery and screenshot. Data that is not restored comes first.
One "go test" command is one run; set LOANER_RUN to give several commands the same name.`,
		Example: `  loaner report
  loaner report nightly-42 -o artifacts/loaner.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			evidence, err := readRun(strings.Join(args, ""))
			if err != nil {
				return err
			}
			var page bytes.Buffer
			if err := report.Write(&page, evidence); err != nil {
				return err
			}
			if output == "-" {
				_, err := page.WriteTo(os.Stdout)
				return err
			}
			if err := os.WriteFile(output, page.Bytes(), 0o600); err != nil {
				return fmt.Errorf("%w; choose another file with -o", err)
			}
			c.Out.Markf(console.Good, "Wrote", "%s for run %s", output, evidence[0].Run)
			for _, e := range evidence {
				if report.Unrestored(e) {
					c.Out.Tonef(console.Bad, "%s left data that was not restored.", e.Test)
				}
			}
			return nil
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "loaner-report.html", "the `file` to write, or - for standard output")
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
