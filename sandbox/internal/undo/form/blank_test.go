package form

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/sandbox/internal/htmlform"
)

func TestWhatIsSentAgainForABlankControl(t *testing.T) {
	blank, sent := &htmlform.Control{Type: "text"}, []string{"x"}
	require.True(t, (&Edit{Name: "phone", New: sent}).mayBeWithheld(blank))
	require.True(t, (&Edit{Name: "notes", New: sent, Incidental: true, Filled: true}).mayBeWithheld(blank))
	require.False(t, (&Edit{Name: "issue[notes]", New: sent}).mayBeWithheld(blank), "it would be posted twice")
	require.False(t, (&Edit{Name: "phone", New: sent}).mayBeWithheld(&htmlform.Control{Values: sent}), "it is served")
}
