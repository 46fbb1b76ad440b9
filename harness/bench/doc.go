// Package bench compares Loaner with plain Playwright, on the same browser and app. `make bench` runs it.
package bench
