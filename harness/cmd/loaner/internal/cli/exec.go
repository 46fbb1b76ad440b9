package cli

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/gate"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/sandbox/remedy"
)

func execCommand(c *console.Console) *cobra.Command {
	var (
		config                 loan.Config
		draft, downloads, goOn bool
	)
	scope := &config.Scope
	command := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Lend the guarded browser to any DevTools client",
		Long: `Exec runs a command with LOANER_CDP_URL set to a browser that is logged in and guarded,
and rolls back when the command ends. It is read-only unless --writes names records.
The command also gets LOANER_BASE_URL and LOANER_ACCOUNT. Standard output is the command's alone.`,
		Example: `  loaner exec -- node smoke.js
  loaner exec --writes profile,customer -- node edit.js
  loaner exec --continue --writes profile -- npx @playwright/mcp`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError("name the command to run, after --")
			}
			if scope.Objects < 0 || scope.Writes < 0 || scope.Wait < 0 {
				return usageError("--max-objects, --max-writes and --wait cannot be negative")
			}
			for i, name := range scope.Records {
				scope.Records[i], scope.Level = strings.TrimSpace(name), guard.ControlledWrite
			}
			if scope.Learn = os.Getenv("LOANER_LEARN") == "1"; draft || scope.Learn {
				scope.Level = guard.Draft
			}
			config.AllowDownload = func() bool { return downloads }
			if goOn {
				config.Scope.OnRefusal = printEachOnce(c)
			}
			return lendTo(command.Context(), c, config, args, nil)
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringSliceVar(&scope.Records, "writes", nil, "the policy's `records` that the command may change")
	flags.BoolVar(&draft, "draft", false, "keep every write as a draft, and send none")
	flags.BoolVar(&goOn, "continue", false, "let a refused request fail alone, with its reason, and go on")
	accountFlag(command, &config.Account)
	flags.StringVar(&config.Role, "role", "", "run as an account with this role")
	flags.IntVar(&scope.Objects, "max-objects", 10, "how many objects the command may change")
	flags.IntVar(&scope.Writes, "max-writes", 25, "how many writes the command may send")
	flags.BoolVar(&downloads, "allow-downloads", false, "let pages start downloads")
	flags.StringSliceVar(&config.Permissions, "allow-permissions", nil,
		"`permissions` that pages may ask for, and be denied, without a stop")
	flags.BoolVar(&scope.KeepOnFailure, "keep", os.Getenv("LOANER_KEEP") == "1",
		"leave a failed command's data in place until it is recovered")
	flags.BoolVar(&config.Handover, "handover", os.Getenv("LOANER_HANDOVER") == "1",
		"ask the person to deal with an expired login or a captcha")
	flags.DurationVar(&scope.Wait, "wait", 0, "how long to wait for an account or an object (default 2m)")
	completeFromPolicy(command, "writes", func(policy *sandbox.Policy) []string {
		return slices.Sorted(maps.Keys(policy.Records))
	})
	return command
}

// printEachOnce returns a function that prints refusals as they happen. A page may repeat one without end.
func printEachOnce(c *console.Console) func(message string) {
	var printed sync.Map
	return func(message string) {
		if _, again := printed.LoadOrStore(message, true); !again {
			c.Err.Markf(console.Warn, "loaner:", "%s", message)
		}
	}
}

func borrow(ctx context.Context, c *console.Console, config loan.Config) (*loan.Loan, error) {
	defer c.Progress("Waiting for a logged-in browser")()
	config.Scope.Dialect = remedy.Flags
	return loan.Start(ctx, config)
}

// lendTo runs a command with a loan. The error says the worst that happened: to the data, in the sandbox, to the
// command.
func lendTo(ctx context.Context, c *console.Console, config loan.Config, args, env []string) error {
	if err := checkRunnable(args[0]); err != nil {
		return err
	}
	config.Scope.Test = "exec " + filepath.Base(args[0]) // arguments may hold secrets
	config.FirstTab = true
	l, err := borrow(ctx, c, config)
	if err != nil {
		return err
	}
	// Playwright's MCP server reads this, which keeps the secret address off its command line.
	env = append(env, "PLAYWRIGHT_MCP_CDP_ENDPOINT="+l.URL())
	var childErr error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		childErr = runChild(ctx, c, args, append(l.Env(), env...))
	}()

	// A command may outlive its use of the browser, and the rollback does not wait for it.
	failed := true
	select {
	case <-exited:
		failed = childErr != nil
	case <-l.Cut():
	case <-ctx.Done():
		l.Guard.Stop(gate.StopInterrupt, context.Cause(ctx).Error())
	}
	done := c.Progress("Rolling back")
	evidence, err := l.End(failed, false)
	_ = tidyDatabase(context.WithoutCancel(ctx), l.Sandbox) // otherwise the helper process does it
	done()
	tell(c, evidence, err)
	<-exited

	switch _, interrupted := signalOf(ctx); {
	case evidence == nil || report.Unrestored(evidence):
		return exitError{code: exitUnrestored}
	case err != nil && !interrupted:
		return exitError{code: exitRefused}
	default:
		return childErr
	}
}

// tell says how a loan ended.
func tell(c *console.Console, evidence *sandbox.Evidence, err error) {
	if err != nil {
		c.Err.Markf(console.Bad, "loaner:", "%v", err)
	}
	if evidence == nil {
		return
	}
	for _, write := range evidence.Writes {
		if !write.Sent {
			c.Err.Markf(console.Muted, "loaner:", "draft, not sent: %s %s", write.Verb, write.URL)
		}
	}
	for _, line := range report.Summary(evidence, "the writes") {
		c.Err.Markf(console.Muted, "loaner:", "%s", line)
	}
	if err != nil && evidence.Path != "" {
		c.Err.Markf(console.Muted, "loaner:", "evidence: %s", evidence.Path)
	}
}
