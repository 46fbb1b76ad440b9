//go:build bench

package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 6, "how often the two sides take turns")

// A side does the work once, and returns how long the part that counts took.
type side func() time.Duration

func whole(work func()) side {
	return func() time.Duration {
		start := time.Now()
		work()
		return time.Since(start)
	}
}

// compare prints the clock times of two sides, and where their processor time went.
func compare(t *testing.T, work string, runs int, loaner, baseline side) {
	if cpu := compareClocks(t, work, runs, loaner, baseline); !t.Failed() && cpu[1].total() > 0 {
		fmt.Printf("  CPU ratio %.2f; ms a run: %s; against %s\n",
			cpu[0].total()/cpu[1].total(), cpu[0].each(*rounds*runs), cpu[1].each(*rounds*runs))
	}
}

// compareClocks prints the medians and quartiles of two sides that take turns. A turn is several runs in a row, and
// its first does not count, so each side pays for its own background work and not for the other's.
// The processor time that it returns is only right for processes that outlive a turn.
func compareClocks(t *testing.T, work string, runs int, loaner, baseline side) [2]cpuUse {
	var samples [2][]time.Duration
	cpu := [2]cpuUse{{}, {}}
	for range *rounds {
		for i, run := range []side{loaner, baseline} {
			run()
			before := readCPU()
			for range runs {
				samples[i] = append(samples[i], run())
			}
			cpu[i].addSince(before)
		}
	}
	if t.Failed() {
		return cpu
	}
	var cells [2]string
	var medians [2]float64
	for i, times := range samples {
		slices.Sort(times)
		quartile := func(n int) float64 { return times[len(times)*n/4].Seconds() * 1000 }
		medians[i], cells[i] = quartile(2), fmt.Sprintf("%.1f ms (%.1f–%.1f)", quartile(2), quartile(1), quartile(3))
	}
	fmt.Printf("| %s | %s | %s | %.2f |\n", work, cells[0], cells[1], medians[0]/medians[1])
	return cpu
}

// inner lets one test run many short ones, without the output of a subtest each.
type inner struct {
	*testing.T
	cleanups []func()
}

func (i *inner) Cleanup(f func())  { i.cleanups = append(i.cleanups, f) }
func (*inner) Logf(string, ...any) {}

func asTest(t *testing.T, body func(testing.TB)) {
	test := &inner{T: t}
	defer func() {
		for _, cleanup := range slices.Backward(test.cleanups) {
			cleanup()
		}
	}()
	body(test)
}
