// Package demo shows one loan from start to end, on the test site.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/fixtures"
	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/harness/internal/driver"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/provider"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
	"github.com/loaner/loaner/testsite"
)

const (
	account = "qa-alice"
	newName = "Edited by a test"
	// glance is how long each step stays on the screen for someone who is watching.
	glance = 2 * time.Second
)

type demo struct {
	*console.Console
	site   *testsite.Site
	config loan.Config
	headed bool
}

// Run edits the test site through a loan. It fails unless the edit reached the database and is gone afterwards.
func Run(ctx context.Context, c *console.Console, headed bool) error {
	home, err := os.MkdirTemp("", "loaner-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	database := filepath.Join(home, "site.db")
	site, err := testsite.Start(testsite.Options{Database: database})
	if err != nil {
		return err
	}
	defer site.Close()
	policy, err := isolate(site, home)
	if err != nil {
		return err
	}
	config := loan.Config{Policy: policy, Provider: provider.Managed{Headed: headed}, Account: account}
	d := demo{c, site, config, headed}
	c.Out.Linef("A sample application is running at %s. A test will rename %s there.\n", site.URL, account)

	dump := site.Dump()
	if _, err := d.show(ctx, "before", ""); err != nil {
		return err
	}
	scope := guard.Scope{Test: "demo", Level: guard.ControlledWrite, Records: []string{"profile"}}
	err = d.lend(ctx, scope, func(page playwright.Page) error {
		return d.rename(ctx, page)
	})
	if err != nil {
		return err
	}
	if _, err := d.show(ctx, "after", "undone by Loaner, and read back"); err != nil {
		return err
	}
	if err := d.deleteCustomer(ctx, database); err != nil {
		return err
	}
	if site.Dump() != dump {
		return errors.New("the database is not as it was before the demo")
	}
	c.Out.Tonef(console.Good, "\nThe whole database is as it was.")
	c.Out.Linef("For your own application, start with `loaner pair URL` and `loaner init URL`.")
	if !headed {
		return nil
	}
	return d.lend(ctx, guard.Scope{Test: "demo: afterwards"}, func(page playwright.Page) error {
		return d.openProfile(ctx, page)
	})
}

// isolate points this process at the site and at state of its own, and loads the site's policy.
func isolate(site *testsite.Site, home string) (*sandbox.Policy, error) {
	path := filepath.Join(home, "loaner.yaml")
	err := os.WriteFile(path, []byte(testsite.Policy), 0o600)
	for _, pair := range append(site.Env(), "LOANER_HOME="+home, "LOANER_STORE=") {
		name, value, _ := strings.Cut(pair, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return nil, err
	}
	return sandbox.LoadPolicy(path)
}

// lend runs test on a page, as harness.New would.
func (d demo) lend(ctx context.Context, scope guard.Scope, test func(playwright.Page) error) (err error) {
	config := d.config
	config.Scope = scope
	done := d.Progress("Starting a browser and logging in")
	l, err := loan.Start(ctx, config)
	done()
	if err != nil {
		return err
	}
	defer func() {
		_, endErr := l.End(err != nil, false)
		err = errors.Join(err, endErr)
	}()
	browser, err := driver.Connect(l.URL())
	if err != nil {
		return err
	}
	page, err := browser.NewPage(playwright.BrowserNewPageOptions{BaseURL: &d.site.URL})
	if err != nil {
		return err
	}
	return test(page)
}

func (d demo) openProfile(ctx context.Context, page playwright.Page) error {
	if _, err := page.Goto("/settings/profile"); err != nil {
		return err
	}
	return d.pause(ctx)
}

func (d demo) rename(ctx context.Context, page playwright.Page) error {
	if err := d.openProfile(ctx, page); err != nil {
		return err
	}
	form := fixtures.On(page).Form(page.Locator("main form"))
	if err := errors.Join(form.Fill(fixtures.Values{"Display name": newName}), d.pause(ctx)); err != nil {
		return err
	}
	if _, err := form.Submit("Save"); err != nil {
		return err
	}
	name, err := d.show(ctx, "during", "really saved, once its undo was in the journal")
	if err == nil && name != newName {
		err = errors.New("the edit did not reach the database")
	}
	return errors.Join(err, d.pause(ctx))
}

// show prints the name as the site's database has it.
func (d demo) show(ctx context.Context, moment, remark string) (name string, err error) {
	const query = "SELECT display_name FROM users WHERE name = ?"
	if err := d.site.DB().QueryRowContext(ctx, query, account).Scan(&name); err != nil {
		return "", err
	}
	shown := strings.TrimSpace(fmt.Sprintf("%-19q %s", name, remark))
	d.Out.Markf(console.Bold, fmt.Sprintf("  %-7s", moment), "%s", shown)
	return name, nil
}

func (d demo) pause(ctx context.Context) error {
	if d.headed {
		select {
		case <-ctx.Done():
		case <-time.After(glance):
		}
	}
	return context.Cause(ctx)
}
