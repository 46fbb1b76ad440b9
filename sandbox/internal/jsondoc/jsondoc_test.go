package jsondoc

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRevert checks that reverting a diff gives back the old document.
func FuzzRevert(f *testing.F) {
	f.Add(`{"a":1,"b":{"c":[1]},"d":null}`, `{"b":{"c":[],"e":2},"d":{}}`)
	f.Add(`[{"id":1},{"id":2,"x":1},{"id":3},{"id":4}]`, `[{"id":4},{"id":5},{"id":2,"x":2},{"name":"new"}]`)
	f.Fuzz(func(t *testing.T, a, b string) {
		old, errOld := Parse([]byte(a))
		next, errNext := Parse([]byte(b))
		if errOld != nil || errNext != nil {
			return
		}
		doc := Doc{Root: Clone(next)}
		for _, c := range Diff(old, next) {
			doc.Revert(c)
		}
		require.True(t, Equal(old, doc.Root), "got %s", Encode(doc.Root))
	})
}
