package judge

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/jsondoc"
)

func TestAnOlderWriteHasTheLastWordOnlyWhereItIsRestored(t *testing.T) {
	name := func(value string) any { return jsondoc.Object{"name": value} }
	own := func(jsondoc.Change) bool { return true }
	handed := jsondoc.PlacesOf(jsondoc.Diff(name("first"), name("second"))...)
	for now, restored := range map[string]bool{"first": true, "third": false} {
		newer := Exactly(name("second"), name(now))
		older := Older{Before: name("first"), Verdict: Exactly(name("first"), name(now)), Handed: handed}
		require.False(t, newer.Restored())
		require.Equal(t, restored, newer.After(older, name("second"), own).Restored(), now)
	}
}

func TestAllNeedsEveryStateReadBack(t *testing.T) {
	require.True(t, All(Exactly(true, true), Exactly("a", "a")).Restored())
	require.False(t, All(Exactly("a", "a"), Verdict{}).Restored())
	require.False(t, All(Exactly("a", "a"), Exactly("a", "b")).Restored())
	require.False(t, All().Restored())
}
