package weburl

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOrigin(t *testing.T) {
	for address, want := range map[string]string{
		"https://App.test:443/a?b": "https://app.test", "http://app.test:443": "http://app.test:443", "blob:https://app.test/1": "",
	} {
		assert.Equal(t, want, Origin(address))
	}
}

func TestOnlyTheStartOfAPathSaysThatItIsDiverted(t *testing.T) {
	address, diverted := Undiverted("https://app.test" + HeldPath + "/save?a=1")
	assert.Equal(t, "https://app.test/save?a=1", address)
	assert.True(t, diverted)
	_, diverted = Undiverted("https://app.test/find?q=" + HeldPath + "/save")
	assert.False(t, diverted)
}

func TestParseTakesAStrayPercentSign(t *testing.T) {
	u, err := Parse("https://app.test/100%/a%20b")
	require.NoError(t, err)
	assert.Equal(t, "/100%/a b", u.Path)
}
