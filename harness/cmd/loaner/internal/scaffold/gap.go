package scaffold

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// gapSelector finds nothing, so no test runs until a person has replaced it.
const gapSelector = "TODO"

// GapNote returns why the policy has gaps, as comments.
func (p Project) GapNote() string {
	return "# TODO: init could not get in: " + strings.ReplaceAll(p.Gap.Error(), "\n", "\n#   ")
}

// seal returns the first line of a policy with gaps, by which init knows that nobody has worked on it.
func seal(policy []byte) string {
	return fmt.Sprintf("# Unfinished (%.4x). Fill in each TODO, or run `loaner init` again.\n", sha256.Sum256(policy))
}

// isUntouched reports whether dir has a policy with gaps, just as init wrote it.
func isUntouched(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, PolicyFile)) // one that cannot be read has no seal
	first, rest, _ := bytes.Cut(text, []byte("\n"))
	return string(first)+"\n" == seal(rest)
}
