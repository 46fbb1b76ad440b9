//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestReleasedFlagsAreAccepted(t *testing.T) {
	listing := readInCheckout(t, "harness/promises/testdata/496887a/flags.txt") +
		readInCheckout(t, "harness/promises/testdata/01bbe78/flags.txt")
	p := emptyProject(t)
	for line := range strings.Lines(listing) {
		// The flags are parsed, and then the command's help is printed in place of running it.
		words := strings.Fields(line)
		help := p.run(t, 0, append(words, "--help")...).out
		assert.Contains(t, help, "Usage:\n  loaner "+strings.TrimPrefix(words[0], "--version"))
	}
}
