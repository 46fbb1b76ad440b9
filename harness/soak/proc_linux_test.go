package soak

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// procFile is empty once the process has gone.
func procFile(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

func alive(pid int) bool {
	status := procFile(pid, "status")
	return status != "" && !strings.Contains(status, "State:\tZ")
}

func pids(keep func(pid int) bool) (kept []int) {
	entries, _ := os.ReadDir("/proc") // the callers require some processes
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && keep(pid) {
			kept = append(kept, pid)
		}
	}
	return kept
}

func descendants(parent int) []int {
	all := pids(func(pid int) bool {
		return strings.Contains(procFile(pid, "status"), fmt.Sprintf("PPid:\t%d\n", parent))
	})
	for _, child := range all {
		all = append(all, descendants(child)...)
	}
	return all
}
