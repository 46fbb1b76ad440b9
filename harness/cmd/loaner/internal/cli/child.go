package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/loaner/loaner/harness/cmd/loaner/internal/console"
)

// childGrace is how long a command has to exit after a signal, before it is killed.
const childGrace = 10 * time.Second

// userEnv is the environment as the user set it. Starting Playwright's driver changes this process's.
var userEnv = os.Environ()

// checkRunnable fails for a command that cannot be started, before a browser is borrowed for it.
func checkRunnable(name string) error {
	_, err := exec.LookPath(name)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return exitError{exitNotFound, fmt.Errorf("the command %q was not found; check its name and PATH", name)}
	default:
		return exitError{exitCannotRun, err}
	}
}

// runChild runs a command on this process's streams, and passes on the signal that ends ctx.
// Its error carries the command's exit code.
func runChild(ctx context.Context, c *console.Console, args, env []string) error {
	child := exec.CommandContext(ctx, args[0], args[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.Env = slices.Concat(userEnv, env)
	child.WaitDelay = childGrace
	child.Cancel = func() error {
		cause, _ := signalOf(ctx)
		if cause.signal == syscall.SIGINT && c.Interactive() {
			return nil // the terminal has sent it to the command too
		}
		return child.Process.Signal(cause.signal)
	}
	err := child.Run()
	if cause, ok := signalOf(ctx); ok {
		return exitError{code: cause.exitCode()}
	}
	if child.ProcessState == nil {
		return exitError{exitCannotRun, err}
	}
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		err := fmt.Errorf("%s was %w", args[0], signalError{status.Signal()})
		return exitError{exitSignal + int(status.Signal()), err}
	}
	if code := child.ProcessState.ExitCode(); code != 0 {
		return exitError{code: code}
	}
	return nil
}
