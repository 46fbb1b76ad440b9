//go:build !linux

package scaffold

import (
	"os/exec"
	"strings"
)

// serverOf returns the working directory of the process that listens on a port, where lsof can tell.
func serverOf(port string) (cwd string, settings []string) {
	pids, _ := exec.Command("lsof", "-t", "-iTCP:"+port, "-sTCP:LISTEN").Output()
	for pid := range strings.FieldsSeq(string(pids)) {
		fields, _ := exec.Command("lsof", "-a", "-p", pid, "-d", "cwd", "-Fn").Output()
		if _, name, ok := strings.Cut(string(fields), "\nn"); ok {
			return strings.TrimSpace(name), nil
		}
	}
	return "", nil
}
