//go:build apps

// Package nextjs_test edits the Next.js application in the folder site. Run it with examples/apps/run.
package nextjs_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
	"github.com/loaner/loaner/harness"
)

const nextjs = apptest.App("nextjs")

// Under `next dev`, the first request for a route waits for its compilation.
var expect = playwright.NewPlaywrightAssertions(30_000)

// open returns the page's main element.
func open(t testing.TB, path string, records ...string) playwright.Locator {
	page := harness.New(t, harness.Writes(records...)).Page
	_, err := page.Goto(path)
	require.NoError(t, err)
	return page.Locator("main")
}

func item(main playwright.Locator, id int) playwright.Locator {
	return main.Locator(fmt.Sprintf("li[data-id='%d']", id))
}

func fill(t testing.TB, within playwright.Locator, label, value string) {
	require.NoError(t, within.GetByLabel(label).Fill(value))
}

func press(t testing.TB, within playwright.Locator, name string) {
	require.NoError(t, within.GetByRole("button", playwright.LocatorGetByRoleOptions{Name: name}).Click())
}

func saved(t testing.TB, main playwright.Locator) {
	require.NoError(t, expect.Locator(main.Locator("output")).ToHaveText("Saved"))
}

func TestProfileByServerAction(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/settings", "profile")
		fill(t, main, "Display name", "Alicia")
		press(t, main, "Save profile")
		require.NoError(t, expect.Locator(main.Locator("h1")).ToHaveText("Settings of Alicia"))
	})
}

func TestDeleteTaskIsRefused(t *testing.T) {
	nextjs.Refuses(t, "refused POST", func(t testing.TB) {
		main := open(t, "/tasks", "profile")
		press(t, item(main, 1), "Delete")
		require.NoError(t, expect.Locator(item(main, 1)).ToHaveCount(0))
	})
}

func TestRenameProjectByTRPC(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/projects", "project-name")
		fill(t, item(main, 2), "Name", "Manual")
		press(t, item(main, 2), "Rename")
		saved(t, main)
	})
}

func TestArchiveProject(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/projects", "project-archived")
		require.NoError(t, item(main, 1).GetByLabel("Archived").Click())
		saved(t, main)
	})
}

func TestCreateProject(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/projects", "new-project")
		fill(t, main, "New project", "Roadshow")
		press(t, main, "Add")
		saved(t, main)
	})
}

func TestEditContactByGraphQL(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/contacts", "contact")
		fill(t, item(main, 2), "Name", "Bakery")
		fill(t, item(main, 2), "Email", "bread@example.test")
		press(t, item(main, 2), "Save")
		saved(t, main)
	})
}

func TestCreateContact(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/contacts", "new-contact")
		fill(t, main, "New contact", "Florist")
		press(t, main, "Add")
		saved(t, main)
	})
}

func TestEditNoteByREST(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/notes", "note")
		fill(t, item(main, 1), "Text", "Start at ten")
		press(t, item(main, 1), "Save")
		saved(t, main)
	})
}

func TestCreateNote(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/notes", "new-note")
		fill(t, main, "New note", "Guests")
		press(t, main, "Add")
		saved(t, main)
	})
}

func TestPreferences(t *testing.T) {
	nextjs.Restores(t, func(t testing.TB) {
		main := open(t, "/settings", "preferences")
		require.NoError(t, main.GetByLabel("Weekly digest").Click())
		saved(t, main)
	})
}

func TestErrorOverlay(t *testing.T) {
	if os.Getenv("NEXT_MODE") != "dev" {
		t.Skip("only `next dev` has one")
	}
	page := harness.New(t).Page
	_, err := page.Goto("/notes")
	require.NoError(t, err)
	require.NoError(t, expect.Locator(page.Locator("main")).ToBeVisible())
	_, err = page.ExpectResponse("**/__nextjs_original-stack-frames", func() error {
		_, err := page.Evaluate(`setTimeout(() => { throw new Error("A page's own bug") })`)
		return err
	})
	require.NoError(t, err)
	require.NoError(t, expect.Locator(page.Locator("nextjs-portal").GetByText("A page's own bug").First()).ToBeAttached())
}
