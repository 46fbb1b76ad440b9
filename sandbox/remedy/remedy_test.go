package remedy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachCallerIsToldOfItsOwnWay(t *testing.T) {
	advice := Say("%s was refused; use %v or %v", `harness.Draft() 100%`, Writes.With("tag"), Draft)
	require.Equal(t, `harness.Draft() 100% was refused; use harness.Writes("tag") or harness.Draft()`, Go.Spell(advice))
	require.Equal(t, "harness.Draft() 100% was refused; use --writes tag or --draft", Flags.Spell(advice))
	require.Empty(t, Flags.Spell(Text{}))
	require.NotContains(t, Go[:], "")
	require.NotContains(t, Flags[:], "")
	require.NotContains(t, PlaywrightTest[:], "")
}
