package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/loaner/loaner/harness"
)

func save(t *testing.T, input, value string) {
	s := harness.New(t, harness.Writes("repository"))
	_, err := s.Page.Goto("/qa-alice/notes/settings")
	require.NoError(t, err)
	require.NoError(t, s.Page.Locator(input).Fill(value))
	require.NoError(t, s.Page.Locator("form:has("+input+") button.primary").Click())
}

func TestDescription(t *testing.T) { save(t, "#description", "Edited") }

func TestRename(t *testing.T) { save(t, "input[data-repo-name]", "jottings") }
