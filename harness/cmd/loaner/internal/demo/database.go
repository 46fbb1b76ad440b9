package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mxschmitt/playwright-go"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
	"github.com/loaner/loaner/sandbox"
	"github.com/loaner/loaner/sandbox/guard"
)

// contacts gives a customer children, which its deletion takes along.
const contacts = `
CREATE TABLE contacts (id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers ON DELETE CASCADE, name TEXT);
INSERT INTO contacts VALUES (1, 101, 'Orders'), (2, 101, 'Accounts'), (3, 101, 'Deliveries')`

// deleteCustomer shows the undo in the database, which the site keeps at path.
func (d demo) deleteCustomer(ctx context.Context, path string) error {
	if _, err := d.site.DB().ExecContext(ctx, contacts); err != nil {
		return err
	}
	policy := *d.config.Policy
	policy.Database = &sandbox.Database{URL: "file:" + path, Private: true, Keep: []string{"sessions"}}
	d.config.Policy = &policy
	d.Out.Linef("\nGiven the database's URL, Loaner undoes any write with no rule. A test will delete a customer.\n")

	before, err := d.count(ctx, "before", "")
	if err != nil {
		return err
	}
	scope := guard.Scope{Test: "demo: delete", Level: guard.ControlledWrite, Records: []string{"database"}}
	if err := d.lend(ctx, scope, func(page playwright.Page) error { return d.pressDelete(ctx, page) }); err != nil {
		return err
	}
	after, err := d.count(ctx, "after", "put back by Loaner, and read back")
	if err == nil && after != before {
		err = errors.New("the customer's contacts are not back")
	}
	return err
}

func (d demo) pressDelete(ctx context.Context, page playwright.Page) error {
	if _, err := page.Goto("/customers"); err != nil {
		return err
	}
	if err := errors.Join(d.pause(ctx), page.Locator("#customer-101 .delete").Click()); err != nil {
		return err
	}
	if err := page.GetByText("Customer deleted.").WaitFor(); err != nil {
		return err
	}
	left, err := d.count(ctx, "during", "really deleted")
	if err == nil && left > 0 {
		err = errors.New("the delete did not reach the database")
	}
	return errors.Join(err, d.pause(ctx))
}

// count prints how many rows the customer has in the site's database.
func (d demo) count(ctx context.Context, moment, remark string) (int, error) {
	var customers, contacts int
	const query = "SELECT (SELECT count(*) FROM customers WHERE id = 101), count(*) FROM contacts WHERE customer = 101"
	if err := d.site.DB().QueryRowContext(ctx, query).Scan(&customers, &contacts); err != nil {
		return 0, err
	}
	d.Out.Markf(console.Bold, fmt.Sprintf("  %-7s", moment), "%s",
		strings.TrimSpace(fmt.Sprintf("%d customer, %d contacts  %s", customers, contacts, remark)))
	return customers + contacts, nil
}
