package guess

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStoredTellsNormalisingFromAnEdit(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{" a\nb ", "a\r\nb"}: true, {"Ann@X.test", "ann@x.test"}: true, {"5", "5.00"}: true, {"1.239", "1.24"}: true,
		{"My Page", "my-page"}: true, {"x.test", "http://x.test/"}: true, {"2024-01-02", "2024-01-02T00:00:00Z"}: true,
		{"<b>hi</b>", "hi"}: true, {"0123456789abc", "0123456789"}: true, {"on", "true"}: true,
		{"1200", "$1,200.00"}: true, {"5.5", "5,50"}: true, {"e\u0301", "\u00e9"}: true, {"12", "$1,200.00"}: false,
		{"1.5", "15"}: false, {"-1", "1"}: false, {"Edited", "Edited by Rita"}: false, {"Edited", "Edit"}: false,
		{"x", ""}: false, {"!", "?"}: false, {"2024-01-02", "2024-01-03"}: false, {"v1.10", "v11.0"}: false,
	} {
		assert.Equal(t, want, Stored(pair[0], pair[1]), pair)
	}
}

func TestIs(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"name", "user[name]"}: true, {"user.name", "user[name]"}: true, {"stock", "variant_set-0-stock"}: true, {"tags", "tags[]"}: true,
		{"name", "flows[id=a].name"}: true, {"flows", "flows[id=a].name"}: true, {"address", "address.city"}: true,
		{"name", "data.attributes.name"}: true, {"form-*-active", "form-3-active"}: true,
		{"Name", "ctl00$Main$Name"}: true, {"Name", "Input.Name"}: true,
		{"name", "name2"}: false, {"name", "owner.name"}: false, {"name", "user[owner][name]"}: false,
	} {
		assert.Equal(t, want, FieldIs(pair[0], pair[1]), pair)
	}
}
