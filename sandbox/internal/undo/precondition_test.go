package undo

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

func TestAPreconditionIsDroppedOnlyWhenItsVersionIsCurrent(t *testing.T) {
	var p Precondition
	var earlier []Sent
	for _, c := range [][2]string{
		{`W/"1"`, `W/"1"`}, {`W/"2"`, `W/"2"`}, // someone saved
		{`W/"2"`, `"2"`}, {`W/"2"`, ""}, // the server takes neither spelling
	} {
		header := http.Header{}
		p.Apply(header, &Answer{Header: http.Header{"Etag": {c[0]}}}, earlier)
		require.Equal(t, c[1], header.Get("If-Match"))
		earlier = append(earlier, Sent{Status: http.StatusPreconditionFailed})
	}
	require.False(t, p.Failed(earlier))
}

func TestIdentity(t *testing.T) {
	state := jsondoc.Object{"name": "A", "team_id": "7", "owner_id": "3", "slug": "a"}
	require.Equal(t, jsondoc.Object{"team_id": "7", "slug": "a"}, Identity(&Write{URL: "http://a.test/settings"}, state))
	require.Nil(t, Identity(&Write{URL: "http://a.test/notes/4"}, state), "the URL says which it is")
}
