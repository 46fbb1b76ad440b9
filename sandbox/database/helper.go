package database

import (
	"os"

	"github.com/loaner/loaner/sandbox/database/internal/engine"
)

// A test's own program is started again as the helper that removes an idle capture, and gets no further than here.
func init() {
	if os.Getenv(engine.HelperVariable) == "" {
		return
	}
	if engine.Help(os.Stdin, open) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}
