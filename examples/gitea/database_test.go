//go:build apps

package gitea_test

import (
	"regexp"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
)

func confirm(t testing.TB, page playwright.Page) {
	require.NoError(t, page.Locator(".modal.active .actions .ok").Click())
}

// The next test finds the issue's page as it was.
func TestDeleteIssue(t *testing.T) {
	apptest.NeedDatabase(t)
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/issues/1")
		require.NoError(t, page.Locator("button[data-modal='#sidebar-delete-issue']").Click())
		confirm(t, page)
		require.NoError(t, expect.Page(page).ToHaveURL(regexp.MustCompile(`/issues$`)))
	})
}

func TestCommentAndClose(t *testing.T) {
	apptest.NeedDatabase(t)
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/issues/1")
		require.NoError(t, page.Locator("#comment-form textarea").Fill("Done, @real-bob"))
		require.NoError(t, page.Locator("#status-button").Click())
		require.NoError(t, expect.Locator(page.Locator(".issue-state-label")).ToContainText("Closed"))
	})
}

func TestDeleteLabelInUse(t *testing.T) {
	apptest.NeedDatabase(t)
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/labels")
		require.NoError(t, page.Locator("[data-url$='/labels/delete?id=1']").Click())
		confirm(t, page)
		require.NoError(t, expect.Locator(page.Locator(".flash-success")).ToBeVisible())
	})
}
