// Package invoices_test covers writes that the site cannot undo: with a draft, and with a record defined in Go.
package invoices_test

import (
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/internal/site"
	"github.com/loaner/loaner/harness"
	"github.com/loaner/loaner/sandbox"
)

var expect = playwright.NewPlaywrightAssertions()

// Mail cannot be called back, so the test checks the request and never sends it.
func TestSend(t *testing.T) {
	s := harness.New(t, harness.Draft())
	_, err := s.Page.Goto("/invoices/1")
	require.NoError(t, err)
	require.NoError(t, s.Page.GetByLabel("Message").Fill("Thank you for your order"))
	require.NoError(t, s.Page.GetByText("Send invoice").Click())

	drafts := s.Drafts()
	require.Len(t, drafts, 1)
	assert.Equal(t, "POST", drafts[0].Verb)
	assert.Equal(t, s.URL("/invoices/1/send"), drafts[0].URL)
	assert.Equal(t, "Thank you for your order", drafts[0].Fields.Get("message"))
}

// No page marks an invoice as unpaid again, so the row is put back through SQL.
// One account records the payment, and another sees it.
func TestPaymentIsSeenByAColleague(t *testing.T) {
	payment := sandbox.SQLRecord("payment", "POST /invoices/{id}/paid", site.DB(t),
		sandbox.Rows{Table: "invoices", Where: "id = $1", Args: []string{"id"}})
	admin := harness.New(t, harness.Role("admin"), harness.Record(payment))
	colleague := harness.New(t, harness.As("qa-bob"))

	_, err := admin.Page.Goto("/invoices/2")
	require.NoError(t, err)
	require.NoError(t, admin.Page.GetByText("Mark as paid").Click())
	require.NoError(t, expect.Locator(admin.Page.GetByRole("status")).ToHaveText("Payment recorded."))

	_, err = colleague.Page.Goto("/invoices/2")
	require.NoError(t, err)
	require.NoError(t, expect.Locator(colleague.Page.Locator("#state")).ToHaveText("paid"))
}
