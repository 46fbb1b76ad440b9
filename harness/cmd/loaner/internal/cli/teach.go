package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/policyfile"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/harness/internal/report"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// teaching is one run of teach.
type teaching struct {
	*console.Console
	config   loan.Config
	lender   *loan.Lender
	path     string // of the policy
	record   string
	page     string
	command  []string
	yes, all bool
}

func teachCommand(c *console.Console) *cobra.Command {
	t := &teaching{Console: c}
	command := &cobra.Command{
		Use:   "teach NAME [PAGE | --yes -- COMMAND [ARG...]]",
		Short: "Write the rule for an edit, from how you put it back",
		Long: `Teach writes a record for an edit that learn cannot undo: a create, an upload, an action.
Its writes are real. You make the edit and put it back by hand, and Loaner derives a rule from the two.
You make the edit once more, Loaner undoes it, and the rule is saved only if that worked.

A command runs twice. With LOANER_TEACH=undo it must make the edit and then put it back.
Without that variable it must make the edit only.`,
		Example: `  loaner teach new-tag /admin/shop/tag/add/
  loaner teach new-tag --yes -- go test -run TestCreateTag`,
		RunE: func(command *cobra.Command, args []string) error {
			if dash := command.ArgsLenAtDash(); dash >= 0 {
				if args, t.command = args[:dash], args[dash:]; len(t.command) == 0 {
					return usageError("name the command to run, after --")
				}
			}
			if len(args) == 0 || len(args) > 2 || strings.TrimSpace(args[0]) == "" || strings.HasPrefix(args[0], "/") {
				return usageError("name the record, and then give a page or a command after --")
			}
			t.record, t.page = args[0], strings.Join(args[1:], "")
			return t.run(command.Context())
		},
	}
	command.Flags().BoolVar(&t.yes, "yes", false, "send real writes without asking first")
	command.Flags().BoolVar(&t.all, "all", false, "also add the pass lines that the edit needs, which have no undo")
	accountFlag(command, &t.config.Account)
	return command
}

func (t *teaching) run(ctx context.Context) (err error) {
	if t.config.Policy, t.path, err = nearestPolicy(); err != nil {
		return err
	}
	if _, taken := t.config.Policy.Records[t.record]; taken {
		return usageError("%s has a record %q already; remove it, or choose another name", t.path, t.record)
	}
	if t.lender, err = loan.NewLender(t.config); err != nil {
		return err
	}
	if err := t.askFirst(ctx); err != nil {
		return err
	}
	lines, err := t.demonstrate(ctx)
	if err != nil {
		return err
	}
	for _, s := range lines {
		t.Out.Tonef(console.Muted, "\n# %s: %s", s.Name, s.Why)
		t.Out.Linef("%s", strings.TrimSpace(s.YAML))
	}
	if err := t.prove(ctx, lines); err != nil {
		return err
	}
	return t.save(ctx, lines)
}

func (t *teaching) askFirst(ctx context.Context) error {
	t.Err.Tonef(console.Warn, "These writes are real: they reach %s, and Loaner does not undo the first edit. You do.",
		t.lender.Sandbox.Name)
	if t.yes {
		return nil
	}
	answer, _ := t.Ask(ctx, "Go on? [y/N]") // no input is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return usageError("nothing was sent; answer yes, or give --yes")
	}
	return nil
}

// round has the person or the command act under a config, and returns the evidence of the loans that wrote.
func (t *teaching) round(
	ctx context.Context, config loan.Config, env []string, prompts ...string,
) ([]*sandbox.Evidence, error) {
	run := newRun("teach")
	config.Scope = guard.Scope{
		Test: "loaner teach", Run: run, Level: guard.ControlledWrite, Records: []string{t.record},
		Teach: config.Scope.Teach,
	}
	var failure error
	if t.command != nil {
		failure = runWithBrowser(ctx, t.Console, config, t.command, append(env, "LOANER_RUN="+run))
	} else {
		tab, err := openTab(ctx, t.Console, t.lender, config, t.page)
		if err != nil {
			return nil, err
		}
		for _, prompt := range prompts {
			if !tab.await(ctx, prompt) {
				break
			}
		}
		var evidence *sandbox.Evidence
		evidence, failure = tab.End(false, false)
		if tell(t.Console, evidence, failure); failure != nil {
			failure = exitError{code: exitRefused}
		}
	}
	all, _ := readRun(run) // a command that borrowed no browser has left none
	return slices.DeleteFunc(all, func(e *sandbox.Evidence) bool {
		return !slices.Contains(e.Records, t.record) || len(e.Writes) == 0
	}), failure
}

