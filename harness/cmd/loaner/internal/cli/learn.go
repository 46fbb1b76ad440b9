package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/policyfile"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// learning is one run of learn.
type learning struct {
	*console.Console
	config                 loan.Config
	path                   string // of the policy
	last, write, all, wide bool
}

func learnCommand(c *console.Console) *cobra.Command {
	l := &learning{Console: c}
	command := &cobra.Command{
		Use:   "learn [PAGE | --last | -- COMMAND [ARG...]]",
		Short: "Work out the policy lines that an edit needs",
		Long: `Learn watches an edit with every write kept as a draft, so nothing reaches the application.
It prints the lines of policy that the edit needs, and whether each write could be undone.
The edit is yours, in a tab that it opens; or a command's; or that of the last run's refused tests.
It changes loaner.yaml only when you say so, and keeps its comments.`,
		Example: `  loaner learn /settings/profile
  loaner learn --write -- go test -run TestRename ./e2e
  loaner learn --last`,
		RunE: func(command *cobra.Command, args []string) error {
			dash := command.ArgsLenAtDash()
			if dash > 0 || dash == 0 && len(args) == 0 || dash < 0 && len(args) > 1 || l.last && len(args) > 0 {
				return usageError("give one page, or --last, or a command after --")
			}
			if l.all && !l.write {
				return usageError("--all goes with --write")
			}
			return l.run(command.Context(), args, dash == 0)
		},
	}
	command.Flags().BoolVar(&l.last, "last", false, "learn from the tests that were refused in the last run")
	command.Flags().BoolVar(&l.write, "write", false, "add the lines to the policy, except pass and origins")
	command.Flags().BoolVar(&l.all, "all", false,
		"with --write, also add pass and origins, which let requests through with no undo")
	command.Flags().BoolVar(&l.wide, "wide", false, "let new records take any object, and any readable field")
	accountFlag(command, &l.config.Account)
	return command
}

func (l *learning) run(ctx context.Context, args []string, isCommand bool) (err error) {
	if l.config.Policy, l.path, err = nearestPolicy(); err != nil {
		return err
	}
	lender, err := loan.NewLender(l.config)
	if err != nil {
		return err
	}
	run := newRun("learn")
	l.config.Scope = guard.Scope{Test: "loaner learn", Run: run, Level: guard.Draft, Learn: true}
	l.config.AllowDownload, l.config.Permissions = func() bool { return true }, []string{"*"}

	var commandErr error
	switch {
	case l.last:
		run = ""
	case isCommand:
		commandErr = l.watchCommand(ctx, args)
	default:
		if err := l.watchPerson(ctx, lender, strings.Join(args, "")); err != nil {
			return err
		}
	}
	evidence, err := readRun(run)
	if errors.Is(err, fs.ErrNotExist) && commandErr != nil {
		return commandErr
	} else if err != nil {
		return err
	}
	var suggestions []sandbox.Suggestion
	for _, e := range evidence {
		if e.App == lender.Sandbox.Name {
			suggestions = append(suggestions, policyfile.NamedAsAsked(e, l.config.Policy)...)
		}
	}
	if suggestions = policyfile.Combine(suggestions); len(suggestions) == 0 {
		l.Err.Linef("Nothing to add: no request was seen that %s lacks a line for.", filepath.Base(l.path))
		return commandErr
	}
	if l.wide {
		suggestions = policyfile.Combine(policyfile.Unlimited(suggestions))
	}
	if commandErr != nil {
		l.Err.Tonef(console.Muted,
			"The command failed, as one may whose writes are only drafts. This is what it tried until then.")
	}
	return l.offer(ctx, policyfile.Fold(suggestions, l.config.Policy))
}

// watchCommand runs a command whose tests, and whose use of LOANER_CDP_URL, all leave their evidence in this run.
func (l *learning) watchCommand(ctx context.Context, args []string) error {
	env := []string{"LOANER_LEARN=1", "LOANER_RUN=" + l.config.Scope.Run}
	return runWithBrowser(ctx, l.Console, l.config, args, env)
}

func (l *learning) watchPerson(ctx context.Context, lender *loan.Lender, page string) error {
	tab, err := openTab(ctx, l.Console, lender, l.config, page)
	if err != nil {
		return err
	}
	l.Err.Linef("Make the edit, as %s, in the tab that has opened. "+
		"Nothing is sent, so the page will not show it as saved.", tab.Account)
	tab.await(ctx, "Then close the tab, or press Enter here.")

	done := l.Progress("Checking what can be undone")
	evidence, err := tab.End(false, false)
	done()
	if evidence == nil || len(evidence.Suggestions) == 0 {
		return err
	}
	tell(l.Console, evidence, err)
	return nil
}

// offer prints the suggestions, and adds those that the flags or the person agree to.
func (l *learning) offer(ctx context.Context, suggestions []sandbox.Suggestion) error {
	var accepted []sandbox.Suggestion
	left := 0
	for _, s := range suggestions {
		tone := console.Warn
		if s.Undoable {
			tone = console.Good
		}
		l.Out.Tonef(tone, "\n# %s", strings.ReplaceAll(s.Name+": "+s.Why, "\n", "\n# "))
		if s.Key == "records" && !s.Undoable {
			l.Out.Linef("# %s\n# To write its rule, run `loaner teach %s`, or `loaner teach %s --yes -- COMMAND`.",
				policyfile.MatchOf(s), s.Name, s.Name)
			continue
		}
		l.Out.Linef("%s", strings.TrimSpace(s.YAML))
		unguarded := s.Key == "pass" || s.Key == "origins"
		if l.write && (l.all || !unguarded) || l.Confirm(ctx, fmt.Sprintf("Add this to %s?", filepath.Base(l.path))) {
			accepted = append(accepted, s)
		} else {
			left++
		}
	}
	changed, err := policyfile.Add(l.path, accepted)
	if err != nil {
		return err
	}
	l.Err.Linef("")
	if changed {
		l.Err.Markf(console.Good, "Updated", "%s", l.path)
	} else {
		l.Err.Linef("%s is unchanged.", l.path)
	}
	if left > 0 && l.write {
		l.Err.Linef("%d left out: pass and origins let requests through with no undo. "+
			"If they are right, run `loaner learn --last --write --all`.", left)
	} else if left > 0 && !l.Interactive() {
		l.Err.Linef("To add these lines, run `loaner learn --last --write`.")
	}
	return nil
}
