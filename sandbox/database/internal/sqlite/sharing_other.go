//go:build !linux

package sqlite

import (
	"context"
	"os/exec"
	"strings"
)

// openedBy names the programs that have the file open, where there is lsof, as on macOS.
func openedBy(ctx context.Context, path string) (programs []string) {
	output, _ := exec.CommandContext(ctx, "lsof", "+c", "0", "-Fc", "--", path).Output() // it fails if there are none
	for line := range strings.Lines(string(output)) {
		if name, ok := strings.CutPrefix(line, "c"); ok {
			programs = append(programs, strings.TrimSpace(name))
		}
	}
	return programs
}

// sharedMount knows Windows' paths into WSL and to other machines.
func sharedMount(path string) string {
	if strings.HasPrefix(path, `\\`) {
		return "a network path"
	}
	return ""
}
