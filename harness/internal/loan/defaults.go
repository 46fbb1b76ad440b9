package loan

import (
	"os"
	"time"

	"github.com/loaner/loaner/sandbox/guard"
)

// idleLimit ends the loan of a test that has stopped using its browser.
const idleLimit = 10 * time.Minute

// ForTest describes the loan of a test that has no options, in any test runner, as the environment shapes it.
func ForTest(suite, test string) Config {
	on := func(variable string) bool { return os.Getenv(variable) == "1" }
	return Config{
		Handover: on("LOANER_HANDOVER"), IdleLimit: idleLimit,
		Scope: guard.Scope{Package: suite, Test: test, KeepOnFailure: on("LOANER_KEEP"), Learn: on("LOANER_LEARN")},
	}
}
