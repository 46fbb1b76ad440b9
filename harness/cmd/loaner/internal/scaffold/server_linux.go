package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// serverOf returns the working directory of the process that listens on a port, and its flags and variables as
// NAME=VALUE. It finds only a process that this user may look at.
func serverOf(port string) (cwd string, settings []string) {
	number, _ := strconv.Atoi(port)
	var sockets []string
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			const listening = "0A"
			if f := strings.Fields(line); len(f) > 9 && strings.HasSuffix(f[1], fmt.Sprintf(":%04X", number)) && f[3] == listening {
				sockets = append(sockets, "socket:["+f[9]+"]")
			}
		}
	}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); !slices.Contains(sockets, target) {
			continue
		}
		process := filepath.Dir(filepath.Dir(descriptor))
		cwd, _ = os.Readlink(process + "/cwd")
		variables, _ := os.ReadFile(process + "/environ")
		command, _ := os.ReadFile(process + "/cmdline")
		arguments := strings.Split(string(command), "\x00")
		for i, argument := range arguments[1:] {
			settings = append(settings, argument, arguments[i]+"="+argument)
		}
		return cwd, append(settings, strings.Split(string(variables), "\x00")...)
	}
	return "", nil
}
