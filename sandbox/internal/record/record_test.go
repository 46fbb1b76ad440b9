package record

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProbePicks(t *testing.T) {
	const page = `<a href="/tags/7">Eco</a><input name=n value=old>`
	for _, c := range []struct {
		probe      Probe
		body, want string
	}{
		{Probe{CSS: "a"}, page, "Eco"},
		{Probe{CSS: "input"}, page, "old"},
		{Probe{CSS: "a", Attr: "href", Regex: `/(\d+)`}, page, "7"},
		{Probe{JSON: "user.name"}, `{"user":{"name":"alice"}}`, "alice"},
	} {
		found, err := c.probe.Pick([]byte(c.body))
		require.NoError(t, err)
		require.Equal(t, []string{c.want}, found.Values)
	}
	_, err := Probe{JSON: "name"}.Pick([]byte(page))
	require.ErrorIs(t, err, ErrNotJSON)
}

func TestAValueStaysText(t *testing.T) {
	vars := Vars{"sent.name": `a/b?c="], li[`}
	address, err := vars.URL("/tags/{sent.name}")
	require.NoError(t, err)
	require.NotRegexp(t, `a/b|\?`, address)

	probe, err := vars.Probe(Probe{CSS: `li[title="{sent.name}"]`})
	require.NoError(t, err)
	found, err := probe.Pick([]byte(`<li title=other>1</li><li title='a/b?c="], li['>2</li>`))
	require.NoError(t, err)
	require.Equal(t, []string{"2"}, found.Values)
}
