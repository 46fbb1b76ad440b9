package create

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
	"github.com/loaner/loaner/sandbox/internal/undo"
)

func TestIsNew(t *testing.T) {
	listOf := func(ids ...string) (l List) {
		for _, id := range ids {
			l.Items = append(l.Items, jsondoc.Object{"id": id})
		}
		return l
	}
	for name, c := range map[string]struct {
		result undo.Result
		now    List
		want   bool
	}{
		"unlisted":             {undo.Result{Status: http.StatusOK}, listOf("1", "2"), false},
		"in another's place":   {undo.Result{Status: http.StatusOK}, listOf("2", "3"), false},
		"added to the list":    {undo.Result{Status: http.StatusOK}, listOf("1", "2", "3"), true},
		"gained at once":       {undo.Result{Status: http.StatusOK, Gained: []string{"3"}}, listOf("2", "3"), true},
		"created":              {undo.Result{Status: http.StatusCreated}, listOf("1", "2"), true},
		"created, looks older": {undo.Result{Status: http.StatusCreated, Older: true}, listOf("1", "2"), false},
	} {
		b := Baseline{Listed: true, Known: []string{"1", "2"}, Size: 2}
		require.Equal(t, c.want, b.IsNew(&undo.Write{Result: &c.result}, "3", c.now), name)
	}
}

func TestNextLinkStaysInItsCollection(t *testing.T) {
	for body, want := range map[string]string{
		`{"links": {"next": "/tags?cursor=b"}}`: "http://a.test/tags?cursor=b",
		`{"next": "/users?page=2"}`:             "",
		`{"next": "http://b.test/tags?page=2"}`: "",
	} {
		next := nextLink(&undo.Answer{URL: undo.ParseURL("http://a.test/tags"), Body: []byte(body)})
		require.Equal(t, want != "", next != nil, body)
		require.True(t, next == nil || next.String() == want, body)
	}
}
