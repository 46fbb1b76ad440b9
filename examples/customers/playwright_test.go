package customers_test

import (
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
)

// A write that the test's own route answers never leaves the browser, so the test stays read-only.
func TestServerErrorIsShown(t *testing.T) {
	t.Parallel()
	page := openCustomers(t)
	require.NoError(t, page.Route("**/api/customers/101", func(route playwright.Route) {
		_ = route.Fulfill(playwright.RouteFulfillOptions{Status: new(503), Body: `{"error": "Try again later."}`})
	}))
	_, err := page.GetByLabel("Tier of Test Bakery").SelectOption(playwright.SelectOptionValues{Labels: &[]string{"pro"}})
	require.NoError(t, err)
	require.NoError(t, expect.Locator(page.Locator("#message")).ToHaveText("Try again later."))
}

func TestOnAPhoneWithASecondTab(t *testing.T) {
	t.Parallel()
	page := openCustomers(t, harness.ContextOptions(playwright.BrowserNewContextOptions{
		Viewport: &playwright.Size{Width: 390, Height: 844}, HasTouch: new(true), Locale: new("de-DE"),
	}))
	second, err := page.Context().NewPage()
	require.NoError(t, err)
	_, err = second.Goto("/me")
	require.NoError(t, err)
	require.NoError(t, expect.Locator(second.Locator("#whoami")).ToContainText("qa-"))
	device, err := second.Evaluate("[innerWidth, navigator.language].join()")
	require.NoError(t, err)
	assert.Equal(t, "390,de-DE", device)
}
