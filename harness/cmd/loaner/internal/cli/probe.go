package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox"
)

func probeCommand(c *console.Console) *cobra.Command {
	var (
		given   sandbox.Probe
		account string
	)
	command := &cobra.Command{
		Use:   "probe [RECORD] [NAME=VALUE...]",
		Short: "Print what a probe, or a record's watches, read now",
		Long: `Probe reads with the test account's login, and changes nothing. It runs the watches of a record,
the probe that its flags describe, or with neither the policy's identity.
NAME=VALUE gives a template its value: id=7, sent.name=Kettle, page=/products/7.`,
		Example: `  loaner probe --from /api/tasks --json '#.title'
  loaner probe task-title sent.id=7 page=/tasks`,
		RunE: func(command *cobra.Command, args []string) error {
			record, vars := "", map[string]string{}
			for i, arg := range args {
				if name, value, ok := strings.Cut(arg, "="); ok {
					vars[strings.Trim(name, "{}")] = value
				} else if record = arg; i > 0 || given != (sandbox.Probe{}) {
					return usageError("give one record or a probe's flags, and then NAME=VALUE for each template")
				}
			}
			policy, path, err := nearestPolicy()
			if err != nil {
				return err
			}
			probes := map[string]sandbox.Probe{"": given}
			if r, known := policy.Records[record]; len(r.Watch) > 0 {
				probes = r.Watch
			} else if known {
				return fmt.Errorf("record %q has no watch; it is read back by its form or its document", record)
			} else if record != "" {
				names := strings.Join(slices.Sorted(maps.Keys(policy.Records)), ", ")
				return usageError("%s has no record %q; it has: %s", path, record, names)
			} else if given == (sandbox.Probe{}) {
				probes = map[string]sandbox.Probe{"identity": policy.Identity}
			}
			if record == "" && vars["page"] == "" {
				vars["page"] = policy.BaseURL
			}
			return runProbes(command.Context(), c, loan.Config{Policy: policy, Account: account}, probes, vars)
		},
	}
	flags := command.Flags()
	flags.StringVar(&given.From, "from", "", "the `URL` to read (default: base_url)")
	flags.StringVar(&given.CSS, "css", "", "take the text or the value of each element that this `selector` matches")
	flags.StringVar(&given.Attr, "attr", "", "with --css, take this `attribute` instead")
	flags.StringVar(&given.JSON, "json", "", "take the value at this gjson `path`")
	flags.StringVar(&given.Query, "query", "", "post this GraphQL `query`")
	flags.StringVar(&given.Regex, "regex", "", "narrow each value to the first group of this `expression`")
	accountFlag(command, &account)
	return command
}

func runProbes(
	ctx context.Context, c *console.Console, config loan.Config,
	probes map[string]sandbox.Probe, vars map[string]string,
) error {
	lender, err := loan.NewLender(config)
	if err != nil {
		return err
	}
	done := c.Progress("Waiting for a logged-in browser")
	browser, _, err := lender.Browser(ctx, config.Account)
	if done(); err != nil {
		return err
	}
	defer browser.Close()
	transport := browser.Transport(lender.App)
	var problems error
	for _, name := range slices.Sorted(maps.Keys(probes)) {
		label := strings.TrimPrefix(name+": ", ": ")
		values, err := lender.Sandbox.Probe(ctx, transport, probes[name], vars)
		if err == nil && len(values) == 0 {
			err = errors.New("it finds nothing")
		}
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s%w", label, err))
		}
		for _, value := range values {
			c.Out.Linef("%s%s", label, strconv.Quote(value))
		}
	}
	return problems
}
