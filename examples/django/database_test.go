//go:build apps

package django_test

import (
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/examples/apps/apptest"
)

func confirm(t testing.TB, page playwright.Page) {
	require.NoError(t, page.Locator("#content input[type=submit]").Click())
	require.NoError(t, expect.Locator(page.Locator(".messagelist .success")).ToContainText("eleted"))
}

func TestDeleteAllProducts(t *testing.T) {
	apptest.NeedDatabase(t)
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/product/")
		require.NoError(t, page.Locator("#action-toggle").Check())
		_, err := page.Locator("select[name=action]").SelectOption(playwright.SelectOptionValues{
			Values: &[]string{"delete_selected"},
		})
		require.NoError(t, err)
		require.NoError(t, page.Locator("button[name=index]").Click())
		require.NoError(t, expect.Locator(page.Locator("#content h1")).ToContainText("Are you sure"))
		confirm(t, page)
	})
}

func TestDeleteTagInUse(t *testing.T) {
	apptest.NeedDatabase(t)
	django.Restores(t, func(t testing.TB) { confirm(t, open(t, "/admin/shop/tag/1/delete/")) })
}

func TestDeleteInlineRow(t *testing.T) {
	apptest.NeedDatabase(t)
	django.Restores(t, func(t testing.TB) {
		page := open(t, "/admin/shop/product/1/change/")
		require.NoError(t, page.Locator("#id_variant_set-0-DELETE").Check())
		save(t, page)
	})
}
