package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/provider/lending"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

type browserStatus struct {
	name, state string
	origins     []string
	tests       []lending.RunningTest
}

func statusCommand(c *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show browsers, running tests, leases and pending journals",
		Example: "  loaner status",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			done := c.Progress("Asking the paired browsers")
			browsers, err := askBrowsers(ctx)
			done()
			if err != nil {
				return err
			}
			leases, err := anyApp().Leases(ctx)
			if err != nil {
				return err
			}
			journals, err := pending(ctx, nil)
			if err != nil {
				return err
			}
			printStatus(c, browsers, leases, journals)
			printDatabase(ctx, c)
			return nil
		},
	}
}

func askBrowsers(ctx context.Context) ([]browserStatus, error) {
	home, err := sandbox.Home()
	if err != nil {
		return nil, err
	}
	pairings, err := provider.Pairings(home)
	browsers := make([]browserStatus, len(pairings))
	var group sync.WaitGroup
	for i, pairing := range pairings {
		group.Go(func() { browsers[i] = askBrowser(ctx, pairing) })
	}
	group.Wait()
	return browsers, err
}

func askBrowser(ctx context.Context, pairing provider.Pairing) browserStatus {
	s := browserStatus{name: pairing.Name, origins: pairing.Origins, state: "not confirmed; run `loaner pair`"}
	if !pairing.Complete() {
		return s
	}
	browser, err := pairing.Connect(ctx)
	if err == nil {
		defer browser.Close()
		var status lending.Status
		status, err = browser.Status(ctx)
		s.state, s.tests = "connected, "+browser.Version(), status.Tests
	}
	if errors.Is(err, provider.ErrNotConnected) {
		s.state = "not connected"
	} else if err != nil {
		s.state = err.Error()
	}
	return s
}

func printStatus(
	c *console.Console, browsers []browserStatus, leases []guard.HeldLease, journals []guard.PendingJournal,
) {
	var browserRows, testRows, leaseRows [][]string
	listed := map[[2]string]bool{}
	for _, b := range browsers {
		browserRows = append(browserRows, []string{b.name, b.state, strings.Join(b.origins, ", ")})
		for _, test := range b.tests {
			listed[[2]string{test.Test, test.Account}] = true
			testRows = append(testRows, []string{test.Test, test.Account, test.Level, "in " + b.name})
		}
	}
	for _, l := range leases {
		use, process := "reading", fmt.Sprintf("process %d on %s", l.PID, l.Host)
		if l.Exclusive {
			use = "writing"
		}
		age := time.Since(l.Since).Round(time.Second).String()
		leaseRows = append(leaseRows, []string{cmp.Or(l.Account, l.Object), l.App, use, l.Test, process, "for " + age})
		if l.Account != "" && !listed[[2]string{l.Test, l.Account}] { // in a managed browser, or on another machine
			testRows = append(testRows, []string{l.Test, l.Account, use, "in " + process})
		}
	}
	for _, section := range []struct {
		title string
		rows  [][]string
	}{
		{"Paired browsers", browserRows},
		{"Running tests", testRows},
		{"Leases", leaseRows},
		{"Pending journals", journalRows(journals)},
	} {
		c.Out.Tonef(console.Bold, "%s", section.title)
		if c.Out.Table(section.rows); len(section.rows) == 0 {
			c.Out.Tonef(console.Muted, "  none")
		}
	}
	if len(journals) > 0 {
		c.Out.Tonef(console.Warn, "Run `loaner recover` to put their data back.")
	}
}