// demonstrate returns the record that the edit and its undo show, and then the other lines that they need.
func (t *teaching) demonstrate(ctx context.Context) ([]sandbox.Suggestion, error) {
	config := t.config
	config.Scope.Teach = t.record
	all, failure := t.round(ctx, config, []string{"LOANER_TEACH=undo", loan.TeachVariable + "=" + t.record},
		"Make the edit in the tab that has opened, then press Enter here.",
		"Now put it back by hand, in the same tab, then press Enter.")
	leftOver := false
	for _, e := range all {
		for _, note := range e.Notes {
			if strings.HasPrefix(note, guard.LeftOver) {
				leftOver = true
				t.Err.Tonef(console.Warn, "%s", note)
			}
		}
	}
	switch {
	case len(all) == 0 && failure != nil:
		return nil, failure
	case len(all) == 0:
		return nil, fmt.Errorf("no write was seen to learn from; a test must ask for the record %q", t.record)
	case len(all) > 1:
		failure = fmt.Errorf("%d tests wrote; run just one", len(all))
	case len(all[0].Suggestions) == 0 || !all[0].Suggestions[0].Undoable:
		failure = errors.New("no rule could be derived")
		if lines := all[0].Suggestions; len(lines) > 0 {
			failure = fmt.Errorf("%w: %s", failure, lines[0].Why)
		}
	case failure == nil:
		return all[0].Suggestions, nil
	default:
		failure = errors.New("the edit or its undo failed, so no rule was derived")
	}
	sent := 0
	for _, e := range all {
		for _, w := range e.Writes {
			sent++
			t.Err.Tonef(console.Warn, "sent, and not undone by Loaner: %s %s", w.Verb, w.URL)
		}
	}
	if leftOver || sent == 1 {
		return nil, exitError{exitUnrestored, failure}
	}
	return nil, failure
}

// prove has the edit made once more under the new lines, and fails unless they undo it.
func (t *teaching) prove(ctx context.Context, lines []sandbox.Suggestion) error {
	draft, _, err := policyfile.Draft(t.path, lines)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	config := t.config
	if config.Policy, err = sandbox.LoadPolicy(draft); err != nil {
		return err
	}
	all, failure := t.round(ctx, config, []string{"LOANER_TEACH=", "LOANER_CONFIG=" + draft},
		"Make such an edit once more, best with other values, then press Enter. Loaner undoes this one.")
	const unsaved = "the rule was not saved: "
	undone := func(w sandbox.WriteEvidence) bool {
		return w.Sent && w.Status < 400 && w.Recovery == sandbox.RecoveryRestored &&
			slices.Contains(w.Records, t.record)
	}
	switch {
	case slices.ContainsFunc(all, report.Unrestored):
		return exitError{exitUnrestored, errors.New(unsaved + "it did not undo the second edit; put that back by hand")}
	case failure != nil:
		failed, _ := errors.AsType[exitError](failure)
		cause := errors.Join(failed.cause, errors.New(unsaved+"the second edit failed"))
		return exitError{max(failed.code, exitFailure), cause}
	case !slices.ContainsFunc(all, func(e *sandbox.Evidence) bool { return slices.ContainsFunc(e.Writes, undone) }):
		return errors.New(unsaved + "no second edit was seen, so it has not been tried")
	}
	return nil
}

func (t *teaching) save(ctx context.Context, lines []sandbox.Suggestion) error {
	var accepted []sandbox.Suggestion
	for _, s := range lines {
		unguarded := s.Key == "pass" || s.Key == "origins"
		if !unguarded || t.all || t.Confirm(ctx, fmt.Sprintf("Add %s to %s? It is sent with no undo.", s.Name, s.Key)) {
			accepted = append(accepted, s)
		} else {
			t.Err.Tonef(console.Warn,
				"Left out, since it has no undo: %s under %s. Tests of this edit fail without it.",
				s.Name, s.Key)
		}
	}
	if _, err := policyfile.Add(t.path, accepted); err != nil {
		return err
	}
	t.Err.Markf(console.Good, "Saved", "the record %s in %s. It undid the second edit.",
		t.record, filepath.Base(t.path))
	return nil
}
