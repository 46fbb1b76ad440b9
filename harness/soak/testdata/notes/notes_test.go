// Package notes_test is a user's suite. The soak test copies it into a module of its own.
package notes_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
)

func TestEditNote(t *testing.T) {
	s := harness.New(t, harness.Writes("note"))
	_, err := s.Page.Goto("/note")
	require.NoError(t, err)
	require.NoError(t, s.Page.Locator("textarea").Fill("Edited"))
	require.NoError(t, s.Page.GetByText("Keep").Click())
	require.NoError(t, s.Page.Locator("p:text-is('Edited')").WaitFor())
}
