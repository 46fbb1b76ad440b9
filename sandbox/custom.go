package sandbox

import (
	"context"
	"encoding/json"
)

// CustomRecord is a record defined in Go, for data that the browser cannot put back.
//
// The state is read before the write and after it. The rollback reverses that
// difference in the state as it is then, so other people's changes survive,
// and reads the state once more to verify it.
type CustomRecord struct {
	Name string
	// Match holds patterns for the writes.
	Match []string
	// Snapshot returns the state that a write may change, as anything that
	// encodes to JSON. vars has the pattern's path variables, and the request's
	// fields as "sent.NAME".
	Snapshot func(ctx context.Context, vars map[string]string) (any, error)
	// Restore changes the state from current to want, both in Snapshot's form.
	Restore func(ctx context.Context, vars map[string]string, current, want json.RawMessage) error
}
