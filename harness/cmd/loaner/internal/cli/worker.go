package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/worker"
)

func workerCommand(c *console.Console) *cobra.Command {
	var epilogue bool
	var runner int
	command := &cobra.Command{
		Use:    "worker",
		Short:  "Lend browsers to one worker of Playwright Test; the package loaner-playwright runs this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if epilogue {
				return worker.Epilogue(command.Context(), os.Stdout)
			}
			if runner != 0 {
				return worker.UndoAfter(command.Context(), runner)
			}
			if c.Interactive() {
				return usageError("this command is for the package loaner-playwright; run `npx playwright test`")
			}
			return worker.Serve(command.Context(), os.Stdin, os.Stdout)
		},
	}
	command.Flags().BoolVar(&epilogue, "epilogue", false, "print what the run has left")
	command.Flags().IntVar(&runner, "undo-after", 0, "undo a setup project's data once this process has ended")
	return command
}
