package htmlform

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

var at = &url.URL{Scheme: "http", Host: "app.test", Path: "/edit"}

func TestAFormHasWhatABrowserWouldSend(t *testing.T) {
	forms := Parse([]byte(`<form id=f method=post>
		<input name=title value="a &amp; b"><textarea name=body>
text</textarea>
		<input type=checkbox name=tag value=x checked><input type=checkbox name=tag value=y>
		<select name=size><option>S<option selected>M</select><select name=first><option value=1>One<option>Two</select>
		</form><input form=f name=outside value=o>`), at)
	for name, values := range map[string][]string{
		"title": {"a & b"}, "body": {"text"}, "tag": {"x"}, "size": {"M"}, "first": {"1"}, "outside": {"o"},
	} {
		require.Equal(t, values, forms[0].Control(name).Values, name)
	}
	require.True(t, forms[0].Control("tag").Choice())
	require.True(t, forms[0].Control("body").Typed())
}

func TestClickingNeedsOneButton(t *testing.T) {
	page := []byte(`<form><input type=hidden name=id value=1><button class=a>Go</button></form>
		<form><input type=hidden name=id value=2><button class="a b">Go</button></form>`)
	require.Equal(t, []string{"2"}, Clicking(page, at, ".b").Control("id").Values)
	require.Nil(t, Clicking(page, at, ".a"))
	require.Nil(t, Clicking(page, at, ".c"))
}
