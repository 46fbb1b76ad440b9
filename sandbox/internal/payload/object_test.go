package payload

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
)

func at(t *testing.T, address string) ObjectID {
	u, err := url.Parse(address)
	require.NoError(t, err)
	return ObjectAt(u)
}

func TestStoredForms(t *testing.T) {
	for want, id := range map[string]ObjectID{
		"http://a.test/items/7":               at(t, "HTTP://A.test:80/items//7/Edit/?tab=2"),
		"http://a.test/edit":                  at(t, "http://a.test/edit"),
		"http://a.test/x.php?id=7":            at(t, "http://a.test/x.php?session_id=s3cret&id=7&q=1"),
		"http://a.test/me of Ann of Cleves":   at(t, "http://a.test/me").Of("Ann of Cleves"),
		"http://a.test/items new 0a1b2c":      at(t, "http://a.test/items").Created("0a1b2c"),
		"http://a.test/rpc#id=a%20of%20b%25#": at(t, "http://a.test/rpc").Keyed("id=a of b%#"),
		"record:my%20rows#7":                  ObjectOfRecord("my rows", "7"),
	} {
		require.Equal(t, want, id.String())
		require.Equal(t, id, ParseObjectID(want))
	}
}

func TestAnEndpointOverlapsItsObjects(t *testing.T) {
	rpc := at(t, "http://a.test/rpc")
	require.True(t, rpc.Overlaps(rpc.Keyed("id=1")))
	require.True(t, rpc.Keyed("id=1").Overlaps(rpc))
	require.False(t, rpc.Keyed("id=1").Overlaps(rpc.Keyed("id=2")))
	require.False(t, rpc.Of("ann").Overlaps(rpc.Of("bob")))
}
