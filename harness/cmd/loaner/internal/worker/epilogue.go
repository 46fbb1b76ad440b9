package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/loaner/loaner/harness/internal/epilogue"
	"github.com/loaner/loaner/harness/internal/loan"
	"github.com/loaner/loaner/harness/internal/timeout"
	"github.com/loaner/loaner/sandbox"
)

// rosterVariable names a folder of the runner's. Each worker has a file there that names its policy, and is locked
// while it runs. It removes the file if it leaves nothing, so the runner asks for an epilogue only where one is due.
const rosterVariable = "LOANER_RUN_WORKERS"

// enrol adds this process to the roster.
func enrol(policyPath string) (*flock.Flock, error) {
	dir := os.Getenv(rosterVariable)
	if dir == "" {
		return nil, nil
	}
	lock := flock.New(filepath.Join(dir, rand.Text()))
	return lock, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(lock.Path(), []byte(policyPath), 0o600), lock.Lock())
}

// leaveRoster says that all the worker's data is back.
func leaveRoster(lock *flock.Flock) {
	if lock != nil {
		_ = errors.Join(lock.Close(), os.Remove(lock.Path())) // the runner removes the folder
	}
}

// UndoAfter waits for the end of a runner's process, and then undoes the data that was to last for its run.
func UndoAfter(ctx context.Context, runner int) error {
	lender, err := loan.NewLender(loan.Config{})
	if err != nil {
		return err
	}
	for loan.Runs(runner) && ctx.Err() == nil {
		time.Sleep(timeout.OrphanPoll)
	}
	return lender.UndoLeft(ctx, timeout.Group, func(test string) bool { return loan.Orphaned(test, 0) })
}

// Epilogue waits for the rollbacks of workers that were killed, undoes the data that was to last for the run of the
// parent process, and writes what is left.
func Epilogue(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, timeout.Orphan)
	defer cancel()
	dir := os.Getenv(rosterVariable)
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	policies := map[string]bool{}
	for _, file := range files {
		lock := flock.New(filepath.Join(dir, file.Name()))
		if _, err := lock.TryLockContext(ctx, timeout.OrphanPoll); err != nil {
			return fmt.Errorf("a worker is still rolling back; see `loaner status`: %w", err)
		}
		_ = lock.Close()
		if path, _ := os.ReadFile(lock.Path()); len(path) > 0 { // or else it has just left
			policies[string(path)] = true
		}
	}
	home, err := sandbox.Home()
	if err != nil {
		return err
	}
	var failures error
	for path := range policies {
		policy, err := sandbox.LoadPolicy(path)
		if err != nil {
			return err
		}
		lender, err := loan.NewLender(loan.Config{Policy: policy})
		if err != nil {
			return err
		}
		ofThisRun := func(test string) bool { return loan.Orphaned(test, os.Getppid()) }
		failures = errors.Join(failures, lender.UndoLeft(ctx, timeout.Orphan, ofThisRun))
		run, err := sandbox.ReadEvidence(home, loan.ForTest("", "").Scope.Run)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		fmt.Fprint(out, epilogue.Text(lender.Sandbox, run))
	}
	return failures
}
