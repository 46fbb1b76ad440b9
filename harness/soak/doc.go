// Package soak has only tests. They run suites in real processes, kill or
// interrupt them, and judge the outcome by the test site's database.
//
// Plain go test runs each at a small size. The -full flag, which make faults,
// make shards and make endurance pass, runs the sizes in docs/contributing.md.
package soak
