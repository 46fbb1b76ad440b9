package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox/guard"
)

// newRun names a run whose evidence a command is going to read.
func newRun(command string) string {
	return command + time.Now().Format("-20060102-150405-") + strings.ToLower(rand.Text()[:4])
}

// runWithBrowser lends a command a browser, unless it is a test runner, whose tests each borrow their own.
// Where they turn up behind another command, such as make, its loan gives way to them.
func runWithBrowser(ctx context.Context, c *console.Console, config loan.Config, args, env []string) error {
	isRunner := func(arg string) bool {
		name := strings.TrimSuffix(filepath.Base(arg), filepath.Ext(arg))
		return name == "go" || name == "playwright" && config.Scope.Level > guard.Draft
	}
	if at := slices.IndexFunc(args, isRunner); at >= 0 && slices.Contains(args[at:], "test") {
		return runChild(ctx, c, args, env)
	}
	folder, err := os.MkdirTemp("", "loaner-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	config.YieldFile = filepath.Join(folder, "yield")
	return lendTo(ctx, c, config, args, append(env, loan.YieldVariable+"="+config.YieldFile))
}

// tab is a loan that a person works in.
type tab struct {
	*loan.Loan
	console *console.Console
	closed  <-chan struct{}
}

func openTab(
	ctx context.Context, c *console.Console, lender *loan.Lender, config loan.Config, page string,
) (*tab, error) {
	if managed, ok := lender.Provider.(provider.Managed); ok {
		managed.Headed = true
		config.Provider = managed
	}
	lent, err := borrow(ctx, c, config)
	if err != nil {
		return nil, err
	}
	closed, err := lent.Show(ctx, lender.Sandbox.URL(page))
	if err != nil {
		_, endErr := lent.End(true, false)
		return nil, errors.Join(err, endErr)
	}
	return &tab{lent, c, closed}, nil
}

// await prompts, and reports whether the person pressed Enter before the tab or the loan came to an end.
func (t *tab) await(ctx context.Context, prompt string) (pressed bool) {
	asking, stopAsking := context.WithCancel(ctx)
	entered, asked := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(asked)
		if _, err := t.console.Ask(asking, prompt); err == nil {
			close(entered)
		}
	}()
	select {
	case <-entered:
		pressed = true
	case <-t.closed:
	case <-t.Cut():
	case <-ctx.Done():
	}
	stopAsking()
	<-asked
	return pressed
}
