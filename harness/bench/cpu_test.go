//go:build bench

package bench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// cpuUse is processor time by kind of process. Unlike the clock, it changes little when the machine has other work.
type cpuUse map[string]time.Duration

// kinds names a process by the first of these words that is in its command line.
var kinds = [][2]string{
	{"--extension-process", "extension"}, {"--type=renderer", "pages"}, {"--type=zygote", "pages"},
	{"NetworkService", "network"}, {"--type=gpu", "GPU"}, {"Xvfb", "GPU"},
	{"vite.js", "Vite"}, {"node", "Playwright"}, {"--user-data-dir", "browser"},
}

// readCPU returns what this process and its descendants have used so far. Only Linux tells.
func readCPU() cpuUse {
	use := cpuUse{}
	use.addTree(strconv.Itoa(os.Getpid()), "Go")
	return use
}

// addTree adds a process and its descendants. One of no known kind, or that has just ended, is of its parent's.
func (u cpuUse) addTree(pid, kind string) {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	if err != nil {
		return
	}
	command, _ := os.ReadFile("/proc/" + pid + "/cmdline")
	named := func(k [2]string) bool { return strings.Contains(string(command), k[0]) }
	if i := slices.IndexFunc(kinds, named); i >= 0 {
		kind = kinds[i][1]
	}
	// User and system time, of the process and of its children that have ended.
	for _, field := range strings.Fields(string(stat[strings.LastIndex(string(stat), ")"):]))[12:16] {
		ticks, _ := strconv.Atoi(field)
		u[kind] += time.Duration(ticks) * tick
	}
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for _, child := range strings.Fields(string(children)) {
			u.addTree(child, kind)
		}
	}
}

// addSince adds what has been used since before.
func (u cpuUse) addSince(before cpuUse) {
	for kind, used := range readCPU() {
		u[kind] += used - before[kind]
	}
}

func (u cpuUse) total() (seconds float64) {
	for _, used := range u {
		seconds += used.Seconds()
	}
	return seconds
}

// each lists the milliseconds that one of so many runs took.
func (u cpuUse) each(runs int) string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(u)) {
		parts = append(parts, fmt.Sprintf("%s %.1f", kind, u[kind].Seconds()*1000/float64(runs)))
	}
	return strings.Join(parts, ", ")
}
