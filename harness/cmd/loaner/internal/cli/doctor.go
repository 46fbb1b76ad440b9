package cli

import (
	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/doctor"
)

func doctorCommand(c *console.Console) *cobra.Command {
	var (
		asJSON  bool
		account string
	)
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check each link from the policy to the logged-in application",
		Long: `Doctor checks the policy, Node, Playwright's driver, the browser, the extension, the bridge,
the application, the login, the identity and the journals, in that order, and prints the fix
for the first that fails. It changes no data.`,
		Example: `  loaner doctor
  LOANER_PROVIDER=managed loaner doctor --json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			result := struct {
				OK     bool           `json:"ok"`
				Checks []doctor.Check `json:"checks"`
			}{OK: true}
			for check := range doctor.Run(command.Context(), account, c.Progress) {
				result.Checks, result.OK = append(result.Checks, check), result.OK && check.Status == doctor.OK
				if !asJSON {
					printCheck(c, check)
				}
			}
			if asJSON {
				if err := c.Out.JSON(result); err != nil {
					return err
				}
			}
			if !result.OK {
				return exitError{code: exitFailure}
			}
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	accountFlag(command, &account)
	return command
}

func printCheck(c *console.Console, check doctor.Check) {
	switch check.Status {
	case doctor.OK:
		c.Out.Markf(console.Good, "ok  ", "%-10s %s", check.Name, check.Detail)
	case doctor.Failed:
		c.Out.Markf(console.Bad, "FAIL", "%-10s %s", check.Name, check.Detail)
		c.Out.Markf(console.Bold, "\nFix:", "%s", check.Fix)
	}
}
