package cli

import (
	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/demo"
)

func demoCommand(c *console.Console) *cobra.Command {
	var headed bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Edit and delete on a built-in site, and watch both roll back",
		Long: `Demo starts a small application and a browser of its own, edits a profile through the whole
guarded path, deletes a customer with its contacts, and shows what the database holds before,
during and after. It uses none of your browsers, policies or journals.`,
		Example: `  loaner demo
  loaner demo --headed`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return demo.Run(command.Context(), c, headed) },
	}
	command.Flags().BoolVar(&headed, "headed", false, "show the browser, and go slowly")
	return command
}
