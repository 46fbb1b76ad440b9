package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/scaffold"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

const defaultPairing = "default"

func pairCommand(c *console.Console) *cobra.Command {
	var (
		name, remove string
		list         bool
	)
	command := &cobra.Command{
		Use:   "pair [URL...]",
		Short: "Lend one of your browser profiles to tests",
		Long: `Pair connects a profile of your Chrome, Edge or Chromium to Loaner, for the sites at the
given URLs, or else for those of the nearest loaner.yaml. Pairing again adds sites.
Give each further profile a --name; a test gets the one that is logged in as its account.`,
		Example: `  loaner pair https://staging.example.com
  loaner pair --name reviewer
  loaner pair --list
  loaner pair --remove reviewer`,
		RunE: func(command *cobra.Command, args []string) error {
			home, err := sandbox.Home()
			switch removing := command.Flags().Changed("remove"); {
			case err != nil:
				return err
			case (list || removing) && len(args) > 0:
				return usageError("--list and --remove take no URL")
			case list:
				return listPairings(c, home)
			case removing:
				if err := provider.Unpair(home, remove); err != nil {
					return err
				}
				c.Out.Linef("Removed the pairing %q. Remove its extension too, at chrome://extensions.", remove)
				return nil
			}
			origins, err := originsToPair(args)
			if err != nil {
				return err
			}
			return pair(command.Context(), c, home, name, origins)
		},
	}
	command.Flags().StringVar(&name, "name", defaultPairing, "the name of this profile's pairing")
	command.Flags().BoolVar(&list, "list", false, "list the pairings")
	command.Flags().StringVar(&remove, "remove", "", "forget the pairing with this `name`")
	command.MarkFlagsMutuallyExclusive("name", "list", "remove")
	return command
}

func originsToPair(addresses []string) ([]string, error) {
	var origins []string
	for _, address := range addresses {
		u, err := parseAppURL(address)
		if err != nil {
			return nil, err
		}
		origins = append(origins, scaffold.Origin(u))
	}
	if len(origins) > 0 {
		return origins, nil
	}
	policy, _, err := nearestPolicy()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usageError(
			"there is no loaner.yaml to take the sites from, so name one: loaner pair https://staging.example.com")
	} else if err != nil {
		return nil, err
	}
	box, err := guard.New(policy)
	if err != nil {
		return nil, err
	}
	return box.Origins(), nil
}

func parseAppURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
		return nil, usageError("give the application's whole address, without a password, " +
			"such as https://staging.example.com or http://localhost:3000")
	}
	u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u, nil
}

func pair(ctx context.Context, c *console.Console, home, name string, origins []string) error {
	done := func() {}
	pairing, err := provider.Pair(ctx, home, name, origins, func(p provider.Pairing) {
		c.Err.Linef(`In the browser profile that is logged in as your test account:

  1. If it does not have Loaner's extension yet, open chrome://extensions, switch on
     "Developer mode", click "Load unpacked" and choose this folder:

       %s

  2. Click Pair in the window that opens.
`, p.ExtensionDir())
		done = c.Progress("Waiting for the browser")
	})
	done()
	if err != nil {
		return fmt.Errorf("pair: %w", err)
	}
	c.Out.Markf(console.Good, "Paired", "%q for %s", pairing.Name, strings.Join(pairing.Origins, ", "))
	return nil
}

func listPairings(c *console.Console, home string) error {
	pairings, err := provider.Pairings(home)
	if err != nil {
		return err
	}
	if len(pairings) == 0 {
		c.Out.Linef("No browser is paired.")
	}
	var rows [][]string
	for _, p := range pairings {
		state := "paired"
		if !p.Complete() {
			state = "not confirmed"
		}
		rows = append(rows, []string{p.Name, state, strings.Join(p.Origins, ", "), p.ExtensionDir()})
	}
	c.Out.Table(rows)
	return nil
}
