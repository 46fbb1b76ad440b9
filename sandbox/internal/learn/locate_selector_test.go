package learn

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNamesAreTheSegmentsThatThePageShows(t *testing.T) {
	for _, c := range []struct {
		path, page string
		want       []string
	}{
		{"/alice/notes/settings", `<a href="/alice/notes">notes</a>`, []string{"notes"}},
		{"/projects/road-map/settings", `<h1>Road map</h1>`, []string{"road-map"}},
		{"/user/profile", `<h1>Profile</h1>`, nil},
		{"/settings/profile", `<h1>Profile</h1>`, nil},
		{"/projects/new", `<h1>New project</h1>`, nil},
	} {
		page := &Document{Body: []byte(c.page)}
		require.Equal(t, c.want, page.Names(&url.URL{Path: c.path}), c.path)
	}
}

func TestAButtonsSelectorHoldsNoIDOfThisRun(t *testing.T) {
	page := &Document{Body: []byte(`<ul>
		<li><form method=post action="/lists/7/31"><button>Remove</button></form>
		<li><form method=post action="/lists/7/32"><button>Remove</button></form>
		<li><a href="/lists/7/33">Milk</a><form method=post><button>Remove</button></form></ul>`)}
	css, ok := page.Button("Remove", IDs{{Name: "new.id", Value: "33"}, {Name: "list", Value: "7"}})
	require.True(t, ok)
	require.Equal(t, "li:has(a[href$='{list}/{new.id}']) button:contains('Remove')", css)
}
