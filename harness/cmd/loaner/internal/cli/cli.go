// Package cli holds the commands of loaner, one to a file.
package cli

import (
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/sandbox"
)

const rootHelp = `Loaner lends an end-to-end test a browser that is already logged in, and gives
everything back as it was found.

Environment:
  LOANER_CONFIG    the policy file (default: the nearest loaner.yaml)
  LOANER_PROVIDER  bridge, managed or remote (default: bridge once paired, unless CI is set)
  LOANER_HOME      where pairings, journals, locks and evidence are kept
  LOANER_STORE     a postgres:// URL, for leases and journals that machines share
  NO_COLOR         no colour

Exit codes:
  0  success               3  the sandbox refused a request or stopped the run
  1  failure               4  data is not restored
  2  wrong usage           128+N  ended by signal N
  exec and learn otherwise pass on the code of their command.`

// Run runs a command line and returns its exit code.
func Run(args []string) int {
	c := console.New(os.Stdin, os.Stdout, os.Stderr)
	root := &cobra.Command{
		Use: "loaner", Long: rootHelp, Version: version(), SilenceUsage: true, SilenceErrors: true,
		Example: `  loaner demo
  loaner pair https://staging.example.com
  loaner init https://staging.example.com --account qa-alice
  loaner learn /settings/profile`,
	}
	cobra.EnableCommandSorting = false
	started := false // any error before that is cobra's, about the command line
	for _, command := range []*cobra.Command{
		demoCommand(c), pairCommand(c), initCommand(c), learnCommand(c), teachCommand(c), probeCommand(c),
		execCommand(c), reportCommand(c), recoverCommand(c), redoCommand(c), statusCommand(c), doctorCommand(c),
		workerCommand(c),
	} {
		run := command.RunE
		command.RunE = func(command *cobra.Command, args []string) error {
			started = true
			return run(command, args)
		}
		root.AddCommand(command)
	}
	root.SetArgs(args)

	ctx := untilSignal(c)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	failure, coded := errors.AsType[exitError](err)
	switch signal, interrupted := signalOf(ctx); {
	case coded:
	case !started:
		failure = exitError{exitUsage, err}
	case interrupted:
		failure = exitError{signal.exitCode(), signal}
	default:
		failure = exitError{exitFailure, err}
	}
	if failure.cause != nil {
		c.Err.Markf(console.Bad, "loaner:", "%v", failure.cause)
	}
	if failure.code == exitUsage && failure.cause != nil {
		c.Err.Linef("Run `%s --help` for examples.", command.CommandPath())
	}
	return failure.code
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

// nearestPolicy loads the policy that a test in the current folder would get.
func nearestPolicy() (policy *sandbox.Policy, path string, err error) {
	if path, err = sandbox.FindPolicy("."); err != nil {
		return nil, "", err
	}
	policy, err = sandbox.LoadPolicy(path)
	return policy, path, err
}

// completeFromPolicy completes a flag with names from the nearest policy.
func completeFromPolicy(command *cobra.Command, flag string, names func(*sandbox.Policy) []string) {
	complete := func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		policy, _, err := nearestPolicy()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(policy), cobra.ShellCompDirectiveNoFileComp
	}
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

// accountFlag adds --account.
func accountFlag(command *cobra.Command, account *string) {
	command.Flags().StringVar(account, "account", "", "run as this account (default: the first that is free)")
	completeFromPolicy(command, "account", func(policy *sandbox.Policy) (names []string) {
		for _, account := range policy.Accounts {
			names = append(names, account.Name)
		}
		return names
	})
}
