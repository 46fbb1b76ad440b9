//go:build apps

// Package django_test edits a Django admin site. Run it with examples/apps/run.
package django_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
	"github.com/loaner/loaner/harness"
)

const django = apptest.App("django")

var expect = playwright.NewPlaywrightAssertions(30_000)

func open(t testing.TB, path string, records ...string) playwright.Page {
	page := harness.New(t, apptest.Writes(records...)).Page
	_, err := page.Goto(path)
	require.NoError(t, err)
	return page
}

// save also shows that Loaner's own reads leave the one-time message for the test.
func save(t testing.TB, page playwright.Page) {
	require.NoError(t, page.Locator("[name=_save]").Click())
	require.NoError(t, expect.Locator(page.Locator(".messagelist .success")).ToContainText("successfully"))
}

func TestUserProfile(t *testing.T) {
	dump := func() string {
		text := strings.Join(django.Dump(t), "\n")
		if apptest.InDatabase() {
			return text
		}
		// The form has no room for the microseconds of date_joined.
		return regexp.MustCompile(`(:\d\d)\.\d+`).ReplaceAllString(text, "$1")
	}
	before := dump()
	t.Cleanup(func() { require.Equal(t, before, dump()) })

	page := open(t, "/admin/auth/user/1/change/", "user")
	require.NoError(t, page.GetByLabel("First name").Fill("Alice"))
	require.NoError(t, page.Locator("#id_groups_add_all_link, #id_groups_add_all").Click())
	save(t, page)
	require.Contains(t, dump(), "Alice")
}

func TestProduct(t *testing.T) {
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/product/2/change/", "product")
		require.NoError(t, page.Locator("#id_name").Fill(" Grill "))
		require.NoError(t, page.Locator("#id_price").Fill("5"))
		require.NoError(t, page.GetByLabel("Active").Uncheck())
		require.NoError(t, page.Locator("#id_tags_add_all_link, #id_tags_add_all").Click())
		require.NoError(t, page.Locator("#id_variant_set-0-stock").Fill("9"))
		save(t, page)
	})
}

func TestCheckboxInTheList(t *testing.T) {
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/product/", "product-list")
		require.NoError(t, page.Locator("#id_form-1-active").Uncheck())
		save(t, page)
	})
}

func TestAddInlineRow(t *testing.T) {
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/product/1/change/", "variant")
		require.NoError(t, page.Locator("#id_name").Fill("Kettle set"))
		require.NoError(t, page.Locator("#id_variant_set-1-sku").Fill("KETTLE-2"))
		save(t, page)
	})
}

func TestInlineRowWithoutItsRuleIsRefused(t *testing.T) {
	django.Refuses(t, "is in a new row", func(t testing.TB) {
		page := open(t, "/admin/shop/product/1/change/", "product")
		require.NoError(t, page.Locator("#id_variant_set-1-sku").Fill("KETTLE-2"))
		save(t, page)
	})
}

func TestCreateAndRenameTag(t *testing.T) {
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/tag/add/", "tag")
		require.NoError(t, page.Locator("#id_name").Fill("bits & pieces"))
		save(t, page)
		require.NoError(t, page.Locator("#result_list").GetByText("bits & pieces").Click())
		require.NoError(t, page.Locator("#id_name").Fill("parts"))
		save(t, page)
	})
}

func TestUploadManual(t *testing.T) {
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/product/3/change/", "product", "variant", "manual")
		require.NoError(t, page.Locator("#id_manual").SetInputFiles([]playwright.InputFile{{Name: "lamp.txt", MimeType: "text/plain", Buffer: []byte("Switch it on.")}}))
		save(t, page)
	}, apptest.WithoutFolders("file ")...)
}

func TestDeleteProductIsRefused(t *testing.T) {
	django.Refuses(t, "a delete is high risk", func(t testing.TB) {
		page := open(t, "/admin/shop/product/1/delete/", "product-delete")
		require.NoError(t, page.Locator("#content input[type=submit]").Click())
		require.NoError(t, expect.Locator(page.Locator(".messagelist")).ToBeVisible())
	})
}
