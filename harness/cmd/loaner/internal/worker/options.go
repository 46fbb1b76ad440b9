package worker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/sandbox/guard"
)

// options is the value of test.use({loaner: …}), as the package's index.d.ts declares it.
type options struct {
	Writes        []string
	Draft         bool
	Account, Role string
	Budget        struct{ Objects, Writes int }
	Wait          int // in milliseconds
	Downloads     bool
	Permissions   []string
	Handover      bool
	KeepOnFailure bool
}

const optionsUsage = `the options are writes: ["record"], draft: true, account: "name", role: "name", ` +
	`budget: { objects: 10, writes: 25 }, wait: milliseconds, downloads: true, permissions: ["name"], ` +
	`handover: true and keepOnFailure: true`

func parseOptions(text json.RawMessage) (options, error) {
	var o options
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&o)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.ToLower(wrong.Field), "it"), wrong.Value)
	} else if min(o.Wait, o.Budget.Objects, o.Budget.Writes) < 0 {
		err = errors.New("wait and budget cannot be negative")
	}
	if err != nil {
		return o, fmt.Errorf("test.use({ loaner }): %s; %s", strings.TrimPrefix(err.Error(), "json: "), optionsUsage)
	}
	return o, nil
}

// apply widens a test's default loan.
func (o options) apply(config *loan.Config) {
	config.Account, config.Role, config.Permissions = o.Account, o.Role, o.Permissions
	config.Handover = config.Handover || o.Handover
	scope := &config.Scope
	scope.Records, scope.Objects, scope.Writes = o.Writes, o.Budget.Objects, o.Budget.Writes
	scope.Wait = time.Duration(o.Wait) * time.Millisecond
	scope.KeepOnFailure = scope.KeepOnFailure || o.KeepOnFailure
	switch {
	case o.Draft || scope.Learn:
		scope.Level = guard.Draft
	case o.Writes != nil:
		scope.Level = guard.ControlledWrite
	}
}
