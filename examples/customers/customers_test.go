// Package customers_test drives a page that talks to a JSON API.
package customers_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/loaner/loaner/examples/internal/site"
	"github.com/loaner/loaner/harness"
)

var expect = playwright.NewPlaywrightAssertions()

func openCustomers(t *testing.T, opts ...harness.Option) playwright.Page {
	t.Helper()
	page := harness.New(t, opts...).Page
	_, err := page.Goto("/customers")
	require.NoError(t, err)
	require.NoError(t, page.GetByText("Test Bakery").WaitFor())
	return page
}

// The search is a POST. The policy lists it under pass, so a read-only test may use it.
func TestSearch(t *testing.T) {
	t.Parallel()
	page := openCustomers(t)
	require.NoError(t, page.GetByLabel("Search").Fill("florist"))
	require.NoError(t, page.Keyboard().Press("Enter"))
	require.NoError(t, expect.Locator(page.Locator("[data-field=name]")).ToHaveText([]string{"Test Florist"}))
}

func TestExport(t *testing.T) {
	t.Parallel()
	page := openCustomers(t)
	download, err := page.ExpectDownload(func() error { return page.GetByText("Export CSV").Click() })
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), download.SuggestedFilename())
	require.NoError(t, download.SaveAs(path))
	csv, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(csv), "101,Test Bakery,bakery@example.com")
}

func TestUpgradeAndAnnotate(t *testing.T) {
	page := openCustomers(t, harness.Writes("customer"))
	bakery := page.Locator("#customer-101")
	_, err := bakery.GetByRole("combobox").SelectOption(playwright.SelectOptionValues{Labels: &[]string{"pro"}})
	require.NoError(t, err)
	require.NoError(t, expect.Locator(page.GetByRole("status")).ToHaveText("Tier changed."))

	require.NoError(t, bakery.GetByText("Edit").Click())
	require.NoError(t, page.GetByLabel("Note").Fill("Upgraded by a test"))
	require.NoError(t, page.GetByText("Save").Click())
	require.NoError(t, expect.Locator(bakery).ToContainText("Upgraded by a test"))
}

// The new customer is deleted after the test.
func TestCreate(t *testing.T) {
	page := openCustomers(t, harness.Writes("new-customer"))
	require.NoError(t, page.GetByText("New customer").Click())
	require.NoError(t, page.GetByLabel("Name").Fill("Test Brewery"))
	require.NoError(t, page.GetByText("Save").Click())
	require.NoError(t, expect.Locator(page.Locator("tbody")).ToContainText("Test Brewery"))
}
