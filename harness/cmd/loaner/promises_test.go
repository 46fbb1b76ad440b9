//go:build unix

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReleasedFlagsAreAccepted(t *testing.T) {
	listing, err := os.ReadFile("../../promises/testdata/496887a/flags.txt")
	require.NoError(t, err)
	p := emptyProject(t)
	for line := range strings.Lines(string(listing)) {
		// The flags are parsed, and then the command's help is printed in place of running it.
		words := strings.Fields(line)
		help := p.run(t, 0, append(words, "--help")...).out
		assert.Contains(t, help, "Usage:\n  loaner "+strings.TrimPrefix(words[0], "--version"))
	}
}
