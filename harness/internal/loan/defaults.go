package loan

import (
	"os"

	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/sandbox/guard"
)

// ForTest describes the loan of a test that has no options, in any test runner, as the environment shapes it.
func ForTest(suite, test string) Config {
	on := func(variable string) bool { return os.Getenv(variable) == "1" }
	return Config{
		Handover: on("LOANER_HANDOVER"), IdleLimit: timeout.Idle,
		Scope: guard.Scope{Package: suite, Test: test, KeepOnFailure: on("LOANER_KEEP"), Learn: on("LOANER_LEARN")},
	}
}
