package pattern

import (
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func target(t testing.TB, address string) *Target {
	u, err := url.Parse(address)
	if err != nil {
		t.Skip()
	}
	target := NewTarget("POST", u, true, []string{"app"})
	target.Field = func(name string) []string { return u.Query()[name] }
	return &target
}

func TestVariables(t *testing.T) {
	for _, c := range []struct {
		pattern, address string
		want             map[string]string
	}{
		{"post /a/{id}/", "/app/a/x%20y", map[string]string{"id": "x y"}},
		{"POST /a/{id}.json", "/a/1.json", map[string]string{"id": "1"}},
		{"POST /a/{rest...}", "/a/b/c", map[string]string{"rest": "b/c"}},
		{`POST /a?x={id} do="save all"`, "/a?x=7&do=save+all", map[string]string{"id": "7"}},
		{"POST /a/{id}", "/a/1/2", nil},
		{"POST /a/*", "/a", nil},
		{"POST /a x=1", "/a?x=1&x=2", nil},
		{"POST https://other.test/a", "https://app.test/a", nil},
	} {
		p, err := Parse(c.pattern)
		require.NoError(t, err)
		got, _ := p.Match(target(t, c.address))
		assert.Equal(t, c.want, got, c.pattern)
	}
}

// FuzzPattern checks that whatever a pattern allows, it would also hold back.
func FuzzPattern(f *testing.F) {
	f.Add("POST /a/{id}.x/* f=v*", "/a/1.x/b?f=vv")
	f.Add(`* https://*.a.test:*/{r...}?q "a b"=c`, "https://b.a.test/%2e%2e/;x?q")
	f.Fuzz(func(t *testing.T, text, address string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		target := target(t, address)
		if _, ok := p.Match(target); ok {
			require.True(t, p.Covers(target))
		}
		if p.Covers(target) {
			require.Len(t, NewSet([]*Pattern{p}).Near(target), 1)
		}
		for _, expr := range p.SocketExprs([]Origin{{text: "http://a.test"}}, nil) {
			_, err := regexp.Compile(expr)
			require.NoError(t, err)
		}
	})
}
