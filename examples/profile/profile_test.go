// Package profile_test edits server-rendered forms. Nothing here logs in or cleans up.
package profile_test

import (
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	_ "github.com/loaner/loaner/examples/internal/site"
	"github.com/loaner/loaner/harness"
)

var expect = playwright.NewPlaywrightAssertions()

func TestShowsWhoIsLoggedIn(t *testing.T) {
	t.Parallel()
	s := harness.New(t) // read-only: any write would fail the test
	_, err := s.Page.Goto("/")
	require.NoError(t, err)
	require.NoError(t, expect.Locator(s.Page.Locator("#whoami")).ToHaveText(s.Account))
}

func TestRename(t *testing.T) {
	s := harness.New(t, harness.Writes("profile"))
	_, err := s.Page.Goto("/settings/profile")
	require.NoError(t, err)
	require.NoError(t, s.Page.GetByLabel("Display name").Fill("Edited"))
	require.NoError(t, s.Page.GetByText("Save").Click())
	require.NoError(t, expect.Locator(s.Page.GetByRole("status")).ToHaveText("Profile updated."))

	_, err = s.Page.Goto("/")
	require.NoError(t, err)
	require.NoError(t, expect.Locator(s.Page.Locator("#greeting")).ToHaveText("Edited"))
}

func TestStatusInTheDashboardsFrame(t *testing.T) {
	s := harness.New(t, harness.Writes("status"))
	_, err := s.Page.Goto("/")
	require.NoError(t, err)
	frame := s.Page.FrameLocator("iframe")
	require.NoError(t, frame.GetByLabel("Status").Fill("At lunch"))
	require.NoError(t, frame.GetByText("Set status").Click())
	require.NoError(t, expect.Locator(frame.GetByLabel("Status")).ToHaveAttribute("value", "At lunch"))
}

func TestWorkspaceFeatures(t *testing.T) {
	s := harness.New(t, harness.Writes("workspace"))
	_, err := s.Page.Goto("/settings/workspace")
	require.NoError(t, err)
	require.NoError(t, s.Page.GetByLabel("Payment reminders").Uncheck())
	require.NoError(t, s.Page.GetByLabel("Automatic tax").Check())
	_, err = s.Page.GetByLabel("Regions").SelectOption(playwright.SelectOptionValues{Labels: &[]string{"Europe", "Asia"}})
	require.NoError(t, err)
	require.NoError(t, s.Page.GetByText("Save").Click())

	require.NoError(t, expect.Locator(s.Page.GetByRole("status")).ToHaveText("Workspace updated."))
	require.NoError(t, expect.Locator(s.Page.GetByLabel("Automatic tax")).ToBeChecked())
}
