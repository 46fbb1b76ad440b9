//go:build apps

// Package gitea_test edits a Gitea server. Run it with examples/apps/run.
package gitea_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
	"github.com/loaner/loaner/harness"
)

const gitea = apptest.App("gitea")

var expect = playwright.NewPlaywrightAssertions(30_000)

func open(t testing.TB, path string, records ...string) playwright.Page {
	page := harness.New(t, apptest.Writes(records...)).Page
	_, err := page.Goto(path)
	require.NoError(t, err)
	return page
}

func save(t testing.TB, page playwright.Page, input, value string) {
	require.NoError(t, page.WaitForLoadState()) // after an earlier save, the page may still be loading
	require.NoError(t, page.Locator(input).Fill(value))
	require.NoError(t, page.Locator("form:has("+input+") button.primary").Click())
	require.NoError(t, expect.Locator(page.Locator(".flash-success")).ToBeVisible())
}

func TestDescription(t *testing.T) {
	gitea.Restores(t, func(t testing.TB) {
		save(t, open(t, "/qa-alice/notes/settings", "repository"), "#description", "Edited")
	})
}

func TestRename(t *testing.T) {
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/settings", "repository")
		save(t, page, "input[data-repo-name]", "memos")
		save(t, page, "#description", "Edited under the new name")
	}, "'repo-redirect'")
}

func TestStar(t *testing.T) {
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/real-bob/ledger", "star")
		require.NoError(t, page.Locator("button[aria-label=Star]").Click())
		require.NoError(t, expect.Locator(page.Locator("button[aria-label=Unstar]")).ToBeVisible())
	})
}

func TestIssueTitle(t *testing.T) {
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/issues/1", "issue-title")
		require.NoError(t, page.Locator("#issue-title-edit-show").Click())
		require.NoError(t, page.Locator("#issue-title-editor input").Fill("Edited"))
		require.NoError(t, page.Locator("#issue-title-editor button.primary").Click())
		require.NoError(t, expect.Locator(page.Locator("#issue-title-display h1")).ToContainText("Edited"))
	})
}

func TestAttachLabel(t *testing.T) {
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/issues/1", "label")
		labels := page.Locator(".issue-sidebar-combo:has([name=label_ids])")
		require.NoError(t, labels.Locator(".dropdown > a").Click())
		require.NoError(t, labels.Locator(".menu").GetByText("docs").Click())
		require.NoError(t, page.Locator("#issue-title-display h1").Click())
		require.NoError(t, expect.Locator(page.Locator(".timeline-item.event").GetByText("docs")).ToBeVisible())
	})
}

func TestCreateIssue(t *testing.T) {
	gitea.Restores(t, func(t testing.TB) {
		page := open(t, "/qa-alice/notes/issues/new", "issue")
		require.NoError(t, page.Locator("#issue_title").Fill("From a test"))
		require.NoError(t, page.Locator("#new-issue button.primary").Click())
		require.NoError(t, expect.Page(page).ToHaveURL(regexp.MustCompile(`/issues/\d+$`)))
	})
}

func TestFullNameFromEmptyIsReported(t *testing.T) {
	edit := func(t testing.TB) { save(t, open(t, "/user/settings", "profile"), "#full_name", "Alice Edited") }
	if apptest.InDatabase() {
		gitea.Restores(t, edit)
		return
	}
	require.Contains(t, apptest.Failure(t, edit), `full_name was "", now "Alice Edited"`)
	require.Contains(t, strings.Join(gitea.Dump(t), "\n"), "Alice Edited")
}
