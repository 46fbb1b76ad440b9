//go:build apps

// Package nodered_test edits Node-RED, whose login is a bearer token in
// localStorage. Run it with examples/apps/run.
package nodered_test

import (
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
	"github.com/loaner/loaner/harness"
)

const nodeRED = apptest.App("nodered")

var expect = playwright.NewPlaywrightAssertions()

func editor(t testing.TB, records ...string) playwright.Page {
	page := harness.New(t, harness.Writes(append(records, "preferences")...)).Page
	_, err := page.Goto("/#flow/orders")
	require.NoError(t, err)
	require.NoError(t, expect.Locator(page.Locator("#tick")).ToBeVisible(playwright.LocatorAssertionsToBeVisibleOptions{Timeout: new(30_000.0)}))
	require.NoError(t, expect.Locator(page.Locator("#red-ui-loading-progress")).ToBeHidden())
	return page
}

func deploy(t testing.TB, page playwright.Page) {
	require.NoError(t, page.Locator("#red-ui-header-button-deploy").Click())
	require.NoError(t, expect.Locator(page.GetByText("Successfully deployed")).ToBeVisible())
}

func TestEditNode(t *testing.T) {
	nodeRED.Restores(t, func(t testing.TB) {
		page := editor(t, "flows")
		require.NoError(t, page.Locator("#print .red-ui-flow-node").Dblclick())
		require.NoError(t, page.Locator("#node-input-name").Fill("Edited"))
		require.NoError(t, page.Locator("#node-dialog-ok").Click())
		deploy(t, page)
	})
}

func TestAddTab(t *testing.T) {
	nodeRED.Restores(t, func(t testing.TB) {
		page := editor(t, "flows")
		require.NoError(t, page.Locator("#red-ui-workspace .red-ui-tab-button.red-ui-tabs-add a").Click())
		deploy(t, page)
	})
}

func TestPreference(t *testing.T) {
	nodeRED.Restores(t, func(t testing.TB) {
		page := editor(t)
		require.NoError(t, page.Locator("#red-ui-header-button-sidemenu").Click())
		require.NoError(t, page.Locator("#menu-item-user-settings").Click())
		require.NoError(t, page.Locator("#user-settings-view-grid-size").Fill("35"))
		_, err := page.ExpectResponse("**/settings/user", func() error { return page.Locator("#node-dialog-ok").Click() })
		require.NoError(t, err)
		require.Contains(t, strings.Join(nodeRED.Dump(t), "\n"), "35")
	})
}

func TestInjectIsRefused(t *testing.T) {
	nodeRED.Refuses(t, "cannot be undone", func(t testing.TB) {
		page := editor(t, "inject")
		require.NoError(t, page.Locator("#tick .red-ui-flow-node-button-button").Click(playwright.LocatorClickOptions{Position: &playwright.Position{X: 4, Y: 8}}))
		require.NoError(t, expect.Locator(page.GetByText("Successfully injected")).ToBeVisible())
	})
}
