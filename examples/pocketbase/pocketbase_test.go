//go:build apps

// Package pocketbase_test edits PocketBase through its dashboard. It keeps uploads in a folder, and its collections and
// settings in memory. `make apps` runs this suite.
package pocketbase_test

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
	"github.com/loaner/loaner/harness"
)

const pocketbase = apptest.App("pocketbase")

var expect = playwright.NewPlaywrightAssertions(30_000)

func open(t testing.TB, route string) playwright.Page {
	page := harness.New(t, harness.Writes("database")).Page
	_, err := page.Goto("/_/#" + route)
	require.NoError(t, err)
	return page
}

func click(t testing.TB, page playwright.Page, selectors ...string) {
	for _, selector := range selectors {
		require.NoError(t, page.Locator(selector).Last().Click())
	}
}

func saved(t testing.TB, page playwright.Page) {
	require.NoError(t, expect.Locator(page.Locator(".alert-success")).ToBeVisible())
}

func read(t testing.TB, client *http.Client, path string) (status int, body string) {
	response, err := client.Get(os.Getenv("APP_URL") + path)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

func TestDeleteARecordThatHasAFile(t *testing.T) {
	pocketbase.Restores(t, func(t testing.TB) {
		page := open(t, "/collections?collection=posts")
		click(t, page, "tr:has-text('Minutes') .bulk-select-col label", "text=Delete selected", "button:has-text('Yes')")
		saved(t, page)
	})
}

func TestUploadAFile(t *testing.T) {
	pocketbase.Restores(t, func(t testing.TB) {
		page := open(t, "/collections?collection=posts&recordId=post00000000001")
		require.NoError(t, page.Locator("input[type=file]").SetInputFiles([]playwright.InputFile{
			{Name: "agenda.txt", MimeType: "text/plain", Buffer: []byte("What we will talk about")},
		}))
		click(t, page, "button:has-text('Save changes')")
		saved(t, page)
	})
}

func TestMakeACollectionPublic(t *testing.T) {
	const posts = "/api/collections/posts/records"
	t.Cleanup(func() {
		status, _ := read(t, http.DefaultClient, posts)
		require.Equal(t, http.StatusForbidden, status, "the running server still lets anyone read it")
	})
	pocketbase.Restores(t, func(t testing.TB) {
		page := open(t, "/collections?collection=posts")
		click(t, page, "[aria-label='Edit collection']", "button:has-text('API Rules')")
		require.NoError(t, page.Locator(".unlock-overlay").First().Click())
		click(t, page, "button:has-text('Save changes')")
		saved(t, page)
		status, _ := read(t, http.DefaultClient, posts)
		require.Equal(t, http.StatusOK, status)
	})
}

func TestRenameTheApplication(t *testing.T) {
	t.Run("rename", func(t *testing.T) {
		pocketbase.Restores(t, func(t testing.TB) {
			page := open(t, "/settings")
			require.NoError(t, page.GetByLabel("Application name").Fill("Renamed by a test"))
			click(t, page, "button:has-text('Save changes')")
			saved(t, page)
		})
	})
	_, settings := read(t, harness.New(t).Client(), "/api/settings")
	require.Contains(t, settings, `"appName":"Acme"`)
}
