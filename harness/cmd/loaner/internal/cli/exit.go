package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
)

// The exit codes. The last three are a shell's.
const (
	exitFailure    = 1
	exitUsage      = 2
	exitRefused    = 3
	exitUnrestored = 4
	exitCannotRun  = 126
	exitNotFound   = 127
	exitSignal     = 128
)

// exitError ends the process with a code. Its cause is nil if all has been said.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.cause) }

func usageError(format string, args ...any) error {
	return exitError{exitUsage, fmt.Errorf(format, args...)}
}

// signalError is the cause of a context that a signal has ended.
type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string { return "ended by a signal (" + e.signal.String() + ")" }

func (e signalError) exitCode() int { return exitSignal + int(e.signal) }

func signalOf(ctx context.Context) (signalError, bool) {
	return errors.AsType[signalError](context.Cause(ctx))
}

// untilSignal returns a context that the first signal ends, which leaves time to roll back. A later Ctrl-C exits at
// once.
func untilSignal(c *console.Console) context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a reader that leaves must not cut a rollback short
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		first := signalError{(<-signals).(syscall.Signal)}
		cancel(first)
		// A terminal and a parent process may each pass on the same Ctrl-C.
		since := time.Now()
		for next := range signals {
			if next == syscall.SIGINT && time.Since(since) > time.Second {
				c.Err.Markf(console.Bad, "loaner:", "exiting now; `loaner recover` finishes any rollback")
				os.Exit(first.exitCode())
			}
		}
	}()
	return ctx
}
