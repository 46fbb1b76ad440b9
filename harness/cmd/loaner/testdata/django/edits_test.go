package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
)

func TestUser(t *testing.T) {
	s := harness.New(t, harness.Writes("me"))
	_, err := s.Page.Goto("/admin/auth/user/1/change/")
	require.NoError(t, err)
	require.NoError(t, s.Page.GetByLabel("Last name").Fill("Edited"))
	require.NoError(t, s.Page.Locator("[name=_save]").Click())
}

func TestProduct(t *testing.T) {
	s := harness.New(t, harness.Writes("product"))
	_, err := s.Page.Goto("/admin/shop/product/2/change/")
	require.NoError(t, err)
	require.NoError(t, s.Page.Locator("#id_name").Fill("Grill"))
	require.NoError(t, s.Page.GetByLabel("Active").Uncheck())
	require.NoError(t, s.Page.Locator("#id_tags_add_all_link, #id_tags_add_all").Click())
	require.NoError(t, s.Page.Locator("#id_variant_set-0-stock").Fill("9"))
	require.NoError(t, s.Page.Locator("[name=_save]").Click())
}

func TestCheckboxInTheList(t *testing.T) {
	s := harness.New(t, harness.Writes("list"))
	_, err := s.Page.Goto("/admin/shop/product/")
	require.NoError(t, err)
	require.NoError(t, s.Page.Locator("#id_form-1-active").Uncheck())
	require.NoError(t, s.Page.Locator("[name=_save]").Click())
}
